"""A store's page: what is held, with whom and for how long, and how revoked work stopped."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from holdback._cli import views
from holdback._cli.budget import as_tree
from holdback._cli.output import money, plural, span, timestamp
from holdback._cli.report import markup, plots, stopping
from holdback._cli.report.markup import Markup, blank, cell, head, small, tag, text_cell, text_head
from holdback._cli.store import Damage, Store
from holdback._json import compact, parse
from holdback.core import gate, timeline

_HOUR = 3_600_000
# Each band, and the age at which it starts.
_AGES = {"under 1 h": 0, "1 to 24 h": _HOUR, "1 to 7 d": 24 * _HOUR, "over 7 d": 168 * _HOUR}
_TONES = {
    "open": "second",
    "revocation_pending_compensation": "first",
    "compensation_unconfirmed": "warn",
    "escalated": "bad",
}
_CLOSED_AMOUNTS = ("released", "spent", "written_off", "total")
_SUPPLIER_ROWS = 50
_SUPPLIER_PLOTS = 12
_DAMAGED_NAMED = 20
# Within what `timeline.metrics` takes, even once it is escaped.
_ROW_BYTES = 12 << 20


class _Holds:
    """One supplier's, in one currency."""

    def __init__(self) -> None:
        self.count = 0
        self.oldest = 0
        self.by_age = dict.fromkeys(_AGES, 0)
        self.by_obligation = dict.fromkeys(_TONES, 0)

    def add(self, view: gate.View, now: int) -> None:
        age = max(now - view.opened_at, 0)
        self.count += 1
        self.oldest = max(self.oldest, age)
        self.by_age[[band for band, start in _AGES.items() if start <= age][-1]] += view.held
        self.by_obligation[view.obligation] += view.held

    def figures(self) -> dict[str, Any]:
        totals = {"delegations": self.count, "held": sum(self.by_age.values())}
        return totals | {
            "oldest_age": self.oldest,
            "by_age": self.by_age,
            "by_obligation": self.by_obligation,
        }


class _Revoked:
    """The timeline rows of the newest revocations, as many as can be measured at once."""

    def __init__(self) -> None:
        self.count = 0
        self._bytes = 0
        self._rows: list[tuple[int, str, bytes]] = []

    def add(self, supplier: str, row: dict[str, Any]) -> None:
        if row["revoke_requested_at"] is None:
            return
        line = compact({name: value for name, value in row.items() if name != "chain"}).encode()
        self.count += 1
        self._bytes += len(line) + 1
        heapq.heappush(self._rows, (row["revoke_requested_at"], supplier, line))
        while self._bytes > _ROW_BYTES:
            self._bytes -= len(heapq.heappop(self._rows)[2]) + 1

    def metrics(self, supplier: str | None = None) -> dict[str, Any]:
        lines = (line for _, whose, line in self._rows if supplier in (None, whose))
        return timeline.metrics(b"\n".join(lines).decode())

    def busiest(self) -> list[str]:
        counts = Counter(supplier for _, supplier, _ in self._rows)
        return sorted(counts, key=lambda it: (-counts[it], it))[:_SUPPLIER_PLOTS]


async def gather(store: Store, now: int, damage: Damage) -> dict[str, Any]:
    holds: defaultdict[tuple[str, str], _Holds] = defaultdict(_Holds)
    closes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    obligations: Counter[str] = Counter()
    needs: Counter[str] = Counter()
    returning: Counter[str] = Counter()
    revoked, disputed = _Revoked(), 0
    async for page in store.pages("list", query={"all": True}, timelines=True):
        damage.note(page["damaged"])
        for listed in page["delegations"]:
            view = views.read(listed)
            obligations[view.obligation] += 1
            disputed += view.disputed
            needs.update(listed["needs"])
            if view.reason is not None and views.is_open(view):
                returning[view.currency] += view.detail["return"]["amount"]
            if view.reason is None:
                holds[view.supplier, view.currency].add(view, now)
            if view.basis:
                closes[view.basis, view.currency].update(
                    delegations=1,
                    released=view.released,
                    spent=view.spent,
                    written_off=view.written_off,
                    total=views.total(view),
                )
            revoked.add(view.supplier, parse(listed["timeline"]))
    exposure = [
        {"supplier": supplier, "currency": currency, **it.figures()}
        for (supplier, currency), it in holds.items()
    ]
    return {
        "at": now,
        "delegations": obligations.total(),
        "obligations": dict(obligations),
        "disputed": disputed,
        "needs": dict(needs),
        "returning": dict(returning),
        "damaged": damage.ids,
        "exposure": sorted(exposure, key=lambda it: (it["currency"], -it["held"], it["supplier"])),
        "closes": [
            {"basis": basis, "currency": currency, **closes[basis, currency]}
            for basis in views.BASES
            for currency in sorted(currency for its, currency in closes if its == basis)
        ],
        "budgets": (await store.operator("budgets"))["budgets"],
        "revoked": revoked.count,
        "metrics": revoked.metrics(),
        "by_supplier": {supplier: revoked.metrics(supplier) for supplier in revoked.busiest()},
    }


def draw(figures: dict[str, Any]) -> str:
    groups = [stopping.Group([name], it) for name, it in figures["by_supplier"].items()]
    if len(groups) != 1:
        groups.insert(0, stopping.Group(["All suppliers"], figures["metrics"], "second"))
    return markup.page(
        "Holds and revocations",
        f"{plural(figures['delegations'], 'delegation')}, of which {figures['revoked']:,} came to "
        f"owe an undo. As of {timestamp(figures['at'])}.",
        (tag("p", text, class_="alert") for text in _caveats(figures)),
        markup.tiles(_tiles(figures)),
        markup.section(
            "Exposure by supplier and age",
            "What is still held, by how long ago the work was delegated.",
            _exposure(figures["exposure"]) or tag("p", "Nothing is held.", class_="empty"),
        ),
        _closes(figures["closes"]),
        _budgets(figures["budgets"]),
        stopping.sections(["supplier"], groups),
    )


