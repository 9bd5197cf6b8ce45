import tempfile

import pytest
from gateways import Gateway, Postgres
from shop import Shop


@pytest.fixture
def start_gateway(tmp_path):
    """Starts a gateway from a configuration's text, with `store=` and `env=` if they are given."""
    started = []

    def start(config, **options):
        started.append(Gateway(config, tmp_path, **options))
        return started[-1].start()

    yield start
    for gateway in started:
        gateway.kill()
        print(gateway.log)
        assert "panicked" not in gateway.log


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        yield server
        server.run("stop")


@pytest.fixture
def postgres_url(postgres):
    """An empty database of the test's own."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """An empty store's path or URL. The test runs once on each database."""
    if request.param == "sqlite":
        return str(tmp_path / "holds.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def shop():
    with (shop := Shop()).running():
        yield shop
