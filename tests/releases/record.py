"""Records what this version stores, as the samples of a new format.

    PYTHONPATH=tests/gateway python tests/releases/record.py FORMAT

It needs the gateway's binary. A released format's samples are never recorded again: they stand for
what users have.
"""

import asyncio
import contextlib
import json
import shutil
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import books
import relayed
from reading import BUYER, evidence_in, read_gate, read_ledger, rows
from stores import journal, snapshot

import holdback
from holdback._cli import scenario
from holdback.core import gate, ledger
from holdback.testing import FakeSupplier

ROOT = Path(__file__).parents[2]
HOLD = {"hold": "1250.00 USD", "budget": "q4"}
NOW = 1_798_192_000_000


def scenario_states():
    for path in sorted((ROOT / "host-test/scenarios").glob("*.json")):
        for played in scenario.play(scenario.read(path.read_text())):
            yield played.state


def authority_states():
    """No scenario has these terms."""
    surface = {"name": "api", "introspection_endpoint": "https://issuer.example/introspect"}
    authority = {
        "revocation_endpoint": "https://issuer.example/revoke",
        "expires_at": NOW + 3_600_000,
        "second_credential": True,
        "surfaces": [surface],
    }
    options = {"exemption": "shared_coordinator", "authority": authority, "policy_version": "7"}
    peers = ("https://acme.example/rpc", BUYER, "https://acme.example")
    terms = gate.Terms("a2a", *peers, "procurement", 5000, "JPY", options)
    state = gate.submit(gate.open(terms, NOW).state, NOW).state
    yield state
    state = gate.advance(gate.revoke(state, None, NOW + 1).state, NOW + 1).state
    for ticket, body in [("revoke_token", ""), ("probe:api", '{"active": false}')]:
        yield state
        state = gate.reply(state, gate.Outcome(ticket, 200, body), NOW + 2).state
    yield state


def one_of_each_kind(states):
    kinds = {}
    for state in states:
        view = gate.inspect(state, 0)
        cause = view.detail.get("undo", {}).get("cause")
        receipt = view.detail.get("receipt", {}).get("outcome")
        traits = [view.protocol, view.task, view.obligation, view.authority, view.reason]
        traits += [view.disputed, view.detail.get("escalation"), view.detail.get("exemption")]
        kinds.setdefault((*traits, cause, receipt), state)
    return kinds.values()


async def buy(store, oversight):
    """Leaves delegations that closed in each usual way, and one that waits for its receipt."""
    book = holdback.Gate(store, delegator=BUYER, oversight=oversight)
    await book.set_budget("q4", "50000.00 USD")
    async with FakeSupplier() as acme, FakeSupplier(cooperative=False) as plain, book.running():
        supplier = await book.connect(acme.url)
        paid = await supplier.delegate("40 chairs", key="paid", **HOLD)
        (await acme.next_order()).complete()
        await paid.settled(timeout=60)

        acme.fee = "25.00 USD"
        undone = await supplier.delegate("4 desks", key="again", fee_cap="25.00 USD", **HOLD)
        await acme.next_order()
        await undone.revoke("ordered by mistake")
        await undone.settled(timeout=60)
        await supplier.delegate("3 desks", key="again", supersedes=undone, **HOLD)

        stranger = await book.connect(plain.url)
        for key in ["written-off", "waiting"]:
            order = await stranger.delegate("1 lamp", key=key, **HOLD)
            await plain.next_order()
            await order.revoke()
            await order.result(timeout=60)
        lost = await book.find("written-off")
        await lost.rule("write_off", by="accounts", reason="no answer", signer=oversight)
        await book.revoke_identity("https://gone.example", "wound up")


async def supply(store, signer):
    """Leaves work that is completed, undone, irreversible, being undone, and in doubt."""
    shop = holdback.Ledger(store, issuer="https://acme.example", signer=signer)

    @shop.effect("purchase_order", lease=3600)
    async def place(item, *, key):
        if item == "in-doubt":
            raise TimeoutError
        return {"reference": key}

    @place.undo
    async def void(item, *, key):
        if item != "undone":
            raise holdback.Irreversible if item == "irreversible" else holdback.NotYet

    @place.verify
    async def is_void(*, key):
        return True

    async with shop.running():
        home = (await shop.extension())["params"]["ledger"]
        usual = {"delegator": BUYER, "ledger": home, "currency": "USD"}
        usual["opened_at"] = datetime.now(UTC).isoformat()
        for item in ["completed", "undone", "irreversible", "undoing", "in-doubt"]:
            envelope = usual | {"delegation": f"d-{item}"}
            work = await shop.admit(envelope, delegator=BUYER, task_id=f"t-{item}")
            with contextlib.suppress(TimeoutError):
                async with work.scope():
                    await place(item)
            if item == "completed":
                await work.complete()
            elif item != "in-doubt":
                await shop.compensate(envelope | {"compensate": True}, delegator=BUYER)
        await shop.compensate(
            usual | {"delegation": "d-unseen", "compensate": True}, delegator=BUYER
        )


async def late_ruling(store, oversight):
    """A ruling on the waiting delegation, which the store has not seen."""
    copy = store.with_name("copy.db")
    shutil.copy(store, copy)
    book = holdback.Gate(copy, delegator=BUYER)
    order = await book.find("waiting")
    await order.rule("undone", by="accounts", reason="credit note 7", signer=oversight)
    await book.close()
    [ruling] = [it for it in evidence_in(copy) if it not in evidence_in(store)]
    copy.unlink()
    return ruling["jws"]


async def record(folder, scratch):
    folder.mkdir()
    store, oversight = folder / "store.db", holdback.SigningKey.generate()
    await buy(scratch / "store.db", oversight)
    await supply(scratch / "store.db", holdback.SigningKey.generate("ES256"))
    snapshot(scratch / "store.db", store)
    (folder / "ruling.jws").write_text(await late_ruling(store, oversight))

    of_books, on_the_way = await books.record(scratch / "books.db")
    snapshot(scratch / "books.db", folder / "books.db")
    of_gateway = await asyncio.to_thread(relayed.record, folder / "gateway.db")
    for name, beside in [("books", of_books), ("gateway", of_gateway)]:
        beside["journal"] = journal(shutil.copy(folder / f"{name}.db", scratch / f"{name}.copy"))
        (folder / f"{name}.json").write_text(json.dumps(beside) + "\n")

    gates = [*one_of_each_kind(scenario_states()), *authority_states(), *on_the_way]
    for file in (store, folder / "gateway.db"):
        gates += [state for (state,) in rows(file, "SELECT state FROM holdback_delegations")]
    [home] = rows(store, "SELECT ledger, purged_through FROM holdback_ledger_identity")
    ledgers = [state for (state,) in rows(store, "SELECT state FROM holdback_ledgers")]
    samples = {
        "gates": [{"state": state, "reads": read_gate(state)} for state in gates],
        "ledgers": [
            {"state": state, "home": home, "reads": read_ledger(state, ledger.Home(*home))}
            for state in ledgers
        ],
        "evidence": evidence_in(store) + evidence_in(folder / "books.db"),
    }
    for name, lines in samples.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(it) + "\n" for it in lines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(Path(__file__).with_name(f"format-{int(sys.argv[1])}"), Path(scratch)))
