"""Chooses the subcommand, and turns what it gives or raises into lines and an exit status."""

import difflib
import json
import math
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import gymnasium
from tqdm import tqdm

from canter import _core
from canter._command import comparing, files, training
from canter._command.parser import Parser, Report
from canter._command.tasks import is_from_own_code

BAD_INPUT = (ValueError, TypeError, OSError, ImportError, gymnasium.error.Error)


def main(words: Sequence[str] | None = None) -> int:
    """0 for success, 1 for a check or a run that failed, 2 for bad input, 130 if interrupted."""
    parser = Parser(prog="canter", description="Trains, evaluates and ships policies.")
    parser.epilog = f"Exit status: {main.__doc__}"
    parser.add_argument("--version", action="version", version=_core.version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (training, files, comparing):
        module.add_commands(commands)

    sys.path.insert(0, os.getcwd())  # for a task in a file beside the user, as with `python -m`
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    try:
        arguments = parser.parse_args(words)
        with redirect_stdout(sys.stderr):  # environments print, and stdout is for the result
            report: Report = arguments.run(arguments)
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BAD_INPUT as error:
        if is_from_own_code(error):
            raise
        _say(f"error: {_explained(error)}")
        return 2
    print(json.dumps(_finite(report.data), indent=2) if arguments.json else report.text)
    return int(report.has_failed)


def _say(message: str) -> None:
    tqdm.write(f"canter: {' '.join(message.split())}", sys.stderr)


def _explained(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"there is no file '{error.filename}'{_nearest_to(Path(error.filename))}"
    return str(error)


def _nearest_to(path: Path) -> str:
    """Mends the first part of the path that does not exist."""
    wrong = next(x for x in (path, *path.parents) if x.parent.is_dir())
    for name in difflib.get_close_matches(wrong.name, os.listdir(wrong.parent), 1):
        return f"; did you mean '{wrong.with_name(name) / path.relative_to(wrong)}'?"
    return ""


def _finite(data: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_finite, data))
    return None if isinstance(data, float) and not math.isfinite(data) else data
