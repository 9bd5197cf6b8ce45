import contextlib

import pytest

import holdback

from .shop import ISSUER, Erp, Kms


@pytest.fixture
async def stack():
    async with contextlib.AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def erp(stack):
    erp = Erp()
    yield erp
    erp.door.set()


@pytest.fixture
def kms(erp):
    return Kms(erp)


@pytest.fixture
def open_ledger(stack, tmp_path, kms):
    """Each call gives another replica of the same store."""

    def open_ledger(store=None, **options):
        options = {"issuer": ISSUER, "signer": kms, "answer_within": 60} | options
        ledger = holdback.Ledger(store or tmp_path / "effects.db", **options)
        stack.push_async_callback(ledger.close)
        return ledger

    return open_ledger
