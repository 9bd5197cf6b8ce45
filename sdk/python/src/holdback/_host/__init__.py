"""The engine's host. It performs I/O, and decides nothing.

`host` is what a gate, a ledger or the `holdback` command holds. `command` is the loop, `tasks` runs
it in the background, and `keyring` and `http` perform the two actions that take more than a line.
"""

from holdback._host.command import Command, failed
from holdback._host.host import Host
from holdback._host.keyring import Access, VendorClient
from holdback._host.threads import in_thread

__all__ = ["Access", "Command", "Host", "VendorClient", "failed", "in_thread"]
