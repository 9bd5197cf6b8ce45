"""A supplier's back office, and the messages that a buyer sends it."""

import asyncio
import json
import threading
from datetime import UTC, datetime

import jwt

import holdback

ISSUER = "https://supplier.example"
BUYER = "https://buyer.example"
URI = "urn:holdback:compensation:v1"
PENDING = {"pending": True}


class Erp:
    def __init__(self):
        self.open = {}
        self.events = []
        self.entered = threading.Event()
        self.door = threading.Event()
        """While it is shut, an order is in flight."""
        self.door.set()

    def create(self, order, *, key):
        self.entered.set()
        assert self.door.wait(120)
        self.open[key] = order
        self.events.append("create")
        return {"po": self.events.count("create")}

    async def create_remotely(self, order, *, key):
        return await asyncio.to_thread(self.create, order, key=key)

    async def void(self, order, *, key):
        self.open.pop(key, None)
        self.events.append("void")

    async def is_void(self, *, key):
        return key not in self.open


class Kms:
    """An async signer that notes what stood whenever it signed."""

    def __init__(self, erp, algorithm="Ed25519"):
        self._erp = erp
        self._key = holdback.SigningKey.generate(algorithm)
        self.public_jwk = self._key.public_jwk
        self.stood = []

    async def sign(self, data):
        self.stood.append(dict(self._erp.open))
        self._erp.events.append("sign")
        await asyncio.sleep(0)
        return self._key.sign(data)


def declare(ledger, erp, handler=None, **options):
    place = ledger.effect("purchase_order", **{"lease": 300} | options)(
        handler or erp.create_remotely
    )
    place.undo(erp.void)
    place.verify(erp.is_void)
    return place


async def envelope(ledger, /, delegation="d-1", **changes):
    return {
        "delegation": delegation,
        "delegator": BUYER,
        "ledger": (await ledger.extension())["params"]["ledger"],
        "currency": "USD",
        "opened_at": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
    } | changes


def claims(answer, signer, audience=BUYER):
    """Verifies a receipt as a stranger to Holdback would."""
    receipt = answer["receipt"]
    key = jwt.PyJWK.from_json(json.dumps(signer.public_jwk))
    header = jwt.get_unverified_header(receipt)
    assert (header["typ"], header["kid"]) == ("holdback-receipt+jwt", key.key_id)
    return jwt.decode(
        receipt,
        key.key,
        algorithms=["EdDSA", "ES256"],
        audience=audience,
        issuer=ISSUER,
        options={"verify_iat": False},
    )


async def admit(ledger, delegation="d-1"):
    sent = await envelope(ledger, delegation)
    return await ledger.admit(sent, delegator=BUYER, task_id=f"task-{delegation}")


async def compensate(ledger, delegation="d-1"):
    sent = await envelope(ledger, delegation, compensate=True)
    return await ledger.compensate(sent, delegator=BUYER)
