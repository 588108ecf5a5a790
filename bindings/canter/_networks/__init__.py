"""Where networks run, and torch modules in and out."""
