import socket
import sys
from pathlib import Path

import pytest

from holdback.testing import FakeSupplier

EXAMPLES = Path(__file__).parents[4] / "examples"
sys.path += [str(EXAMPLES / it) for it in ("adk", "langgraph", "pydantic_ai")]


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Neither a model nor a tracing service is called: no name is even looked up."""
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
    strangers, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert strangers == []


@pytest.fixture
async def fake():
    async with FakeSupplier() as supplier:
        yield supplier
