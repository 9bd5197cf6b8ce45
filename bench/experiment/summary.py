"""The tables of docs/experiment.md, in Markdown, from what `holdback report --json` gives."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from bench.experiment.tool import LOSSES, REVOKES
from bench.experiment.trial import ARMS

_Figures: TypeAlias = Mapping[str, Any]
_Cell: TypeAlias = tuple[str, str, str]

_POINTS = {
    **dict(zip(REVOKES, ("before send", "in flight", "before retry"), strict=True)),
    **dict(zip(LOSSES, ("lost at supplier", "lost at buyer"), strict=True)),
}
_RATES = {
    "let_in": "Let in",
    "still_committed": "Still committed",
    "stray_effects": "Duplicate or unauthorised",
    "compensated": "Compensated",
    "restored": "Restored",
}
_NOTHING = "-"


def tables(figures: _Figures, rows: Sequence[_Figures], late: Sequence[_Figures]) -> str:
    """`figures` are those of `rows`. In `late`, the order outlasted the lease."""
    revoked = [row for row in rows if row["timing"] in REVOKES]
    lost = [row for row in rows if row["timing"] in LOSSES]
    parts = (
        _outcomes("Revoked", revoked),
        _outcomes("The answer was lost", lost),
        _outcomes("The lease was too short", late),
        _counts("Released with an open effect", revoked, _has_leaked),
        _counts("Ordered twice", lost, _has_duplicate),
        _counts("The agent ended with its result", lost, lambda it: it["result"] == "completed"),
        _waits(revoked),
        _exposure(late),
        _intervals(figures),
        _rates(figures),
    )
    return "\n".join(parts)


def _has_leaked(row: _Figures) -> bool:
    return bool(row["released"] and row["open_effects"])


def _has_duplicate(row: _Figures) -> bool:
    return len(row["effects"]) > 1


def _outcomes(title: str, rows: Sequence[_Figures]) -> str:
    counted: dict[str, Callable[[_Figures], object]] = {
        "Leaks": _has_leaked,
        "Freed early": lambda it: it["released_early"],
        "Duplicates": _has_duplicate,
        "For a person": lambda it: it.get("needs"),
    }

    def line(arm: str) -> list[str]:
        own = [row for row in rows if row["arm"] == arm]
        counts = (sum(bool(is_one(row)) for row in own) for is_one in counted.values())
        bases = Counter(row["basis"] for row in own if row.get("basis"))
        closes = ", ".join(f"{count} {basis}" for basis, count in sorted(bases.items()))
        return [arm, str(len(own)), *map(str, counts), closes or _NOTHING]

    arms = (arm for arm in ARMS if any(row["arm"] == arm for row in rows))
    return _table(title, ["Arm", "Trials", *counted, "Basis"], map(line, arms))


def _counts(title: str, rows: Sequence[_Figures], is_one: Callable[[_Figures], bool]) -> str:
    trials, found = Counter(map(_cell, rows)), Counter(map(_cell, filter(is_one, rows)))
    return _by_cell(title, {cell: f"{found[cell]}/{count}" for cell, count in trials.items()})


def _exposure(late: Sequence[_Figures]) -> str:
    stood = defaultdict(list)
    for row in late:
        if row["released_early"] and row["compensation_at"]:
            stood[row["arm"]].append(row["compensation_at"] - row["external_commit_at"])
    lines = (
        [arm, _seconds(statistics.median(found)), _seconds(max(found))]
        for arm, found in sorted(stood.items())
    )
    return _table("A late order stood for", ["Arm", "Median", "Longest"], lines)


def _waits(rows: Sequence[_Figures]) -> str:
    waits = defaultdict(list)
    for row in rows:
        if row["released"]:
            waits[_cell(row)].append(row["released_at"] - row["revoke_requested_at"])
    cells = {cell: _seconds(statistics.median(found)) for cell, found in waits.items()}
    return _by_cell("Median time from the revoke to the release", cells)


def _cell(labelled: _Figures) -> _Cell:
    return labelled["adapter"], labelled["arm"], labelled["timing"]


def _by_cell(title: str, cells: Mapping[_Cell, str]) -> str:
    filled = {(arm, timing) for _, arm, timing in cells}
    columns = [(arm, timing) for arm in ARMS for timing in _POINTS if (arm, timing) in filled]
    return _table(
        title,
        ["Adapter", *(f"{arm}, {_POINTS[timing]}" for arm, timing in columns)],
        (
            [adapter, *(cells.get((adapter, *column), _NOTHING) for column in columns)]
            for adapter in sorted({adapter for adapter, _, _ in cells})
        ),
    )


def _intervals(figures: _Figures) -> str:
    """Pooled over its timings, a median would fall between two unlike halves."""
    metrics = {_cell(it): it["metrics"] for it in figures["by_timing"]}
    tables = {
        "T_authority": {
            cell: it["t_authority"][0] for cell, it in metrics.items() if it["t_authority"]
        },
        "T_inflight": {cell: it["t_inflight"] for cell, it in metrics.items()},
        "T_reconcile": {cell: it["t_reconcile"] for cell, it in metrics.items()},
    }
    return "\n".join(
        _by_cell(
            f"Median {name}, with the number of cases",
            {cell: _median(interval) for cell, interval in intervals.items() if interval["of"]},
        )
        for name, intervals in tables.items()
    )


def _rates(figures: _Figures) -> str:
    def line(group: _Figures) -> list[str]:
        rates = (group["metrics"]["rates"][name] for name in _RATES)
        return [group["adapter"], group["arm"], *map(_share, rates)]

    lines = map(line, figures["by_adapter"])
    return _table("The five rates", ["Adapter", "Arm", *_RATES.values()], lines)


def _median(interval: _Figures) -> str:
    figure = _NOTHING if interval["p50"] is None else _seconds(interval["p50"])
    return f"{figure} ({interval['of']}{_unresolved(interval)})"


def _share(rate: _Figures) -> str:
    return f"{rate['count']}/{rate['of']}{_unresolved(rate)}" if rate["of"] else _NOTHING


def _unresolved(figure: _Figures) -> str:
    return f", {figure['unresolved']} unresolved" if figure["unresolved"] else ""


def _seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.2f} s"


def _table(title: str, heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    cells = [heads, *lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    drawn = (" | ".join(map(str.ljust, line, widths)) for line in cells)
    return f"{title}:\n\n" + "".join(f"| {line} |\n" for line in drawn)
