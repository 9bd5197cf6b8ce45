"""Push notifications. Their tokens are derived from a secret, so that none is stored."""

import base64
import hmac
from dataclasses import dataclass, field

from holdback._errors import InvalidInput, NotAllowed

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


def token_for(webhook: Webhook, id: str) -> str:
    secret = webhook.secret.encode() if isinstance(webhook.secret, str) else webhook.secret
    tag = hmac.digest(secret, id.encode(), "sha256").hex()
    return f"{base64.urlsafe_b64encode(id.encode()).decode()}.{tag}"


def delegation_of(webhook: Webhook | None, token: str | None) -> str:
    try:
        id = base64.urlsafe_b64decode((token or "").partition(".")[0]).decode()
        if webhook and token and hmac.compare_digest(token_for(webhook, id), token):
            return id
    except (ValueError, TypeError):
        pass
    raise NotAllowed("the notification's token is not one that this gate gave out")
