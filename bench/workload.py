"""What every contender is given: one card, one token, and delegations that are under way."""

import json
import uuid
from typing import Any

from holdback import SigningKey
from holdback._clock import SystemClock
from holdback._gate.book import Book
from holdback._store import Database
from holdback.core import gate, ledger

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


async def start_delegations(store: str, count: int) -> dict[str, str]:
    """Saves delegations whose tasks are working, with no supplier to ask. Gives states by id."""
    options = {
        "cooperative": True,
        "ledger": ledger.mint_id(),
        "supplier_keys": SigningKey.generate().public_jwk,
        "oversight_keys": SigningKey.generate().public_jwk,
        "card_url": f"{SUPPLIER}/.well-known/agent-card.json",
        # A million polls take four months.
        "stale_after": 365 * 86_400_000,
    }
    terms = gate.Terms("a2a", SUPPLIER, BUYER, SUPPLIER, "procurement", 125_000, "USD", options)
    book = Book(Database(store), SystemClock())
    states = {}
    for _ in range(count):
        opened = await book.open(terms, "{}")
        assert isinstance(opened, gate.Step)
        step = await book.apply(opened.view.id, _is_working)
        states[step.view.id] = step.state
    await book.db.close()
    return states


def _is_working(state: str, now: int) -> gate.Step:
    task = {
        "id": str(uuid.uuid4()),
        "contextId": str(uuid.uuid4()),
        "status": {"state": "TASK_STATE_WORKING"},
    }
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"task": task}})
    return gate.reply(state, gate.Outcome("send", 200, body), now)
