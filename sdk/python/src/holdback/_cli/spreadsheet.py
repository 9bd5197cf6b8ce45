"""CSV that a spreadsheet can open safely."""

import csv
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Self

from holdback._cli.output import decimal, harmless


class Number(str):
    """A cell of our own making, whose minus sign is no formula."""

    @classmethod
    def of(cls, minor_units: int | None, currency: str) -> Self | None:
        return None if minor_units is None else cls(decimal(minor_units, currency))


class Sheet:
    """Prints a row at a time."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        # Every cell is quoted, or a spreadsheet that splits on ";" could find a formula inside one.
        self._writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
        self._writer.writerow(columns)

    def add(self, cells: Mapping[str, object]) -> None:
        self._writer.writerow(_inert(cells.get(column)) for column in self._columns)


def _inert(cell: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if isinstance(cell, Number):
        return cell
    if cell is None or isinstance(cell, bool):
        return "yes" if cell else ""
    text = harmless(cell)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
