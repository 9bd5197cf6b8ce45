"""Runs the runbook from top to bottom, and the other pages' commands."""

import json
import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cli_support import HOUR, ROOT, Buyer, Seller, arun, run

import holdback
from holdback._cli.notes import NOTES
from holdback.testing import FakeSupplier

SUPPLIER = "https://supplier.example"


async def prepare(buyer, seller):
    """What the runbook's examples are about. Gives the key of an irreversible effect."""
    buyer.oversight_key = holdback.SigningKey.load("oversight.jwk")
    for number in range(812, 818):
        terms = {"key": f"req-{number}", "budget": "q4", "settle": "manual", "ago": 30 * HOUR}
        terms["task"] = "COMPLETED" if number == 813 else "WORKING"
        await buyer.open(f"d-{number}", supplier=SUPPLIER, plain=number in (815, 816), **terms)
    for number in (812, 815, 816, 817):
        await buyer.cancel(f"d-{number}", ago=HOUR)
    for number in (818, 819):
        await buyer.open(f"d-{number}", key=f"req-{number}", budget="q4", hold="6000.00 USD")
    Path("receipt.jws").write_text(buyer.receipt("d-812", iss=SUPPLIER))
    Path("supplier.jwks").write_text(json.dumps({"keys": [buyer.supplier_key.public_jwk]}))
    await seller.completed("old", ago=2400 * HOUR)
    key = await seller.order("shipped")
    await seller.compensate("shipped", undo="irreversible")
    return key


async def test_the_runbook(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDBACK_STORE", "holds.db")
    text = (ROOT / "docs/runbook.md").read_text()
    go_live, *blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    blocks += re.findall(r"```sh\n(.*?)```", (ROOT / "docs/upgrade.md").read_text(), re.DOTALL)

    async def follow(block):
        for line in block.splitlines():
            program, *args = shlex.split(line.partition(" > ")[0])
            ran = await arun(*args)
            assert (program, ran.code, ran.err) == ("holdback", 0, ""), line

    async with FakeSupplier(scopes=["orders:read"]) as acme:
        await follow(go_live.replace(SUPPLIER, acme.url))
    buyer, seller = Buyer("holds.db", tmp_path_factory.mktemp("keys")), Seller("holds.db")
    key = await prepare(buyer, seller)
    await follow("".join(blocks).replace("$EFFECT_KEY", key))

    views = [await buyer.view(f"d-{number}") for number in range(812, 818)]
    assert [view["reason"] or view["detail"]["escalation"] for view in views] == [
        *("compensated", "completed", "identity_revoked"),
        *("ruled_undone", "ruled_kept", "written_off"),
    ]
    assert (views[1]["total"], views[1]["status"]) == (108000, "pending")
    decided = [(await buyer.view(id))["detail"]["approval"]["state"] for id in ("d-818", "d-819")]
    assert decided == ["approved", "denied"]
    effects = (await seller.run("effects", "--all", "--json")).json
    assert [(effect["id"], effect["status"]) for effect in effects] == [("shipped", "undone")]


async def test_the_page_on_reconciliation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDBACK_STORE", "holds.db")
    text = (ROOT / "docs/reconcile.md").read_text()
    statement, shown = re.findall(r"```text\n(.*?)```", text, re.DOTALL)[:2]
    Path("march.csv").write_text(statement)
    buyer, ago = Buyer("holds.db", tmp_path), datetime.now(UTC) - datetime(2025, 3, 4, tzinfo=UTC)
    for number, hold in ((812, "1250.00"), (813, "1000.00"), (814, "300.00")):
        terms = {"key": f"req-{number}", "hold": f"{hold} EUR", "task": "COMPLETED"}
        await buyer.open(f"d-{number}", **terms, ago=ago // timedelta(milliseconds=1))

    look, apply = re.findall(r"^holdback (.*)", text, re.MULTILINE)
    assert (await arun(*shlex.split(look))).out == shown
    assert (await arun(*shlex.split(apply))).out.endswith("Signed 2 of 2 remedies.\n")


def test_the_page_on_the_command_has_every_subcommand():
    rows = re.findall(r"^\|.*", (ROOT / "docs/command.md").read_text(), re.MULTILINE)
    commands = set(re.findall(r"^    ([a-z-]+)\s", run("--help").out, re.MULTILINE))
    assert commands == set(re.findall(r"`([a-z-]+)`", "".join(rows)))


def test_each_note_is_in_its_subcommands_help():
    for command, note in NOTES.items():
        assert "".join(note.split()) in "".join(run(command, "--help").out.split())
