"""What a reconciliation found, as tables, CSV or JSON."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from holdback._cli import output
from holdback._cli.output import Line, money, plural, say
from holdback._cli.spreadsheet import Number, Sheet
from holdback._cli.store import Json

_KINDS = {
    "agrees": "Agrees",
    "differs": "Differs in amount",
    "missing": "We paid or hold, and they lack",
    "unknown": "They billed, and we lack",
    "unclear": "Cannot be compared",
}
_TABLE_ROWS = 200
_AGREEING_ROWS = 20
_LINES_NAMED = 8
_COLUMNS = (
    *("kind", "id", "business_key", "lines", "names", "date", "currency", "ours", "billed"),
    *("held", "remedy", "new_total", "applied", "note"),
)


class Result:
    def __init__(self, *, applying: bool) -> None:
        self.applying = applying
        self.supplier: str | None = None
        self.columns: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self.left_out: list[tuple[int, str]] = []
        self.remedies = self.applied = 0
        self.is_settled = True
        """Nothing is left for a person to look at, or for --apply to do."""
        # As text, a finding takes a third of the memory.
        self._found: dict[str, list[str]] = {kind: [] for kind in _KINDS}

    def add(self, findings: Iterable[Json]) -> None:
        for it in findings:
            self._found[it["kind"]].append(json.dumps(it))
            self.remedies += bool(it.get("remedy"))
            self.applied += bool(it.get("applied"))
            is_fine = it["kind"] == "agrees" and not (it["remedy"] or it["note"])
            self.is_settled &= bool(is_fine or it.get("applied"))

    def of(self, kind: str) -> Iterator[Json]:
        return map(json.loads, self._found[kind])

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(found) for kind, found in self._found.items()}


def print_result(result: Result, args: Namespace) -> None:
    if args.json:
        _print_json(result)
    elif args.csv:
        sheet = Sheet(_COLUMNS)
        for kind in _KINDS:
            for finding in result.of(kind):
                sheet.add(_cells(finding))
    else:
        _print_tables(result)


def _print_json(result: Result) -> None:
    summary = {
        "supplier": result.supplier,
        "columns": result.columns,
        "counts": result.counts,
        "remedies": result.remedies,
        "applied": result.applied,
        "notes": result.notes,
        "left_out": [{"line": line, "why": why} for line, why in result.left_out],
    }
    print(json.dumps(summary).removesuffix("}"), ', "findings": ', sep="", end="")
    array = output.JsonArray()
    for kind in _KINDS:
        for finding in result.of(kind):
            array.add(finding)
    array.close()
    print("}")


def _cells(it: Json) -> Json:
    if it["kind"] == "unknown":
        row = {"lines": it["line"], "names": " ".join(it["names"]), "date": _day(it["date"])}
        return it | row | {"billed": Number(it["amount"])}
    remedy = it["remedy"] or {}
    amounts = {"ours": it["ours"], "billed": it["billed"], "new_total": remedy.get("total")}
    return it | {
        **{name: Number.of(amount, it["currency"]) for name, amount in amounts.items()},
        "business_key": it["key"],
        "currency": it["currency"] and output.code(it["currency"]),
        "lines": " ".join(map(str, it["lines"])),
        "remedy": remedy.get("action"),
        "note": _note(it),
    }


def _print_tables(result: Result) -> None:
    read = "; ".join(f"{use}: {', '.join(them)}" for use, them in result.columns.items())
    say(f"The statement of {result.supplier or 'an unknown supplier'} ({read})")
    for kind, title in _KINDS.items():
        if not (count := result.counts[kind]):
            continue
        say()
        say(f"{title}: {count:,}")
        found = _notable_first(result) if kind == "agrees" else result.of(kind)
        shown = list(islice(found, _TABLE_ROWS))
        if kind == "unknown":
            heads = ("LINE", "DATE", "BILLED", "NAMED")
            output.table(heads, map(_unknown_line, shown), right=("LINE", "BILLED"))
        else:
            more = ("ID", "KEY", "LINES", "OURS", "BILLED", "REMEDY")
            output.table(more, map(_line, shown), right=("OURS", "BILLED"))
        if count > len(shown):
            say(f"... and {count - len(shown):,} more, which --csv and --json give.")
    say()
    for why, count in Counter(why for _, why in result.left_out).items():
        lines = _some([line for line, its in result.left_out if its == why])
        say(f"Left out {plural(count, 'row')} ({why}): line{'s' * (count > 1)} {lines}.")
    for note in result.notes:
        say(note)
    if result.applying:
        say(f"Signed {result.applied:,} of {_remedies(result.remedies)}.")
    elif result.remedies:
        say(f"Nothing was changed. --apply --key FILE would sign {_remedies(result.remedies)}.")
    elif not any(result.counts.values()):
        say("The statement has no row that bills anything.")
    else:
        say("Everything agrees." if result.is_settled else "There is nothing for --apply to sign.")


def _notable_first(result: Result) -> Iterator[Json]:
    yield from (it for it in result.of("agrees") if it["remedy"] or it["note"])
    plain = (it for it in result.of("agrees") if not (it["remedy"] or it["note"]))
    yield from islice(plain, _AGREEING_ROWS)


def _line(it: Json) -> Line:
    def amount(minor_units: int | None) -> str | None:
        return None if minor_units is None else money(minor_units, it["currency"])

    remedy = None
    if it["remedy"]:
        words = {"keep": "keep {}", "undone": "rule undone", "correct": "correct to {}"}
        remedy = words[it["remedy"]["action"]].format(amount(it["remedy"]["total"]))
        remedy += " (signed)" if it["applied"] else ""
    ours = f"held {amount(it['ours'])}" if it["held"] else amount(it["ours"])
    cells = [it["id"], it["key"], _some(it["lines"]) or None, ours, amount(it["billed"]), remedy]
    return Line(cells, [note] if (note := _note(it)) else ())


def _unknown_line(it: Json) -> Line:
    whole, _, fraction = it["amount"].partition(".")
    billed = f"{whole}.{fraction:0<2} {it['currency'] or ''}".strip()
    return Line([it["line"], _day(it["date"]), billed, ", ".join(it["names"]) or None])


def _note(it: Json) -> str | None:
    note: str | None = f"failed: {it['error']['message']}" if it["error"] else it["note"]
    return note


def _day(at: int | None) -> str | None:
    return None if at is None else output.timestamp(at)[:10]


def _some(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:_LINES_NAMED])) + ", ..." * (len(lines) > _LINES_NAMED)


def _remedies(count: int) -> str:
    return "1 remedy" if count == 1 else f"{count:,} remedies"
