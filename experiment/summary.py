"""The tables of docs/experiment.md, in Markdown, from what `holdback report --json` gives."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from experiment.tool import TIMINGS
from experiment.trial import ARMS

_Figures: TypeAlias = Mapping[str, Any]

_RATES = {
    "let_in": "Let in",
    "still_committed": "Still committed",
    "stray_effects": "Duplicate or unauthorised",
    "compensated": "Compensated",
    "restored": "Restored",
}
_NOTHING = "-"


def tables(figures: _Figures, rows: Sequence[_Figures]) -> str:
    return "\n".join((_leaks(figures), _intervals(figures, rows), _rates(figures)))


def _leaks(figures: _Figures) -> str:
    cells = {
        (it["adapter"], it["arm"], it["timing"]): (
            f"{it['released_with_open_effects']}/{it['trials']}"
        )
        for it in figures["by_timing"]
    }
    columns = [(arm, timing) for arm in ARMS for timing in TIMINGS]
    return _table(
        "Released with an open effect",
        ["Adapter", *(f"{arm}, {timing.replace('_', ' ')}" for arm, timing in columns)],
        (
            [adapter, *(cells[adapter, *column] for column in columns)]
            for adapter in sorted({adapter for adapter, _, _ in cells})
        ),
    )


def _intervals(figures: _Figures, rows: Sequence[_Figures]) -> str:
    def line(group: _Figures) -> list[str]:
        labels, metrics = [group["adapter"], group["arm"]], group["metrics"]
        released = [it for it in rows if [it["adapter"], it["arm"]] == labels and it["released"]]
        waits = [it["released_at"] - it["revoke_requested_at"] for it in released]
        return [
            *labels,
            ", ".join(map(_median, metrics["t_authority"])) or _NOTHING,
            _median(metrics["t_inflight"]),
            _median(metrics["t_reconcile"]),
            f"{_seconds(statistics.median(waits))} ({len(waits)})" if waits else _NOTHING,
            f"{sum(it['released_early'] for it in released)}/{group['trials']}",
        ]

    heads = ["T_authority", "T_inflight", "T_reconcile", "To the release", "Released early"]
    lines = map(line, figures["by_adapter"])
    return _table("Medians, with the number of cases", ["Adapter", "Arm", *heads], lines)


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
