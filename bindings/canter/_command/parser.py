"""What the subcommands have in common."""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from canter import _core
from canter._spaces import Json


@dataclass(frozen=True)
class Report:
    """A subcommand's result, for people and for programs."""

    text: str
    data: Json
    has_failed: bool = False


class Parser(argparse.ArgumentParser):
    """Its errors are one line, and name the nearest flag or command."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags = list(self._option_string_actions)
        for word in (args or ()) if self._subparsers is None else ():
            if word.startswith("--") and (flag := word.partition("=")[0]) not in [*flags, "--"]:
                _core.fail_unknown("option", flag, flags)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            _core.fail_unknown(str(action.metavar).lower(), value, list(action.choices))


def add_command(commands: Any, name: str, run: Callable[[Any], Report], text: str = "") -> Parser:
    """Its help is the function's docstring."""
    text = text or run.__doc__ or ""
    parser: Parser = commands.add_parser(name, help=text.splitlines()[0], description=text)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)
    return parser


def value_of(word: str) -> Any:
    """JSON, with Python's spelling of its constants too; or else the word itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(word, word))
    except (ValueError, RecursionError):
        return word


def keywords_of(words: Iterable[str]) -> Json:
    """From words such as n_steps=32."""
    keywords = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not name:
            raise ValueError(f"'{word}' must have the form NAME=VALUE")
        if (name := name.replace("-", "_")) in keywords:
            raise ValueError(f"'{name}' is given twice")
        keywords[name] = value_of(value)
    return keywords


def count(word: str) -> int:
    """A whole number from 1, as in 100000, 100_000 or 1e5."""
    if not (number := float(word)).is_integer() or number < 1:
        raise ValueError(word)
    return int(number)
