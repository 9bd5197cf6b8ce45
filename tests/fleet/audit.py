"""Judges a run by the downstream system's own log, which no SDK writes, and by the journal."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple


class Hold(NamedTuple):
    """What the buyer's store says of the delegation that ordered `item`."""

    item: str
    budgets: tuple[str, ...]
    """The one that it named, and those above that."""
    amount: int
    paid: bool
    closed_at: int


def faults(holds, log):
    """Says where the books and the world disagree."""
    entries = defaultdict(list)
    for entry in log:
        entries[entry.item].append(entry)
    for hold in holds:
        placed, open_until = 0, {}
        for entry in entries.pop(hold.item, []):
            if entry.event == "place":
                placed += 1
                open_until[entry.key] = math.inf
            elif open_until.get(entry.key) == math.inf:
                open_until[entry.key] = math.floor(entry.at)
        last_open = max(open_until.values(), default=0)
        if placed > 1:
            yield f"{hold.item} was ordered {placed} times"
        if hold.paid and last_open != math.inf:
            yield f"{hold.item} was paid for, and no order stands"
        if not hold.paid and last_open > hold.closed_at:
            yield f"{hold.item} was open after its hold was released"
    for item in entries:
        yield f"{item} was ordered with no hold"


def peaks(holds, log):
    """For each budget, the most that its open orders were ever worth."""
    by_item = {hold.item: hold for hold in holds}
    standing, worth, peak = set(), Counter(), Counter()
    for entry in log:
        hold = by_item[entry.item]
        if entry.event == "place" and entry.key not in standing:
            standing.add(entry.key)
            worth.update(dict.fromkeys(hold.budgets, hold.amount))
        elif entry.event == "void" and entry.key in standing:
            standing.remove(entry.key)
            worth.subtract(dict.fromkeys(hold.budgets, hold.amount))
        peak |= worth
    return peak


def journal_faults(holds, budgets, entries):
    """Says where the journal disagrees with `holds`, by id, or with `budgets`' (held, spent)."""
    moves, held, spent = defaultdict(list), Counter(), Counter()
    for entry in entries:
        for name in entry["budgets"]:
            held[name] += entry["held"]
            spent[name] += entry["spent"]
        if entry["held"] or entry["spent"]:
            move = (entry["held"], entry["spent"], sorted(entry["budgets"]))
            moves[entry["delegation"]].append(move)
    for name, totals in budgets.items():
        if totals != (held[name], spent[name]):
            yield f"{name} has {totals}, and its entries come to {(held[name], spent[name])}"
    for id, hold in holds.items():
        names = sorted(hold.budgets)
        opening, close = (hold.amount, 0, names), (-hold.amount, hold.amount * hold.paid, names)
        if sorted(moves[id]) != [close, opening]:
            yield f"{hold.item} has the entries {moves[id]}"
