"""Health, metrics, limits, shutdown, and a store that is down or far away."""

import contextlib
import os
import shutil
import signal
import socket
import ssl
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from agent import code, order, prove_find, settled
from gateways import until
from shop import Pause, Shop


def connect(gateway):
    return socket.create_connection(("127.0.0.1", gateway.port))


def test_metrics_count_calls_and_show_the_money(start_gateway, shop):
    gateway = start_gateway(shop.config())
    order(gateway)
    order(gateway, {"total": 900})
    metrics = gateway.metrics()

    assert metrics['holdback_calls_total{upstream="shop",outcome="sent"}'] == 1
    assert metrics['holdback_calls_total{upstream="shop",outcome="over_budget"}'] == 1
    assert metrics['holdback_requests_total{upstream="shop",status="402"}'] == 1
    assert metrics['holdback_request_seconds_count{upstream="shop"}'] == 2
    assert metrics["holdback_store_up"] == 1
    assert gateway.budget("agents")["available"] == 37950
    assert stat.S_IMODE(Path(gateway.store).stat().st_mode) == 0o600


def test_a_body_over_the_limit_is_refused_before_it_has_come(start_gateway, shop):
    gateway = start_gateway(shop.config(top='limits = { body = "1KiB", read_timeout = "2s" }\n'))
    head = b"POST /shop/orders HTTP/1.1\r\nHost: localhost\r\n"
    for rest, status in [
        (b"Content-Length: 1025\r\n\r\n", b"413"),
        (b"Transfer-Encoding: chunked\r\n\r\n401\r\n" + b"x" * 1025 + b"\r\n", b"413"),
        (b"Content-Length: 10\r\n\r\n{", b"408"),
    ]:
        with connect(gateway) as agent:
            agent.sendall(head + rest)
            assert agent.recv(12).split()[1] == status
    assert shop.requests == []


def test_a_connection_over_the_limit_is_turned_away(start_gateway, shop):
    gateway = start_gateway(shop.config(top="limits.connections = 2\n"))
    with connect(gateway), connect(gateway), connect(gateway) as third:
        assert third.recv(12) == b"HTTP/1.1 503"

    def is_served():
        with contextlib.suppress(httpx.TransportError):
            return gateway.request("GET", "/healthz").is_success

    until(is_served)


def test_a_shutdown_finishes_the_call_in_flight(start_gateway, shop):
    gateway = start_gateway(shop.config())
    shop.fail("POST /orders", pause := Pause())
    with ThreadPoolExecutor() as pool:
        ordering = pool.submit(order, gateway)
        pause.reached.wait()
        gateway.signal(signal.SIGTERM)
        until(lambda: gateway.logged("stopping"))
        pause.resume.set()

    assert (ordering.result().status_code, gateway.wait()) == (201, 0)
    assert [it["spent"] for it in gateway.holds()] == [12050]


def test_the_next_start_resumes_what_a_shutdown_cut_short(start_gateway, shop):
    gateway = start_gateway(shop.config('timeout = "3s"', top='limits.shutdown_timeout = "1ms"\n'))
    prove_find(gateway)
    shop.fail("POST /orders", pause := Pause())
    with ThreadPoolExecutor() as pool:
        pool.submit(order, gateway)
        pause.reached.wait()
        assert gateway.stop() == 0
        pause.resume.set()

    assert order(gateway.start()).json() == shop.orders[1]
    assert settled(gateway)["spent"] == shop.owed() == 12150


def test_nothing_is_sent_while_the_store_is_down(start_gateway, shop, postgres, postgres_url):
    gateway = start_gateway(shop.config(), store=postgres_url)
    name = postgres_url.rpartition("/")[2]
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    others = f"FROM pg_stat_activity WHERE datname = '{name}'"
    until(lambda: not postgres.execute(f"SELECT pg_terminate_backend(pid) {others}"))

    refused = order(gateway)
    assert (refused.status_code, code(refused), shop.requests) == (503, "unavailable", [])
    assert gateway.request("GET", "/healthz").status_code == 503
    assert gateway.metrics()["holdback_store_up"] == 0
    assert gateway.request("GET", "/shop/orders").status_code == 200

    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert order(gateway).status_code == 201
    assert gateway.request("GET", "/healthz").json() == {"status": "ok"}


def certify(directory, name):
    """A certificate for 127.0.0.1 that signs itself."""
    files = ["-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt"]
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-days", "1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command = ["openssl", "req", "-x509", *key, *subject, *leaf, *files]
    subprocess.run(command, check=True, capture_output=True)
    return directory / f"{name}.crt"


def test_an_upstream_whose_certificate_is_not_trusted_gets_nothing(start_gateway, tmp_path):
    shop, tls = Shop(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ours = certify(tmp_path, "shop")
    tls.load_cert_chain(ours, tmp_path / "shop.key")
    shop.socket = tls.wrap_socket(shop.socket, server_side=True)
    with shop.running():
        config = shop.config('timeout = "1s"').replace("http://", "https://")
        gateway = start_gateway(config)
        assert (code(order(gateway)), shop.requests) == ("not_started", [])
        assert gateway.budget("agents")["available"] == 50000

        gateway.config = config.replace('"1s"', '"1m"')
        gateway.env = {"SSL_CERT_FILE": str(ours)}
        assert order(gateway.restart()).status_code == 201


@pytest.fixture
def pooled_url(postgres, postgres_url):
    """PgBouncer in transaction mode, with fewer server connections than a gateway has."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "this test needs pgbouncer"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server, settings = urlsplit(postgres_url), postgres.directory / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port} user={server.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    # It refuses to run as root.
    user = ["--user", "nobody"] if os.getuid() == 0 else []
    with subprocess.Popen([program, "--quiet", *user, settings]) as pooler:
        until(lambda: is_listening() or pooler.poll() is not None)
        yield postgres_url.replace(f":{server.port}/", f":{port}/")
        pooler.kill()


def test_postgres_is_reached_through_a_pooler(start_gateway, shop, pooled_url):
    libpq = "gssencmode=disable&keepalives_count=3&connect_timeout=60"
    gateway = start_gateway(shop.config(), store=f"{pooled_url}?{libpq}")
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: order(gateway, {"item": n, "total": 60}), range(10)))

    assert settled(gateway)["spent"] == shop.owed() == 48000


def test_postgres_is_reached_over_tls_and_checked(start_gateway, shop, postgres, postgres_url):
    data = postgres.directory / "data"
    with pytest.raises(AssertionError, match="does not support TLS"):
        start_gateway(shop.config(), store=f"{postgres_url}?sslmode=require")
    ours, other = certify(data, "server"), certify(data, "other")
    subprocess.run(["chown", "--reference", data, data / "server.key"], check=True)
    postgres.execute("ALTER SYSTEM SET ssl = on")
    postgres.run("restart")

    checked = f"{postgres_url}?application_name=checked&sslmode=verify-full&sslrootcert="
    with pytest.raises(AssertionError, match="invalid peer certificate"):
        start_gateway(shop.config(), store=f"{checked}{other}")
    for total, url in enumerate([f"{checked}{ours}", f"{postgres_url}?sslmode=require"], 1):
        assert order(start_gateway(shop.config(), store=url), {"total": total}).is_success
    sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'checked'"
    assert postgres.execute(f"SELECT DISTINCT ssl FROM {sessions}") == [{"ssl": True}]
