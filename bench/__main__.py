"""python -m bench [PART...] writes bench.json, bench.md and bench.svg into out/."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import chart, console, decision, durable, hosts, postgres, reconcile, scale, send
from bench.measure import ROOT, Figure, Figures
from bench.targets import TARGETS

OUT = ROOT / "out"


def _size(_: Path) -> Figures:
    component = ROOT / "sdk/python/src/holdback/_generated/holdback.wasm"
    return {"component_kb": Figure([component.stat().st_size / 1000])}


PARTS: dict[str, Callable[[Path], Figures]] = {
    "size": _size,
    "node": decision.in_node,
    "python": decision.in_python,
    "cold": decision.from_cold,
    "step": durable.against_peers,
    "send": send.to_completion,
    "hosts": hosts.against_native,
    "postgres": postgres.by_workers,
    "scale": scale.by_store_size,
    "reconcile": reconcile.by_statement_size,
    "console": console.by_store_size,
    "memory": hosts.memory,
}


def _round(value: float) -> float:
    return round(value) if value >= 100 else float(f"{value:.3g}")


def _table(figures: Figures) -> str:
    rows = ["| Name | Median | Spread | Target |", "|---|--:|--:|---|"]
    for name in dict.fromkeys([name for name in TARGETS if name in figures] + list(figures)):
        figure, verdict = figures[name], ""
        low, high = map(_round, figure.spread)
        if target := TARGETS.get(name):
            verdict = f"{target}: {'met' if target.is_met(figure.median) else 'MISSED'}"
        spread = f"{low:,} to {high:,}" if len(figure.samples) > 1 else ""
        rows.append(f"| `{name}` | {_round(figure.median):,} | {spread} | {verdict} |")
    return "\n".join(rows) + "\n"


def main(parts: list[str]) -> None:
    if not PARTS.keys() >= set(parts):
        sys.exit(f"{__doc__}\nThe parts are: {' '.join(PARTS)}")
    OUT.mkdir(exist_ok=True)
    figures: Figures = {}
    for part in parts or PARTS:
        start = time.monotonic()
        # Not the system's temporary directory, which may be in memory, where a commit is free.
        with tempfile.TemporaryDirectory(dir=OUT) as directory:
            figures |= PARTS[part](Path(directory))
        print(f"{part}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    medians = {name: _round(figure.median) for name, figure in figures.items()}
    (OUT / "bench.json").write_text(json.dumps(medians, indent=2) + "\n")
    (OUT / "bench.md").write_text(_table(figures))
    if figures.keys() >= chart.DRAWN:
        (OUT / "bench.svg").write_text(chart.draw(figures), "utf-8")
    print(_table(figures))


if __name__ == "__main__":
    main(sys.argv[1:])
