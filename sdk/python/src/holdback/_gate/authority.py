"""The terms on which the work's token is revoked, and seen to be refused."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any

from holdback._clock import Duration, instant, milliseconds
from holdback._errors import InvalidInput


@dataclass(frozen=True, slots=True)
class Surface:
    """A place that takes the token. Give one of the two ways to ask it."""

    name: str
    _: KW_ONLY
    introspection_endpoint: str | None = None
    """RFC 7662."""
    probe_url: str | None = None
    """A harmless GET, which answers 2xx to a live token and 401 to a dead one."""
    cache_window: Duration = 0
    """For how long it may go on trusting an earlier answer about the token."""


@dataclass(frozen=True, slots=True)
class Authority:
    """Revokes the work's token once an undo is owed. The token must be this work's alone."""

    revocation_endpoint: str
    """RFC 7009."""
    surfaces: Sequence[Surface]
    _: KW_ONLY
    expires_at: datetime | None = None
    """The token's own end."""
    probe_every: Duration | None = None
    """The longest wait between probes: 15 minutes."""


def terms_of(authority: Authority) -> dict[str, Any]:
    """The engine's `authority` term."""
    if not isinstance(authority, Authority):
        raise InvalidInput(f"authority is a holdback.Authority, not {type(authority).__name__}")
    expires_at = authority.expires_at
    return {
        "revocation_endpoint": authority.revocation_endpoint,
        "expires_at": None if expires_at is None else instant("expires_at", expires_at),
        "probe_every": milliseconds(authority.probe_every),
        "surfaces": [
            {
                "name": surface.name,
                "introspection_endpoint": surface.introspection_endpoint,
                "probe_url": surface.probe_url,
                "cache_window": milliseconds(surface.cache_window),
            }
            for surface in authority.surfaces
        ],
    }
