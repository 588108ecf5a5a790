"""Rows of results, for a terminal, a notebook or a spreadsheet."""

import csv
import io
import math
from typing import Any

from tabulate import tabulate

from canter import _core
from canter._common.files import Path


class Table(list[dict[str, Any]]):
    """A list of rows, as `pandas.DataFrame` takes it. It prints as a table."""

    _footnote = ""

    def to_csv(self, path: Path) -> None:
        """Text that starts like a formula gets a ' in front, so that a spreadsheet leaves it be."""
        writer = csv.writer(text := io.StringIO())
        for cells in [list(self[0]), *(list(row.values()) for row in self)] if self else []:
            writer.writerow(map(_for_spreadsheet, cells))
        _core.write_whole(path, text.getvalue().encode())

    def __repr__(self) -> str:
        return self._formatted("simple") + (self._footnote and f"\n\n{self._footnote}")

    def _repr_html_(self) -> str:
        return str(self._formatted("html")) + (self._footnote and f"<p>{self._footnote}</p>")

    def _formatted(self, style: str) -> str:
        rows = [{name: _shown(cell) for name, cell in row.items()} for row in self]
        sides = (
            ["left" if isinstance(x, str) else "right" for x in self[0].values()] if self else []
        )
        return tabulate(rows, "keys", style, disable_numparse=True, colalign=sides)


def _shown(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return "" if math.isnan(cell) else f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.4g}"


def _for_spreadsheet(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