def _caveats(figures: dict[str, Any]) -> Iterator[str]:
    if damaged := figures["damaged"]:
        named = ", ".join(damaged[:_DAMAGED_NAMED])
        yield f"Left out, being damaged: {plural(len(damaged), 'delegation')} ({named})."
    if (measured := figures["metrics"]["revoked"]) < figures["revoked"]:
        yield f"The intervals and rates cover only the newest {measured:,} revocations."


def _tiles(figures: dict[str, Any]) -> Iterator[Markup]:
    exposure, counts, needs = figures["exposure"], figures["obligations"], figures["needs"]
    held: Counter[str] = Counter()
    for it in exposure:
        held[it["currency"]] += it["held"]
    oldest = (
        f", the oldest for {span(max(it['oldest_age'] for it in exposure))}" if exposure else ""
    )
    yield markup.tile(
        "Held",
        [tag("div", _amount(sum, currency)) for currency, sum in held.items()] or "Nothing",
        plural(figures["delegations"] - counts.get("closed", 0), "delegation") + oldest,
    )
    for label, count, about, tone in (
        ("Unconfirmed", needs.get("unconfirmed", 0), "the undo is overdue", "warn"),
        ("Escalated", needs.get("escalated", 0), "a person has to look", "bad"),
        ("Disputed", figures["disputed"], "evidence contradicts the settlement", "bad"),
    ):
        yield markup.tile(label, count, about, tone if count else "")
    for label, need, about in (
        ("Awaiting approval", "approval", "held, and not yet allowed"),
        ("Overruns", "overrun", "cost more than their holds"),
    ):
        if count := needs.get(need):
            yield markup.tile(label, count, about, "warn")
    if returning := figures["returning"]:
        amounts = [tag("div", _amount(sum, currency)) for currency, sum in returning.items()]
        yield markup.tile("Being returned", amounts, "credited once it is undone")


def _exposure(exposure: list[dict[str, Any]]) -> list[Markup]:
    largest: dict[str, int] = {}
    seen: Counter[str] = Counter()
    rows = []
    for it in exposure:
        currency = it["currency"]
        whole = largest.setdefault(currency, it["held"])
        seen[currency] += 1
        if seen[currency] > _SUPPLIER_ROWS:
            continue
        parts = [(it["by_obligation"][name], tone) for name, tone in _TONES.items()]
        label = ", ".join(
            f"{money(sum, currency)} {name}" for name, sum in it["by_obligation"].items()
        )
        cells = [
            tag("th", it["supplier"], scope="row"),
            cell(plots.bar(parts, whole, label, 170), tone="plot"),
            cell(tag("b", _amount(it["held"], currency)), small(plural(it["delegations"], "hold"))),
            *(cell(_amount(sum, currency)) if sum else blank() for sum in it["by_age"].values()),
        ]
        rows.append(tag("tr", cells))
    if not rows:
        return []
    heads = [text_head("supplier"), text_head("by obligation"), *map(head, ("held", *_AGES))]
    drawn = [markup.table(heads, rows), plots.legend(_TONES.items())]
    if len(seen) > 1:
        drawn.append(markup.note("Each currency's bars have a scale of their own."))
    if len(exposure) > len(rows):
        drawn.append(markup.note(f"{len(exposure) - len(rows):,} smaller rows are only in --json."))
    return drawn


def _closes(closes: list[dict[str, Any]]) -> Markup | None:
    def row(it: dict[str, Any]) -> Markup:
        amounts = (
            cell(_amount(it[name], it["currency"])) if it[name] else blank()
            for name in _CLOSED_AMOUNTS
        )
        basis = tag("th", it["basis"], scope="row"), text_cell(views.BASES[it["basis"]])
        return tag("tr", basis, cell(it["delegations"]), amounts)

    if not closes:
        return None
    heads = [
        text_head("basis"),
        text_head("rests on"),
        *(head(it.replace("_", " ")) for it in ("closed", *_CLOSED_AMOUNTS)),
    ]
    return markup.section(
        "What the closes rest on",
        "The total is what they have cost now, after overruns, returns and corrections.",
        markup.table(heads, map(row, closes)),
    )


def _budgets(budgets: list[dict[str, Any]]) -> Markup | None:
    tones = {"held": "first", "spent": "second", "written_off": "bad"}
    columns = ("limit", *tones, "available")

    def row(it: dict[str, Any]) -> Markup:
        terms = [it.get("current_period"), *views.budget_terms(it, it["currency"])]
        about = "; ".join(filter(None, terms))
        parts = [(it[name], tone) for name, tone in tones.items()]
        drawn = plots.bar(parts, it["limit"], f"{money(it['available'], it['currency'])} left", 170)
        amounts = (cell(_amount(it[name], it["currency"])) for name in columns)
        name = tag("th", it["name"], small(about) if about else None, scope="row")
        return tag("tr", name, cell(drawn, tone="plot"), amounts)

    if not budgets:
        return None
    heads = [
        text_head("budget"),
        text_head("used"),
        *(head(it.replace("_", " ")) for it in columns),
    ]
    legend = plots.legend((name.replace("_", " "), tone) for name, tone in tones.items())
    rows = (row(it) for it, _ in as_tree(budgets))
    return markup.section("Budgets", None, markup.table(heads, rows), legend)


def _amount(minor_units: int, currency: str) -> str:
    return money(minor_units, currency, grouped=True)
