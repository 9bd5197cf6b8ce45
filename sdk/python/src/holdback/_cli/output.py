"""All that the command prints goes through here, so that others' text stays text."""

import functools
import json
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from holdback._money import Money

FINE = 0
FINDING = 1
BAD_INPUT = 2

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000))


def harmless(value: object) -> str:
    """Spells out whatever could move the cursor, reorder the line or start a new one."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str = "") -> None:
    print(harmless(line))


def warn(line: str) -> None:
    print(f"holdback: {harmless(line)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value))


class JsonArray:
    """Prints an array an item at a time."""

    def __init__(self) -> None:
        self._empty = True

    def add(self, item: Any) -> None:
        print("[" if self._empty else ",", json.dumps(item), sep="\n", end="")
        self._empty = False

    def close(self) -> None:
        print("[]" if self._empty else "\n]")


class Line(NamedTuple):
    cells: Sequence[object]
    notes: Sequence[str] = ()
    """What is too long for a column, and goes underneath."""


def table(heads: Sequence[str], lines: Iterable[Line], right: Collection[str] = ()) -> None:
    rows = [
        (["-" if cell is None else harmless(cell) for cell in cells], notes)
        for cells, notes in (Line(heads), *lines)
    ]
    widths = [max(len(cells[column]) for cells, _ in rows) for column in range(len(heads))]
    for cells, notes in rows:
        padded = (
            cell.rjust(width) if head in right else cell.ljust(width)
            for head, cell, width in zip(heads, cells, widths, strict=True)
        )
        say("  ".join(padded).rstrip())
        for note in notes:
            say(f"    {note}")


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """Names and values in two columns, less the values that are None."""
    shown = [(name, value) for name, value in pairs if value is not None]
    width = max(len(name) for name, _ in shown)
    for name, value in shown:
        say(f"  {name.ljust(width)}  {value}")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@functools.cache
def _minor_unit(currency: str) -> Decimal:
    return Money.from_minor_units(1, currency).amount


def decimal(minor_units: int, currency: str, *, grouped: bool = False) -> str:
    # Not through Money: a total may be past the limit on one amount.
    return format(minor_units * _minor_unit(currency), ",f" if grouped else "f")


def code(currency: str) -> str:
    """What people call it: the engine's name for a unit has its decimals too, as in USDC/6."""
    return currency.partition("/")[0]


def money(minor_units: int, currency: str, *, grouped: bool = False) -> str:
    return f"{decimal(minor_units, currency, grouped=grouped)} {code(currency)}"


def timestamp(at: int) -> str:
    try:
        return f"{_EPOCH + timedelta(milliseconds=at):%Y-%m-%dT%H:%M:%SZ}"
    except OverflowError:
        return f"{at} ms"


def span(milliseconds: int) -> str:
    """In its largest whole unit."""
    unit, size = next((unit for unit in _UNITS if milliseconds >= unit[1]), _UNITS[-1])
    return f"{max(milliseconds, 0) // size}{unit}"


def due(at: int | None, now: int) -> str | None:
    if at is None:
        return None
    return "now" if at <= now else f"in {span(at - now + 999)}"
