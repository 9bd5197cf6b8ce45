"""Moves a user's plain callbacks off the event loop.

There, one that fetches a token would stall every other thread's work, Django's ORM would refuse to
run, and a call back into the gate would wait for itself.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from holdback._credentials import Credentials, CredentialSource, Peer
from holdback._host import in_thread
from holdback._keys import Signer


def off_the_loop(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _moved(name, value) for name, value in keywords.items()}


def _moved(name: str, value: Any) -> Any:
    match name:
        case "token" | "control_token" | "scopes" | "on_record":
            return _threaded(value)
        case "credentials" if value is not None:
            return functools.partial(_credentials, value)
        case "signer" if hasattr(value, "public_jwk"):
            return _ThreadedSigner(value)
    return value


def _threaded(value: Any) -> Any:
    return functools.partial(in_thread, value) if callable(value) else value


async def _credentials(source: CredentialSource, peer: Peer) -> Any:
    found = await in_thread(source, peer)
    if not isinstance(found, Credentials):
        return _threaded(found)
    return dataclasses.replace(
        found, token=_threaded(found.token), control_token=_threaded(found.control_token)
    )


class _ThreadedSigner:
    def __init__(self, signer: Signer) -> None:
        self.public_jwk = signer.public_jwk
        self.sign = _threaded(signer.sign)
