import asyncio
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from company import sql


@pytest.fixture(autouse=True)
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def server() -> Iterator[str]:
    script = Path(__file__).parents[2] / "scripts/postgres"
    with tempfile.TemporaryDirectory() as data:
        url = subprocess.check_output([script, "start", data], text=True).strip()
        try:
            yield url
        finally:
            subprocess.check_call([script, "stop", data])


@pytest.fixture
def postgres(server: str) -> str:
    name = f"store_{uuid.uuid4().hex}"
    asyncio.run(sql(server, f"CREATE DATABASE {name}"))
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    if request.param == "sqlite":
        return str(tmp_path / "holds.db")
    return str(request.getfixturevalue("postgres"))
