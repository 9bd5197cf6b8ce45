"""What every contender is given: one card, one token, and delegations that are under way."""

import base64
import hashlib
import json
import uuid
from typing import Any

import httpx

from holdback import Gate, SigningKey, Terms
from holdback.core import ledger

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


async def start_delegations(store: str, count: int) -> list[str]:
    """Saves delegations whose tasks are working, with no supplier to ask. Gives their ids."""
    keys = {"keys": [SigningKey.generate().public_jwk]}
    extension = ledger.advertise(ledger.Home(ledger.mint_id(), None), SUPPLIER, keys, None)
    cooperative = card() | {"capabilities": {"extensions": [extension]}}

    def answer(request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            return httpx.Response(200, json=cooperative)
        ids = {"id": str(uuid.uuid4()), "contextId": str(uuid.uuid4())}
        task = ids | {"status": {"state": "TASK_STATE_WORKING"}}
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": 1, "result": {"task": task}})

    gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        acme = await gate.connect(SUPPLIER, token="opaque", scopes=HELD, http=http)
        # A million polls take four months.
        terms: Terms = {"poll_after": 5, "stale_after": 365 * 86_400}
        orders = [await acme.delegate("chairs", hold="1250.00 USD", **terms) for _ in range(count)]
    await gate.close()
    return [order.id for order in orders]


def renamed(state: str, names: dict[str, str]) -> str:
    """A stored state with other names of the same length, to fill a large store quickly."""
    # A state is base64url of its bytes and eight more of their SHA-256.
    stored = base64.urlsafe_b64decode(state + "==")[:-8]
    for old, new in names.items():
        stored = stored.replace(old.encode(), new.encode())
    return (
        base64.urlsafe_b64encode(stored + hashlib.sha256(stored).digest()[:8]).decode().rstrip("=")
    )
