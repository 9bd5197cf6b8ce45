"""For your own tests: a supplier, a clock, and a check of a store. Needs holdback[testing]."""

from holdback.testing._clock import FakeClock
from holdback.testing._store import check_store
from holdback.testing._supplier import FakeSupplier, Order

__all__ = ["FakeClock", "FakeSupplier", "Order", "check_store"]
