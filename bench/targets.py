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
    "gateway_guarded_vs_peer_relay": Target(2, "more"),
    "gateway_relay_vs_nginx": Target(1.5, "less"),
    "gateway_added_vs_floor": Target(2, "less"),
    "gateway_mb": Target(50, "less"),
    "lives_vs_dbos": Target(5, "more"),
    "a2a_overhead": Target(1.5, "less"),
    "scale_1m_vs_1k": Target(1.5, "less"),
    "check_js_vs_cedar": Target(10, "more"),
    "cold_start_vs_cedar": Target(3, "more"),
    "component_gzip_kb": Target(500, "less"),
    "console_100k_vs_1k": Target(2, "less"),
    "reconcile_100k_vs_10k": Target(12, "less"),
    "reconcile_100k_mb": Target(300, "less"),
}
