"""One agent and one shop, both on the official MCP SDK: first direct, then through the gateway.

Run `make demo-gateway`. Each line marked "books" is read from the shop's own database, and a false
one ends the run.
"""

import asyncio
import contextlib
import json
import socket
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcp import Client
from mcp.types import CallToolResult, TextContent

HERE = Path(__file__).parent
PATIENCE_SECONDS = 90
DESK = {"item": "desk", "total": "300.00"}
SOFA = {"item": "sofa", "total": "450.00"}


def say(text: str) -> None:
    print(textwrap.fill(text, 96, initial_indent="  ", subsequent_indent="  "), flush=True)


def show(source: str, text: str) -> None:
    first = f"    {source:8}"
    print(textwrap.fill(text, 96, initial_indent=first, subsequent_indent=" " * 12), flush=True)


def words(result: CallToolResult) -> str:
    return " ".join(it.text for it in result.content if isinstance(it, TextContent))


async def until(holds: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not holds():
            await asyncio.sleep(0.05)


class Shop:
    """What can be seen of the shop from its back office."""

    def __init__(self, directory: Path, url: str) -> None:
        self.directory, self.url = directory, url

    def read(self, query: str) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.directory / "shop.db")) as books:
            return books.execute(query).fetchall()

    def orders(self) -> list[Any]:
        return self.read("SELECT item, status FROM orders")

    def claim(self, text: str, holds: bool) -> None:
        if not holds:
            raise SystemExit(f"The books do not bear this out: {text} They have {self.orders()}.")
        show("books", text)


@contextlib.contextmanager
def open_shop(directory: Path) -> Iterator[Shop]:
    directory.mkdir()
    command = [sys.executable, str(HERE / "shop.py"), str(directory)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Shop(directory, process.stdout.readline().decode().strip())


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def lose_an_answer(shop: Shop, url: str) -> CallToolResult:
    say("The agent orders a desk for 300.00 USD. No answer comes, so it gives up and calls again.")
    jam = shop.directory / "jam"
    jam.touch()
    async with Client(url) as agent:
        call = asyncio.create_task(agent.call_tool("place_order", DESK))
        await until(shop.orders)
        call.cancel()
    async with Client(url) as agent:
        jam.unlink()
        result = await agent.call_tool("place_order", DESK)
    show("agent", f"gets {json.dumps(result.structured_content)}")
    return result


async def direct(shop: Shop) -> None:
    print("Direct")
    await lose_an_answer(shop, shop.url)
    shop.claim("Two desks are on order.", shop.orders() == [("desk", "placed")] * 2)


async def guarded(shop: Shop, url: str) -> None:
    print("\nThrough the gateway, with a budget of 500.00 USD")
    desk = (await lose_an_answer(shop, url)).structured_content
    shop.claim("One desk is on order.", shop.orders() == [("desk", "placed")])

    async with Client(url) as agent:
        say("It orders a sofa for 450.00 USD.")
        show("agent", f"is told: {words(await agent.call_tool('place_order', SOFA))}")
        shop.claim("No sofa was ordered.", shop.orders() == [("desk", "placed")])

        say("It cancels the desk. The gateway does not take the shop's word for that.")
        await agent.call_tool("cancel_order", {"id": desk["id"]})

        def since_the_cancel() -> list[Any]:
            cancel = "SELECT min(id) FROM visits WHERE tool = 'cancel_order'"
            return shop.read(f"SELECT tool, status FROM visits WHERE id >= ({cancel})")

        await until(lambda: len(since_the_cancel()) > 1)
        shop.claim(
            "The desk was cancelled, and then read back as cancelled.",
            since_the_cancel()[:2] == [("cancel_order", "cancelled"), ("get_order", "cancelled")],
        )

        say("That frees the money, so it orders the sofa again.")
        async with asyncio.timeout(PATIENCE_SECONDS):
            while (await agent.call_tool("place_order", SOFA)).is_error:
                await asyncio.sleep(0.1)
        shop.claim(
            "The sofa is on order, and the desk is not.",
            shop.orders() == [("desk", "cancelled"), ("sofa", "placed")],
        )


async def main(binary: str, directory: Path) -> None:
    with open_shop(directory / "direct") as shop:
        await direct(shop)
    with open_shop(directory / "guarded") as shop:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        text = (HERE / "gateway.toml").read_text().replace(":7300", f":{port}")
        config = directory / "gateway.toml"
        config.write_text(text.replace("http://127.0.0.1:9000/mcp", shop.url))
        log = directory / "gateway.log"
        with log.open("w") as output:
            gateway = subprocess.Popen([binary, "run", config], stdout=output, stderr=output)
        try:
            await until(lambda: gateway.poll() is not None or is_listening(port))
            if gateway.returncode is not None:
                raise SystemExit(log.read_text())
            await guarded(shop, f"http://127.0.0.1:{port}/shop")
        finally:
            gateway.terminate()
            gateway.wait()
    print("\nEvery claim held. Neither the agent nor the shop was changed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(sys.argv[1], Path(temporary)))
