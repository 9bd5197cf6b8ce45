"""Stands for the authorization server that all three agents trust."""

import secrets
import time
from collections.abc import Iterable
from typing import Any

import jwt

from holdback.core import admission

_SECRET = secrets.token_bytes(32)


def issue(holder: str, scopes: Iterable[str]) -> str:
    claims = {"sub": holder, "scope": " ".join(scopes), "exp": int(time.time()) + 3600}
    return jwt.encode(claims, _SECRET, "HS256")


def verify(token: str) -> dict[str, Any]:
    return jwt.decode(token, _SECRET, ["HS256"])


def exchange(token: str, holder: str, scopes: Iterable[str]) -> str:
    """Token exchange, which can drop a scope and never add one."""
    return issue(holder, [scope for scope in verify(token)["scope"].split() if scope in scopes])


def narrow(token: str, holder: str, card: str, skill: str) -> str:
    """The weakest token that can still start, read, cancel and compensate the next hop's task."""
    prepared = admission.prepare(card).prepared
    now = int(time.time() * 1000)
    scopes = admission.attenuate(prepared, admission.Token(token), {"skill": skill}, now)
    return exchange(token, holder, scopes)
