import pytest
from erp import Erp

import holdback


@pytest.fixture(scope="session")
def erp():
    with Erp() as erp:
        yield erp


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    """One key, written by Python and read by all."""
    path = tmp_path_factory.mktemp("key") / "supplier.jwk"
    holdback.SigningKey.generate().save(path)
    return path
