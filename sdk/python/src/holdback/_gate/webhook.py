"""Push notifications. Their tokens are derived from a secret, so that none is stored."""

import hmac
from dataclasses import dataclass, field
from typing import Any

from holdback._errors import InvalidInput
from holdback._keys import base64url

_SECRET_BYTES = 16


@dataclass(frozen=True, slots=True)
class Webhook:
    """Where suppliers push a task's updates. Hand each request there to `Gate.receive_push`."""

    url: str
    secret: str | bytes = field(repr=False)
    """Random, and the same in every process that shares the store."""

    def __post_init__(self) -> None:
        if len(self.secret) < _SECRET_BYTES:
            raise InvalidInput(f"a webhook's secret needs at least {_SECRET_BYTES} characters")

    async def _sign(self, _actions: object, action: dict[str, Any]) -> dict[str, Any]:
        """Performs the engine's `hmac` action."""
        secret = self.secret.encode() if isinstance(self.secret, str) else self.secret
        tag = hmac.digest(secret, action["input"].encode(), "sha256")
        return {"signed": {"signature": base64url(tag)}}
