import contextlib
import json
import uuid

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from gateway_cases import pytest_collection_modifyitems  # noqa: F401
from harness import LANGUAGES, Buyer, until
from jwt.algorithms import OKPAlgorithm
from script import Agent, ToolServer


@pytest.fixture(scope="session", params=[*LANGUAGES, "gateway"])
def language(request):
    return request.param


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "key.jwk"
    path.write_text(json.dumps(OKPAlgorithm.to_jwk(Ed25519PrivateKey.generate(), as_dict=True)))
    return path


class Orders:
    """A buyer, with the words that tests use of it. An order is known by its business key."""

    def __init__(self, peer):
        self.peer = peer
        self.do = peer.do

    def place(self, supplier, key=None, **fields):
        key = key or str(uuid.uuid4())
        if not fields.keys() & {"text", "data", "message", "tool"}:
            fields["text"] = "40 chairs"
        self.do("delegate", url=supplier.url, key=key, **{"hold": "10.00 USD"} | fields)
        return key

    def view(self, key):
        return self.do("view", key=key)

    def until(self, key, **wanted):
        def look():
            view = self.view(key)
            return view if wanted.items() <= view.items() else None

        return until(f"the view has {wanted}", look)

    def undo(self, key):
        self.do("revoke", key=key)
        return self.do("settled", key=key)


@pytest.fixture
def start_buyer(language, key, tmp_path):
    """Every buyer that a test starts has the same store."""
    with contextlib.ExitStack() as running:

        def start(language=language, **config):
            peer = Buyer(language, tmp_path / "holds.db", oversight=str(key), **config)
            return Orders(running.enter_context(peer))

        yield start


@pytest.fixture(scope="session")
def buyer(language, key, tmp_path_factory):
    """One for each language, since starting takes longer than most cases do."""
    store = tmp_path_factory.mktemp("buyer") / "holds.db"
    with Buyer(language, store, oversight=str(key)) as peer:
        yield Orders(peer)


@pytest.fixture(scope="session")
def used_ports():
    return set()


def unused(kind, used_ports):
    """An earlier test's open holds go on calling its supplier's address."""
    while (script := kind()).server_port in used_ports:
        script.stop()
    used_ports.add(script.server_port)
    return script


@pytest.fixture
def agent(used_ports):
    with unused(Agent, used_ports) as agent:
        yield agent


@pytest.fixture
def tools(used_ports):
    with unused(ToolServer, used_ports) as tools:
        yield tools
