"""Other MCP gateways, each in its fastest setting, with no log, limit, telemetry or sign-in."""

import contextlib
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path

import httpx

from bench.gateway.servers import HERE, TRAFFIC, Server, free_port, serving
from bench.measure import ROOT

_BIN = ROOT / ".venv-peers/bin"
_CONTEXTFORGE_OFF = """
    AUTH_REQUIRED MCP_REQUIRE_AUTH CSRF_ENABLED EMAIL_AUTH_ENABLED RATE_LIMITING_ENABLED
    COMPRESSION_ENABLED CORS_ENABLED SECURITY_HEADERS_ENABLED CORRELATION_ID_ENABLED
    STRUCTURED_LOGGING_ENABLED PERFORMANCE_TRACKING_ENABLED TOKEN_USAGE_LOGGING_ENABLED
    DB_METRICS_RECORDING_ENABLED METRICS_AGGREGATION_ENABLED ENABLE_METRICS
    OTEL_ENABLE_OBSERVABILITY OBSERVABILITY_ENABLED PLUGINS_ENABLED LLMCHAT_ENABLED
    MCPGATEWAY_UI_ENABLED MCPGATEWAY_A2A_ENABLED MCPGATEWAY_CATALOG_ENABLED
"""


def mcp_proxy(directory: Path) -> contextlib.AbstractContextManager[Server]:
    """It fronts only a server on stdio, which all of its sessions share."""
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--log-level", "ERROR"]
    command = [_BIN / "mcp-proxy", *options, "--", TRAFFIC, "shop"]
    return serving(command, f"http://127.0.0.1:{port}/mcp", directory)


def supergateway(directory: Path) -> contextlib.AbstractContextManager[Server]:
    """It too fronts only stdio. Unless it is stateful, it starts the server for each request."""
    port = free_port()
    program = HERE / "node_modules/supergateway/dist/index.js"
    command = ["node", "--import", HERE / "loopback.mjs", program, "--port", port]
    command += ["--stdio", shlex.join([str(TRAFFIC), "shop"]), "--logLevel", "none"]
    command += ["--outputTransport", "streamableHttp", "--stateful"]
    return serving(command, f"http://127.0.0.1:{port}/mcp", directory, {"NODE_ENV": "production"})


@contextlib.contextmanager
def contextforge(directory: Path, shop: Server) -> Iterator[Server]:
    """It keeps its connections to the shop only if it has sessions. Its tools are `shop-NAME`."""
    port = free_port()
    command = [_BIN / "uvicorn", "mcpgateway.main:app", "--host", "127.0.0.1", "--port", port]
    command += ["--no-access-log", "--log-level", "error"]
    env = dict.fromkeys(_CONTEXTFORGE_OFF.split(), "false") | {
        "ALLOW_UNAUTHENTICATED_ADMIN": "true",
        "AUTH_ENCRYPTION_SECRET": secrets.token_urlsafe(48),
        "CACHE_TYPE": "memory",
        "JWT_SECRET_KEY": secrets.token_urlsafe(48),
        "SSRF_ALLOW_LOCALHOST": "true",
        "USE_STATEFUL_SESSIONS": "true",
    }
    with serving(command, f"http://127.0.0.1:{port}/mcp", directory, env) as server:
        upstream = {"name": "shop", "url": shop.url, "transport": "STREAMABLEHTTP"}
        url = f"http://127.0.0.1:{port}/gateways"
        httpx.post(url, json=upstream, timeout=60, trust_env=False).raise_for_status()
        yield server
