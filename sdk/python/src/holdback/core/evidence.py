"""Receipts, rulings and audit trails. Private keys stay with the host."""

from typing import Any

from holdback._component import call
from holdback._json import parse
from holdback.core._types import Document, write_document


def public_keys(keys: Document) -> dict[str, Any]:
    """The public JWKS of a JWK or JWKS. A key with no `kid` is given its thumbprint."""
    return parse(call("evidence.public_keys", {"keys": write_document(keys)}))


def seal(input: str, signature: str, key: Document) -> str:
    """Joins a signing input and its base64url signature into a JWS, checked against `key`."""
    arguments = {"input": input, "signature": signature, "key": write_document(key)}
    return str(call("evidence.seal", arguments))


def verify(jws: str, keys: Document) -> dict[str, Any]:
    """Checks a receipt or ruling against a JWKS. Gives its `type`, `kid` and `claims`."""
    return parse(call("evidence.verify", {"jws": jws, "keys": write_document(keys)}))


def verify_trail(state: str, lines: str) -> int:
    """Checks that `lines`, joined by newlines, are a state's whole audit trail, and counts them."""
    return int(call("evidence.verify_trail", {"state": state, "lines": lines}))
