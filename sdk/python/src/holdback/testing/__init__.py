"""For your own tests: a supplier to delegate to, and a clock to move. Needs holdback[testing]."""

from holdback.testing._clock import FakeClock
from holdback.testing._supplier import FakeSupplier, Order

__all__ = ["FakeClock", "FakeSupplier", "Order"]
