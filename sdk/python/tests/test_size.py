"""The component must not grow unnoticed."""

import gzip
from importlib import resources

# The target is 500,000, and is missed: docs/performance.md says where the bytes are.
CEILING = 885_000


def test_the_component_is_within_its_ceiling_under_gzip():
    component = resources.files("holdback").joinpath("_generated/holdback.wasm").read_bytes()
    assert len(gzip.compress(component)) <= CEILING
