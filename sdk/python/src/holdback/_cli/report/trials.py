"""The experiment's page: what each way of cancelling, or of calling again, left behind."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from holdback._cli.output import plural
from holdback._cli.report import markup, stopping
from holdback._cli.report.markup import Markup, head, tag, text_head
from holdback._errors import InvalidInput
from holdback.core import timeline

_LABELS = ("adapter", "arm", "timing")
# The experiment runs on one machine.
_OPTIONS = {"one_clock": True}
# In a timing whose name begins so, nothing is revoked: the agent calls again.
_LOST = "answer_lost"


class _Trial(NamedTuple):
    labels: dict[str, str]
    released: bool
    has_open_effects: bool
    line: str
    # A row may leave out what these are read from, as those of the first release do.
    paid: bool
    released_early: bool
    has_duplicate: bool
    needs_person: bool
    basis: str | None


def gather(text: str) -> dict[str, Any]:
    # Not splitlines, which also splits on characters that a JSON string may hold.
    lines = enumerate(text.split("\n"), 1)
    trials = [_read(line, number) for number, line in lines if line.strip()]
    if not trials:
        raise InvalidInput("the file has no trials")
    # Once over the whole file, so that a bad row is named by its line.
    timeline.metrics(text, _OPTIONS)
    return {
        "trials": len(trials),
        "by_arm": _grouped(trials, ["arm"]),
        "by_adapter": _grouped(trials, ["adapter", "arm"]),
        "by_timing": _grouped(trials, ["adapter", "arm", "timing"]),
    }


def _read(line: str, number: int) -> _Trial:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        raise InvalidInput(f"line {number} is not JSON: trials are one object a line") from None
    if not isinstance(row, dict):
        raise InvalidInput(f"line {number} is not a JSON object: trials are one object a line")
    for name in _LABELS:
        if not isinstance(row.get(name), str):
            raise InvalidInput(f'line {number} is no trial: it has no string "{name}"')
    if not isinstance(row.get("released"), bool):
        raise InvalidInput(f'line {number}: "released" must be true or false')
    effects = row.get("open_effects")
    if not isinstance(effects, list) and (type(effects) is not int or effects < 0):
        raise InvalidInput(f'line {number}: "open_effects" must be a count or a list')
    return _Trial(
        {name: row[name] for name in _LABELS},
        row["released"],
        bool(effects),
        line,
        paid=row.get("paid") is True,
        released_early=row.get("released_early") is True,
        has_duplicate=_has_duplicate(row.get("effects")),
        needs_person=bool(row.get("needs")),
        basis=row["basis"] if isinstance(row.get("basis"), str) else None,
    )


def _has_duplicate(effects: object) -> bool:
    listed = effects if isinstance(effects, list) else []
    return any(isinstance(it, dict) and it.get("duplicate") is True for it in listed)


def _grouped(trials: Sequence[_Trial], names: Sequence[str]) -> list[dict[str, Any]]:
    groups: dict[tuple[str, ...], list[_Trial]] = {}
    for trial in trials:
        groups.setdefault(tuple(trial.labels[name] for name in names), []).append(trial)
    return [
        {
            **dict(zip(names, labels, strict=True)),
            "trials": len(group),
            "released_with_open_effects": sum(it.released and it.has_open_effects for it in group),
            "still_held": sum(not (it.released or it.paid) for it in group),
            "released_early": sum(it.released_early for it in group),
            "with_duplicates": sum(it.has_duplicate for it in group),
            "needs_person": sum(it.needs_person for it in group),
            "by_basis": dict(sorted(Counter(it.basis for it in group if it.basis).items())),
            "metrics": timeline.metrics("\n".join(it.line for it in group), _OPTIONS),
        }
        for labels, group in sorted(groups.items(), key=lambda item: list(map(_rank, item[0])))
    ]


def _rank(label: str) -> tuple[int, str]:
    """The baseline first, and timings in the order in which they happen."""
    first = label == "plain" or label.startswith("before")
    return (0 if first else 1 if label.startswith("after_send") else 2), label


def draw(figures: dict[str, Any]) -> str:
    names = _LABELS[:2]
    adapters = {group["adapter"] for group in figures["by_adapter"]}
    by_timing = stopping.sections(_LABELS, _groups(figures["by_timing"], _LABELS))
    return markup.page(
        "What does cancel really stop?",
        f"{plural(figures['trials'], 'trial')} through {plural(len(adapters), 'adapter')}. Open "
        "effects are counted from the tool's own log, after everything has drained.",
        markup.tiles(map(_tile, figures["by_arm"])),
        _by_timing(
            "Released with an open effect",
            "Trials that freed the money and left an effect open, by when the revoke came.",
            [it for it in figures["by_timing"] if not it["timing"].startswith(_LOST)],
            "released_with_open_effects",
        ),
        _by_timing(
            "Ordered twice",
            "Trials with a second effect, by where the first call's answer was lost.",
            [it for it in figures["by_timing"] if it["timing"].startswith(_LOST)],
            "with_duplicates",
        ),
        _closes(figures["by_arm"]),
        stopping.sections(names, _groups(figures["by_adapter"], names)),
        tag("details", tag("summary", "The same figures for each timing"), by_timing),
    )


def _groups(groups: Sequence[dict[str, Any]], names: Sequence[str]) -> list[stopping.Group]:
    return [
        stopping.Group(
            [it[name] for name in names],
            it["metrics"],
            "second" if it["arm"] == "plain" else "first",
        )
        for it in groups
    ]


def _tile(arm: dict[str, Any]) -> Markup:
    leaks, early = arm["released_with_open_effects"], arm["released_early"]
    return markup.tile(
        f"{arm['arm']}: released with an open effect",
        (leaks, " of ", arm["trials"]),
        (arm["still_held"], " still held at the end"),
        "bad" if leaks else "warn" if early or arm["still_held"] else "good",
    )


def _closes(arms: Sequence[dict[str, Any]]) -> Markup:
    def row(arm: dict[str, Any]) -> Markup:
        counts = (markup.cell(arm[it]) for it in ("trials", "released_early", "needs_person"))
        bases = ", ".join(f"{count:,} {basis}" for basis, count in arm["by_basis"].items())
        name = tag("th", arm["arm"], scope="row")
        return tag("tr", name, counts, markup.cell(bases) if bases else markup.blank())

    heads = [text_head("arm"), *map(head, ("trials", "released early", "need a person", "basis"))]
    return markup.section(
        "How the holds closed",
        "A release is early if an effect stood then or landed later, even if it was then undone.",
        markup.table(heads, map(row, arms)),
    )


def _by_timing(
    title: str, about: str, groups: Sequence[dict[str, Any]], counted: str
) -> Markup | None:
    if not groups:
        return None
    cells = {tuple(it[name] for name in _LABELS): it for it in groups}
    adapters, arms, timings = (sorted(set(it), key=_rank) for it in zip(*cells, strict=True))

    def shares(adapter: str) -> Iterator[Markup]:
        for arm in arms:
            for timing in timings:
                if group := cells.get((adapter, arm, timing)):
                    count, held = group[counted], group["still_held"]
                    yield stopping.share(count, group["trials"], "bad", held, "still held")
                else:
                    yield markup.blank()

    heads = [text_head("adapter"), *(head(it.replace("_", " ")) for _ in arms for it in timings)]
    rows = (tag("tr", tag("th", it, scope="row"), shares(it)) for it in adapters)
    return markup.section(title, about, markup.table(heads, rows, arms))
