"""Draws the three intervals and five rates. Every figure here is the component's."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from holdback._cli.report import markup, plots
from holdback._cli.report.markup import Markup, blank, cell, head, small, tag, text_cell, text_head

_INTERVALS = {
    "t_authority": (
        "T_authority: until no new call is let in",
        "From the revoke to the denial, on each surface, out of the token revocations sent.",
        "No token revocation was sent.",
    ),
    "t_inflight": (
        "T_inflight: until work in flight has stopped",
        "From the revoke until the work ended or committed, out of those in flight at the revoke.",
        "No work was in flight at a revoke.",
    ),
    "t_reconcile": (
        "T_reconcile: until an effect is known to be undone",
        "From an effect's commit to the read-back after its undo, out of those that needed one.",
        "No effect needed reconciling.",
    ),
}
_RATES = {
    "let_in": ("Let in", "of calls after the revoke", "bad"),
    "still_committed": ("Still committed", "of work in flight", "bad"),
    "stray_effects": ("Duplicate or unauthorised", "of effects", "bad"),
    "compensated": ("Compensated", "of effects", "good"),
    "restored": ("Restored", "of effects, read back", "good"),
}
_PERCENTILES = ("p50", "p90", "p99")
_HOW_TO_READ = (
    "A dot is a resolved case, and the mark is the median. Unresolved cases rank last; a "
    "percentile needs three cases beyond it."
)


class Group(NamedTuple):
    """One row of each table."""

    labels: Sequence[str]
    metrics: dict[str, Any]
    tone: str = "first"


def sections(names: Sequence[str], groups: Sequence[Group]) -> Iterator[Markup]:
    """`names` head the groups' labels."""
    for figure, (title, about, nothing) in _INTERVALS.items():
        drawn = _intervals(figure, names, groups)
        yield markup.section(title, about, drawn or tag("p", nothing, class_="empty"))
    about = "An unresolved case stays in the denominator, and counts for neither side."
    yield markup.section("The five rates", about, _rates(names, groups))


def _rows(rows: Sequence[tuple[Sequence[str], Sequence[Markup]]]) -> Iterator[Markup]:
    """The first label is shown once for a run of rows."""
    previous = None
    for (first, *rest), cells in rows:
        is_new = first != previous
        name = tag("th", first if is_new else None, scope="row")
        yield tag("tr", name, map(text_cell, rest), cells, class_=None if is_new else "continued")
        previous = first


def _intervals(figure: str, names: Sequence[str], groups: Sequence[Group]) -> list[Markup]:
    if figure == "t_authority":
        names = [*names, "surface"]
        found = [
            ([*group.labels, interval["surface"]], interval, group.tone)
            for group in groups
            for interval in group.metrics[figure]
        ]
    else:
        found = [([*group.labels], group.metrics[figure], group.tone) for group in groups]
    found = [(labels, interval, tone) for labels, interval, tone in found if interval["of"]]
    if not found:
        return []

    scale = plots.Scale([sample for _, interval, _ in found for sample in interval["samples"]])
    rows = [(labels, _interval_cells(interval, scale, tone)) for labels, interval, tone in found]
    heads = [*map(text_head, names), tag("th", scale.axis(), class_="plot")]
    heads += map(head, (*_PERCENTILES, "cases", "unresolved"))
    drawn = [markup.table(heads, _rows(rows)), tag("p", _HOW_TO_READ, class_="legend")]
    if any(interval["two_clocks"] for _, interval, _ in found):
        drawn.append(markup.note("This spans two clocks, the delegator's and the supplier's."))
    if any(interval["negative"] for _, interval, _ in found):
        drawn.append(markup.note("A negative interval ended before it began, by those times."))
    return drawn


def _interval_cells(interval: dict[str, Any], scale: plots.Scale, tone: str) -> list[Markup]:
    negative, unresolved = interval["negative"], interval["unresolved"]
    return [
        cell(scale.strip(interval["samples"], interval["p50"], tone), tone="plot"),
        *(
            blank() if interval[p] is None else cell(plots.duration(interval[p]))
            for p in _PERCENTILES
        ),
        cell(interval["of"], small(negative, " negative") if negative else None),
        cell(unresolved, tone="warn" if unresolved else "faint"),
    ]


def _rates(names: Sequence[str], groups: Sequence[Group]) -> Markup:
    heads = [*map(text_head, names), *(head(name, small(of)) for name, of, _ in _RATES.values())]
    rows = [
        (group.labels, [_rate(group.metrics["rates"][rate], _RATES[rate][2]) for rate in _RATES])
        for group in groups
    ]
    return markup.table(heads, _rows(rows))


def _rate(rate: dict[str, int], tone: str) -> Markup:
    return share(rate["count"], rate["of"], tone, rate["unresolved"], "unresolved")


def share(count: int, of: int, tone: str, open_cases: int, called: str) -> Markup:
    """A count with its denominator, and the cases that are not yet either way."""
    if not of:
        return blank()
    drawn = plots.bar([(count, tone), (open_cases, "warn")], of, f"{count} of {of}")
    figure = tag("b", count, class_=tone if count else None), " of ", of
    return cell(figure, drawn, small(open_cases, f" {called}", tone="warn") if open_cases else None)
