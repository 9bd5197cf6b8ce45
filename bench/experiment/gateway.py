"""The `gateway` arm: `holdback-gateway`, between the `plain` arm's clients and servers."""

import asyncio
import contextlib
import os
import re
import subprocess
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from string import Template

from bench.experiment.books import DELEGATOR
from bench.experiment.buyer import POLL_SECONDS, PRICE
from bench.experiment.hosting import ROOT

_A2A = {"protocol": "a2a", "matches": "", "event": "args.text"}
_MCP = {"protocol": "mcp", "matches": 'tool = "order"', "event": "args.event"}
_LISTENING = re.compile(r'"listening".*"url":"([^"]+)"')


def configuration(store: Path, tool_url: str, upstreams: Mapping[str, str], lease: int) -> str:
    """Each adapter's server is served under the adapter's name."""
    top = (
        f'store = "{store}"\ndelegator = "{DELEGATOR}"\nlisten = "127.0.0.1:0"\n'
        f'[upstreams.orders]\nhttp = "{tool_url}"\n'
    )
    recipe = Template(Path(__file__).with_name("recipe.toml").read_text())
    return top + "".join(
        recipe.substitute(
            _A2A if adapter == "a2a" else _MCP, adapter=adapter, url=url, price=PRICE, lease=lease
        )
        for adapter, url in upstreams.items()
    )


@contextlib.asynccontextmanager
async def running(config: str, directory: Path, log: Path) -> AsyncIterator[str]:
    """Gives its address."""
    binary = os.environ.get("HOLDBACK_GATEWAY", ROOT / "target/debug/holdback-gateway")
    path = directory / "gateway.toml"
    path.write_text(config)
    with log.open("w") as errors:
        child = await asyncio.create_subprocess_exec(
            binary, "run", path, stdin=subprocess.DEVNULL, stderr=errors
        )
    try:
        while not (listening := _LISTENING.search(log.read_text())):
            if child.returncode is not None:
                raise RuntimeError(f"the gateway did not start:\n{log.read_text()}")
            await asyncio.sleep(POLL_SECONDS)
        yield listening[1]
    finally:
        if child.returncode is None:
            child.terminate()
        await child.wait()
