"""A learner with its environments, and the built-in algorithms as such."""
