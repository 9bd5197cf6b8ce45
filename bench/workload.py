"""What every contender is given: one card and one token."""

import base64
import hashlib
import json
from typing import Any

BUYER = "https://buyer.example"
SUPPLIER = "https://supplier.example"

HELD = [
    f"{resource}:{verb}"
    for resource in ("a2a.tasks", "orders", "invoices", "catalog", "shipments")
    for verb in ("read", "write", "cancel", "approve")
]
REQUIRED = HELD[1::3][:6]
LACKING = [scope for scope in HELD if scope != REQUIRED[-1]]

CEDAR_POLICY = (
    "permit (principal, action, resource) "
    f"when {{ context.scopes.containsAll({json.dumps(REQUIRED)}) }};"
)


def card(url: str = SUPPLIER) -> dict[str, Any]:
    """Two of the six scopes are the agent's, and four are the skill's."""

    def requires(scopes: list[str]) -> list[object]:
        return [{"schemes": {"oauth": {"list": scopes}}}]

    flow = {"tokenUrl": f"{SUPPLIER}/token", "scopes": {scope: f"Grants {scope}" for scope in HELD}}
    return {
        "name": "Acme",
        "description": "Sells office furniture.",
        "version": "1",
        "supportedInterfaces": [
            {"url": f"{url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "securitySchemes": {
            "oauth": {"oauth2SecurityScheme": {"flows": {"clientCredentials": flow}}}
        },
        "securityRequirements": requires(REQUIRED[:2]),
        "skills": [
            {
                "id": "procure",
                "name": "Procure",
                "description": "Places a purchase order.",
                "tags": ["procurement"],
                "securityRequirements": requires(REQUIRED[2:]),
            }
        ],
    }


def renamed(state: str, names: dict[str, str]) -> str:
    """A stored state with other names of the same length, to fill a large store quickly."""
    # A state is base64url of its bytes and eight more of their SHA-256.
    stored = base64.urlsafe_b64decode(state + "==")[:-8]
    for old, new in names.items():
        stored = stored.replace(old.encode(), new.encode())
    return (
        base64.urlsafe_b64encode(stored + hashlib.sha256(stored).digest()[:8]).decode().rstrip("=")
    )
