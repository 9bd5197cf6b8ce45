import asyncio
import subprocess
import tempfile
import uuid

import pytest
from harness import ROOT
from stores import is_postgres, load_into_postgres, query


@pytest.fixture(scope="session")
def postgres():
    script = ROOT / "scripts/postgres"
    with tempfile.TemporaryDirectory() as data:
        url = subprocess.check_output([script, "start", data], text=True).strip()
        try:
            yield url
        finally:
            subprocess.check_call([script, "stop", data])


@pytest.fixture(params=["sqlite", "postgres"])
def new_store(request, tmp_path):
    """Makes empty stores, of each dialect in turn."""

    def make():
        name = f"store_{uuid.uuid4().hex}"
        if request.param == "sqlite":
            return str(tmp_path / f"{name}.db")
        server = request.getfixturevalue("postgres")
        query(server, f"CREATE DATABASE {name}")
        return f"{server.rpartition('/')[0]}/{name}"

    return make


@pytest.fixture
def store(new_store, file):
    """What the SQLite `file` holds, in each dialect in turn."""
    if not is_postgres(url := new_store()):
        return str(file)
    asyncio.run(load_into_postgres(url, file))
    return url
