"""One cancelled order, through wasmtime's own typed component bindings and no Holdback SDK.

Every call gets a fresh instance: the blob is all that is carried from one step to the next.
The supplier is played by a few canned answers and a real signature.

    make component
    pip install wasmtime "pyjwt[crypto]"
    python examples/python/bare_component.py
"""

import json
import secrets
import time
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm
from wasmtime import Engine, Store
from wasmtime.component import Component, Linker, Record

COMPONENT = Path(__file__).parents[2] / "out" / "holdback.wasm"
BUYER = "https://buyer.example"
SUPPLIER = "https://supplier.example"


class Refused(Exception):
    """The component's `failure`. Its arguments are the code and the message."""


class Gate:
    """Calls the functions of `wit/gate.wit`."""

    def __init__(self, path: Path) -> None:
        self.engine = Engine()
        self.component = Component.from_file(self.engine, str(path))
        self.linker = Linker(self.engine)
        with self.linker.root() as root, root.add_instance("wasi:random/random@0.2.0") as random:
            random.add_func("get-random-u64", lambda _store: secrets.randbits(64))

    def call(self, name: str, *arguments: object) -> Any:
        store = Store(self.engine)
        store.set_limits(memory_size=128 << 20)
        instance = self.linker.instantiate(store, self.component)
        gate = instance.get_export_index(store, "holdback:core/gate@0.1.0")
        index = instance.get_export_index(store, name, gate)
        function = instance.get_func(store, index) if index else None
        if function is None:
            raise LookupError(f"the gate has no function {name}")
        result = function(store, *arguments, time.time_ns() // 1_000_000)
        if result.tag == "err":
            raise Refused(result.payload.code, result.payload.message)
        return result.payload


class Supplier:
    """Cancels at once, and signs for the undo only when asked to compensate."""

    def __init__(self) -> None:
        self.key = Ed25519PrivateKey.generate()
        self.jwk = {**OKPAlgorithm.to_jwk(self.key.public_key(), as_dict=True), "kid": "k-1"}

    def answer(self, action: str, delegation: str) -> str:
        results = {
            "send": {"task": {"id": "t-1", "status": {"state": "TASK_STATE_WORKING"}}},
            "cancel": {"id": "t-1", "status": {"state": "TASK_STATE_CANCELED"}},
            "compensate": {"message": {"messageId": "m-1", "metadata": self.receipt(delegation)}},
        }
        return json.dumps({"jsonrpc": "2.0", "id": 1, "result": results[action]})

    def receipt(self, delegation: str) -> dict[str, object]:
        claims = {
            "iss": SUPPLIER,
            "aud": BUYER,
            "sub": delegation,
            "iat": int(time.time()),
            "seq": 1,
            "task": "t-1",
            "outcome": "compensated",
            "effects": [{"key": "po-1", "kind": "purchase_order", "status": "undone"}],
        }
        header = {"typ": "holdback-receipt+jwt", "kid": self.jwk["kid"]}
        receipt = jwt.encode(claims, self.key, "EdDSA", header)
        return {"urn:holdback:compensation:v1": {"receipt": receipt}}


def record(**fields: object) -> Record:
    value = Record()
    vars(value).update(fields)
    return value


def main() -> None:
    gate, supplier = Gate(COMPONENT), Supplier()

    def save(event: str, step: Any) -> Any:
        # A real host commits `step.state` here, before it performs any of the step's actions.
        view = step.view
        print(f"{event:<12}{view.task:<10}{view.obligation:<33}held {view.held}")
        return step

    def perform(kind: str, step: Any) -> Any:
        (action,) = (action for action in step.actions if action.kind == kind)
        body = supplier.answer(kind, step.view.id)
        outcome = record(ticket=action.ticket, status=200, body=body, challenge=None)
        return save(kind, gate.call("reply", step.state, outcome))

    options = {"cooperative": True, "ledger": "l-1", "supplier_keys": {"keys": [supplier.jwk]}}
    terms = record(
        id=None,
        protocol="a2a",
        endpoint=f"{SUPPLIER}/rpc",
        delegator=BUYER,
        supplier=SUPPLIER,
        amount=125_000,
        currency="USD",
        options=json.dumps(options),
        **{"class": "procurement"},
    )
    step = save("open", gate.call("open", terms))
    step = perform("send", save("submit", gate.call("submit", step.state)))
    step = save("revoke", gate.call("revoke", step.state, ""))
    step = perform("cancel", gate.call("advance", step.state))

    try:
        gate.call("release", step.state)
    except Refused as refusal:
        print(f"{'release':<12}refused: {refusal.args[0]}")

    step = perform("compensate", gate.call("advance", step.state))
    view = gate.call("release", step.state)
    print(f"{'release':<12}{view.reason}: released {view.released}")


if __name__ == "__main__":
    main()
