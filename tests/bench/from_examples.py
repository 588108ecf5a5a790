"""A result that is an example's is measured with that example's own code."""

import importlib
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "examples/python"))
example = importlib.import_module
