"""The `canter` command: flags in, calls of the package, and lines out."""
