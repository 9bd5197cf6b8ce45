"""The tables of docs/experiment.md, in Markdown, from what `holdback report --json` gives."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from bench.experiment.tool import TIMINGS
from bench.experiment.trial import ARMS

_Figures: TypeAlias = Mapping[str, Any]
_Cell: TypeAlias = tuple[str, str, str]

_POINTS = dict(zip(TIMINGS, ("before send", "in flight", "before retry"), strict=True))
_RATES = {
    "let_in": "Let in",
    "still_committed": "Still committed",
    "stray_effects": "Duplicate or unauthorised",
    "compensated": "Compensated",
    "restored": "Restored",
}
_NOTHING = "-"


def tables(figures: _Figures, rows: Sequence[_Figures]) -> str:
    return "\n".join((_leaks(figures), _waits(rows), _intervals(figures), _rates(figures)))


def _leaks(figures: _Figures) -> str:
    cells = {
        _cell(it): f"{it['released_with_open_effects']}/{it['trials']}"
        for it in figures["by_timing"]
    }
    return _by_cell("Released with an open effect", cells)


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
    columns = [(arm, timing) for arm in ARMS for timing in TIMINGS]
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
