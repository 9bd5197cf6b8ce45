"""The size of the component that the SDKs ship."""

import gzip
from pathlib import Path

from bench.measure import ROOT, Figure, Figures


def under_gzip(_: Path) -> Figures:
    component = (ROOT / "sdk/python/src/holdback/_generated/holdback.wasm").read_bytes()
    return {
        "component_kb": Figure([len(component) / 1000]),
        "component_gzip_kb": Figure([len(gzip.compress(component)) / 1000]),
    }
