"""The engine's host. It performs I/O, and decides nothing.

`host` is what a gate, a ledger or the `holdback` command holds. `command` is the loop, and `tasks`
has those that are running. `actions` performs its I/O, through `keyring`, `http` and `watch`.
"""

from holdback._host.actions import Actions, failed
from holdback._host.command import Command
from holdback._host.host import Host
from holdback._host.keyring import Access, VendorClient
from holdback._host.threads import in_thread

__all__ = ["Access", "Actions", "Command", "Host", "VendorClient", "failed", "in_thread"]
