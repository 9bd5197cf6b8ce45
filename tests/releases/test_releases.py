"""What users stored with any release opens, whole, in this one."""

import base64
import json
import shutil
from pathlib import Path

import pytest
from harness import LANGUAGES, Buyer
from reading import BUYER, read_gate, read_ledger, rows, within
from stores import command

from holdback.core import evidence, gate, ledger

FORMATS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def samples(request):
    return request.param


def lines(samples, name):
    found = [json.loads(line) for line in (samples / f"{name}.jsonl").read_text().splitlines()]
    assert found
    return found


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.fixture
def file(samples, tmp_path):
    return shutil.copy(samples / "store.db", tmp_path)


def test_the_format_that_is_written_now_has_samples():
    terms = ("a2a", "https://a.example", BUYER, "a", "lookup", 0, "USD", {"exemption": "read_only"})
    written = decode(gate.open(gate.Terms(*terms), 0).state)[1]
    assert f"format-{written}" in [folder.name for folder in FORMATS]


def test_every_gate_reads_as_it_did(samples):
    for sample in lines(samples, "gates"):
        assert within(read_gate(sample["state"]), sample["reads"]) == sample["reads"]


def test_every_ledger_reads_as_it_did(samples):
    for sample in lines(samples, "ledgers"):
        reads = read_ledger(sample["state"], ledger.Home(*sample["home"]))
        assert within(reads, sample["reads"]) == sample["reads"]


def test_every_receipt_and_ruling_still_verifies(samples):
    for sample in lines(samples, "evidence"):
        claims = json.loads(decode(sample["jws"].split(".")[1]))
        assert evidence.verify(sample["jws"], sample["jwk"])["claims"] == claims


def test_the_database_verifies_and_its_open_hold_closes(samples, file, store):
    [(waiting,)] = rows(file, "SELECT id FROM holdback_keys WHERE business_key = 'waiting'")
    command(store, "migrate")
    assert command(store, "verify")["ok"]
    assert command(store, "show", waiting)["held"] == 125000
    assert command(store, "present", waiting, samples / "ruling.jws")["reason"] == "ruled_undone"
    assert command(store, "verify")["ok"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_sdk_carries_on_with_the_database(file, language):
    with Buyer(language, file, worker=False) as buyer:
        assert buyer.do("settled", key="paid") == "completed"
        assert buyer.do("settled", key="written-off") == "written_off"
        buyer.do("revoke", key="again")
    revoked = "SELECT obligation FROM holdback_delegations JOIN holdback_keys k USING (id)"
    assert rows(file, f"{revoked} WHERE k.business_key = 'again'") == [
        ("revocation_pending_compensation",)
    ]
    assert command(file, "verify")["ok"]
