"""Draws each comparison as bars of time, on a scale of its own."""

from html import escape

from bench.measure import Figures

# Holdback comes first in each.
_PANELS = {
    "Scope decision in Node": {
        "Holdback": "check_js_us",
        "biscuit-wasm": "check_biscuit_wasm_us",
        "cedar-wasm": "check_cedar_wasm_us",
    },
    "Scope decision in Python": {
        "Holdback": "check_python_us",
        "tenuo (native)": "check_tenuo_us",
        "cedarpy (native)": "check_cedarpy_us",
    },
    "Import to first decision in Node": {
        "Holdback": "cold_start_js_us",
        "cedar-wasm": "cold_start_cedar_wasm_us",
    },
    "Durable step in Python": {
        "Holdback": "step_us",
        "Bare SQLite commit": "sqlite_commit_us",
        "DBOS": "dbos_step_us",
    },
    "A2A send to completion": {
        "With Holdback": "send_guarded_us",
        "Plain, blocking": "send_blocking_us",
        "Plain, streaming": "send_streaming_us",
    },
}
DRAWN = {name for bars in _PANELS.values() for name in bars.values()}

_WIDTH, _LEFT, _LONGEST, _ROW = 720, 160, 470, 22
_INK, _OURS, _THEIRS = "#1f2328", "#0969da", "#afb8c1"


def draw(figures: Figures) -> str:
    caption = "Median times, and the 10th to 90th percentile. Each group has its own scale."
    parts, y = [_text(16, 24, caption, 'fill-opacity=".7"')], 24
    for title, bars in _PANELS.items():
        y += _ROW + 12
        parts.append(_text(16, y, title, 'font-weight="600"'))
        scale = _LONGEST / max(figures[name].spread[1] for name in bars.values())
        for index, (label, name) in enumerate(bars.items()):
            y += _ROW
            median, (low, high) = figures[name].median, figures[name].spread
            parts += [
                _text(_LEFT - 10, y, label, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y - 12}" width="{median * scale:.1f}" height="15" '
                f'fill="{_THEIRS if index else _OURS}"/>',
                f'<path d="M{_LEFT + low * scale:.1f} {y - 4.5}H{_LEFT + high * scale:.1f}" '
                f'stroke="{_INK}"/>',
                _text(_LEFT + high * scale + 8, y, _duration(median)),
            ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 20}" '
        f'viewBox="0 0 {_WIDTH} {y + 20}" font-family="sans-serif" font-size="13" fill="{_INK}">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(text)}</text>'


def _duration(microseconds: float) -> str:
    return f"{microseconds:.3g} µs" if microseconds < 999.5 else f"{microseconds / 1000:.3g} ms"
