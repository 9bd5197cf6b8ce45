"""The worst that each figure may be."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Target:
    value: float
    side: Literal["more", "less"]

    def is_met(self, figure: float) -> bool:
        return figure >= self.value if self.side == "more" else figure <= self.value

    def __str__(self) -> str:
        return f"{self.value:,} or {self.side}"


TARGETS = {
    "check_js_vs_cedar": Target(6, "more"),
    "check_js_vs_biscuit": Target(3, "more"),
    "check_python_vs_cedarpy": Target(1.5, "more"),
    "cold_start_vs_cedar": Target(4, "more"),
    "step_vs_dbos": Target(3, "more"),
    "step_vs_sqlite": Target(2.5, "less"),
    "a2a_overhead": Target(1.5, "less"),
    "scale_1m_vs_1k": Target(1.5, "less"),
    "reconcile_100k_vs_10k": Target(12, "less"),
    "reconcile_100k_mb": Target(300, "less"),
    "console_100k_vs_1k": Target(2, "less"),
    "component_kb": Target(600, "less"),
    "blob_bytes": Target(1024, "less"),
}
