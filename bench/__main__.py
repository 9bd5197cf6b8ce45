"""python -m bench [PART...] writes the targets' figures to out/bench.json.

out/bench.md has their spread, and the times that they were made from.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import console, decision, gateway, lives, reconcile, scale, send, size
from bench.measure import ROOT, Figures
from bench.targets import TARGETS

OUT = ROOT / "out"

PARTS: dict[str, Callable[[Path], Figures]] = {
    "size": size.under_gzip,
    "check": decision.in_node,
    "cold": decision.from_cold,
    "lives": lives.against_dbos,
    "send": send.to_completion,
    "scale": scale.by_store_size,
    "gateway": gateway.against_peers,
    "gateway-memory": gateway.memory,
    "reconcile": reconcile.by_statement_size,
    "console": console.by_store_size,
}
# These need Linux's perf, so they run only if they are named.
PROFILES: dict[str, Callable[[Path], Figures]] = {
    "gateway-profile": gateway.profiles,
    "lives-profile": lives.profiles,
    "send-profile": send.profiles,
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
    known = PARTS | PROFILES
    if not known.keys() >= set(parts):
        sys.exit(f"{__doc__}\nThe parts are: {' '.join(known)}")
    OUT.mkdir(exist_ok=True)
    figures: Figures = {}
    for part in parts or PARTS:
        start = time.monotonic()
        # Not the system's temporary directory, which may be in memory, where a commit is free.
        with tempfile.TemporaryDirectory(dir=OUT) as directory:
            figures |= known[part](Path(directory))
        print(f"{part}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    medians = {name: _round(figures[name].median) for name in TARGETS if name in figures}
    (OUT / "bench.json").write_text(json.dumps(medians, indent=2) + "\n")
    (OUT / "bench.md").write_text(_table(figures))
    print(_table(figures))


if __name__ == "__main__":
    main(sys.argv[1:])
