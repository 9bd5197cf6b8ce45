"""Judges a run by the downstream system's own log, which no SDK writes."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple


class Hold(NamedTuple):
    """What the buyer's store says of the delegation that ordered `item`."""

    item: str
    budget: str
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
            worth[hold.budget] += hold.amount
        elif entry.event == "void" and entry.key in standing:
            standing.remove(entry.key)
            worth[hold.budget] -= hold.amount
        peak[hold.budget] = max(peak[hold.budget], worth[hold.budget])
    return peak
