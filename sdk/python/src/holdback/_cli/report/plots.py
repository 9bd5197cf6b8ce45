"""Inline SVG. Colours come from the style sheet, by class."""

import math
from collections.abc import Iterable, Sequence

from holdback._cli.report.markup import Markup, tag

_WIDTH = 440
_HEIGHT = 24
_MARGIN = 20
_DOTS = 150
_MOST_TICKS = 9
_TICKS_MS = (10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000, 86_400_000, 2_592_000_000)
_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000))
# Steps of the golden ratio spread dots evenly, with no randomness.
_SPREAD = (math.sqrt(5) - 1) / 2


def duration(milliseconds: int) -> str:
    for unit, size in _UNITS:
        if abs(milliseconds) >= size:
            return f"{round(milliseconds / size, 2 if unit == 's' else 1):g} {unit}"
    return f"{milliseconds} ms"


class Scale:
    """A time axis that is logarithmic on both sides of zero, and covers all the samples."""

    def __init__(self, samples: Sequence[int]) -> None:
        low, high = min(samples, default=0), max(*samples, _TICKS_MS[1], 0)
        ends = [-_reach(-low) if low < 0 else 0, _reach(high)]
        self._low, self._high = map(_log, ends)
        signed = sorted({0, *_TICKS_MS, *(-tick for tick in _TICKS_MS)})
        ticks = [tick for tick in signed if ends[0] <= tick <= ends[1]]
        step = math.ceil(len(ticks) / _MOST_TICKS)
        self._ticks = ticks[ticks.index(0) % step :: step]

    def _x(self, milliseconds: int) -> float:
        share = (_log(milliseconds) - self._low) / (self._high - self._low)
        return round(_MARGIN + share * (_WIDTH - 2 * _MARGIN), 1)

    def axis(self) -> Markup:
        labels = (
            tag("text", duration(it) if it else "0", x=self._x(it), y=11) for it in self._ticks
        )
        return _svg(labels, "A logarithmic time axis", _WIDTH, 14)

    def strip(self, samples: Sequence[int], median: int | None, tone: str) -> Markup:
        """A dot for each of the sorted samples; of very many, evenly spaced ones and both ends."""
        if not samples:
            words = tag("text", "none was resolved", x=_WIDTH // 2, y=16, class_="warn")
            return _svg([words], "No case was resolved", _WIDTH, _HEIGHT)
        last = len(samples) - 1
        if len(samples) > _DOTS:
            samples = [samples[index * last // (_DOTS - 1)] for index in range(_DOTS)]
        grid = [self._line(tick, 0, "grid") for tick in self._ticks]
        dots = [
            tag(
                "circle", cx=self._x(it), cy=round(6 + 12 * ((0.5 + index * _SPREAD) % 1), 1), r=2.6
            )
            for index, it in enumerate(samples)
        ]
        mark = None if median is None else self._line(median, 2, "median")
        label = f"From {duration(samples[0])} to {duration(samples[-1])}"
        return _svg([*grid, tag("g", dots, class_=f"dots {tone}"), mark], label, _WIDTH, _HEIGHT)

    def _line(self, at: int, inset: int, kind: str) -> Markup:
        x = self._x(at)
        return tag("line", x1=x, x2=x, y1=inset, y2=_HEIGHT - inset, class_=kind)


def bar(parts: Sequence[tuple[int, str]], whole: int, label: str, width: int = 48) -> Markup:
    """Amounts, each with its tone, stacked on a track that stands for `whole`."""
    shapes, x = [tag("rect", width=width, height=8, class_="track")], 0.0
    for amount, tone in parts:
        if amount > 0:
            # However small its share, what is there must show.
            length = max(round(width * amount / whole, 1), 1.5)
            shapes.append(
                tag("rect", x=min(x, width - length), width=length, height=8, class_=tone)
            )
            x = round(x + length, 1)
    return _svg(shapes, label, width, 8)


def legend(entries: Iterable[tuple[str, str]]) -> Markup:
    keys = (tag("span", bar([(1, tone)], 1, name, 8), name) for name, tone in entries)
    return tag("p", keys, class_="legend")


def _svg(shapes: Iterable[Markup | None], label: str, width: int, height: int) -> Markup:
    return tag("svg", shapes, width=width, height=height, role="img", aria_label=label)


def _reach(milliseconds: int) -> int:
    return next((tick for tick in _TICKS_MS if tick >= milliseconds), milliseconds)


def _log(milliseconds: int) -> float:
    return math.copysign(math.log10(1 + abs(milliseconds)), milliseconds)
