"""`python -m canter` is the `canter` command."""

import sys

from canter._command.main import main

if __name__ == "__main__":
    sys.exit(main())
