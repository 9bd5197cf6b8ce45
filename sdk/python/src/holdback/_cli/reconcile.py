"""`holdback reconcile`: passes a statement through the engine a page at a time, and prints."""

import csv
import io
import itertools
import json
import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar
from unicodedata import normalize

from holdback._cli import findings, signing
from holdback._cli.findings import Result
from holdback._cli.inputs import read_bytes
from holdback._cli.output import FINDING, FINE
from holdback._cli.store import Json, Store, opened
from holdback._errors import InvalidInput, TooLarge
from holdback._files import MIB

_T = TypeVar("_T")
_Row: TypeAlias = tuple[int, list[str]]

PAGE_ROWS = 250
_MOST_BYTES = 64 * MIB
_MOST_LINES = 500_000
_MOST_COLUMNS = 500
_LONGEST_CELL = 2000
_HEAD_ROWS = 100
_SEPARATORS = ",;\t|"
_OPTIONS = (
    *("supplier", "from", "to", "margin", "currency", "decimal", "date_order"),
    *("amount_column", "date_column", "match_columns", "negate"),
)


class _File:
    """The statement's bytes, which are decoded and split afresh on each pass."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self._data = read_bytes(path, "the statement", _MOST_BYTES)
        self._encoding = encoding or json.detect_encoding(self._data)
        if max(self._data.count(b"\n"), self._data.count(b"\r")) > _MOST_LINES:
            raise TooLarge(f"the statement is over the limit of {_MOST_LINES} lines")

    def head(self, separator: str) -> list[_Row]:
        """Not strict, since a wrong separator leaves quotes in odd places."""
        rows = itertools.islice(self.rows(separator, strict=False), _HEAD_ROWS)
        return [(line, [cell[:200] for cell in cells]) for line, cells in rows]

    def rows(self, separator: str, first_line: int = 1, *, strict: bool = True) -> Iterator[_Row]:
        line = first_line
        try:
            text = io.TextIOWrapper(io.BytesIO(self._data), self._encoding, newline="")
            lines = itertools.islice(text, first_line - 1, None)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
            for cells in reader:
                if strict and any(cells[_MOST_COLUMNS:]):
                    raise TooLarge(f"line {line} is over the limit of {_MOST_COLUMNS} columns")
                yield line, [normalize("NFC", it[:_LONGEST_CELL]) for it in cells[:_MOST_COLUMNS]]
                line = first_line + reader.line_num
        except LookupError:
            raise InvalidInput(f"there is no text encoding {self._encoding!r}") from None
        except UnicodeError:
            raise InvalidInput(
                f"the statement is not {self._encoding} text. Save it as CSV in UTF-8, or name its "
                "encoding, as in --encoding cp1252"
            ) from None
        except csv.Error as error:
            if strict:
                raise InvalidInput(f"line {line} is not CSV: {error}. Check its quotes") from None


async def reconcile(args: Namespace) -> int:
    if args.csv and args.json:
        raise InvalidInput("give --csv or --json, not both")
    if args.apply and args.key is None:
        raise InvalidInput("--apply signs with an oversight key: give --key FILE")
    signed = signing.signed(args) if args.apply else None
    file = _File(args.file, args.encoding)
    async with opened(args, "write" if args.apply else "read") as store:
        result = Result(applying=args.apply)
        statement, lines = await _read(store, file, args, result)
        del file
        await _expect(store, statement, lines, result)
        for page in _pages(lines, lambda id: len(lines[id]) // 4):
            orders = {id: {"id": id, "lines": lines[id]} for id in page}
            compared = await store.reconcile(
                "compare", statement=statement, orders=[*orders.values()]
            )
            for finding in compared["findings"]:
                if signed is None or finding["remedy"] is None:
                    result.add([finding])
                    continue
                reason = args.reason or f"the statement {os.path.basename(args.file)}"
                applying = {
                    "statement": statement,
                    "order": orders[finding["id"]],
                    "reason": reason,
                }
                result.add((await store.reconcile("apply", **applying, **signed))["findings"])
    findings.print_result(result, args)
    return FINE if result.is_settled else FINDING


async def _read(
    store: Store, file: _File, args: Namespace, result: Result
) -> tuple[str, dict[str, list[str]]]:
    """Gives what the engine has learned of the statement, and each delegation's lines."""
    heads = {separator: file.head(separator) for separator in _SEPARATORS}
    options = {name: getattr(args, name) for name in _OPTIONS}
    layout = await store.reconcile("open", heads=heads, options=options)
    statement, result.columns = layout["statement"], layout["columns"]

    def pages() -> Iterator[list[_Row]]:
        rows = itertools.islice(file.rows(layout["separator"], layout["header"]), 1, None)
        return _pages(rows, lambda row: sum(map(len, row[1])) // 1000)

    for rows in pages():
        surveyed = await store.reconcile("survey", statement=statement, rows=rows)
        statement = surveyed["statement"]
        if surveyed["enough"]:
            break
    lines = defaultdict[str, list[str]](list)
    for rows in pages():
        matched = await store.reconcile("match", statement=statement, rows=rows)
        statement = matched["statement"]
        for id, line in matched["lines"]:
            lines[id].append(line)
        result.add({"kind": "unknown", **row} for row in matched["unknown"])
        result.left_out += matched["left_out"]
    return statement, lines


async def _expect(
    store: Store, statement: str, lines: dict[str, list[str]], result: Result
) -> None:
    expected: Json = {"after": None}
    while True:
        expected = await store.reconcile("expect", statement=statement, after=expected["after"])
        for id in expected["ids"]:
            lines.setdefault(id, [])
        if expected["after"] is None:
            result.supplier, result.notes = expected["supplier"], expected["notes"]
            return


def _pages(items: Iterable[_T], extra: Callable[[_T], int]) -> Iterator[list[_T]]:
    """A large item takes the room of `extra` more."""
    page, size = [], 0
    for item in items:
        page.append(item)
        size += 1 + extra(item)
        if size >= PAGE_ROWS:
            yield page
            page, size = [], 0
    if page:
        yield page
