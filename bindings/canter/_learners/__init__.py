"""Policies and learners, both the core's and the user's."""
