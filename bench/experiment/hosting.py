"""Servers in processes of their own. Each prints one line of JSON, and runs until stdin closes."""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

ROOT = Path(__file__).resolve().parents[2]
_EXIT_SECONDS = 60


def now() -> int:
    return time.time_ns() // 1_000_000


@contextlib.asynccontextmanager
async def process(log: Path, *command: object) -> AsyncIterator[str]:
    """Gives the first line that the command prints. Leaving waits for it to finish its work."""
    with log.open("w") as errors:
        child = await asyncio.create_subprocess_exec(
            *map(str, command),
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    assert child.stdin and child.stdout
    try:
        if not (line := await child.stdout.readline()):
            raise RuntimeError(f"a server did not start:\n{log.read_text()}")
        yield line.decode().strip()
    finally:
        child.stdin.close()
        try:
            await asyncio.wait_for(child.wait(), _EXIT_SECONDS)
        except TimeoutError:
            child.kill()
            raise RuntimeError(f"a server did not drain: see {log}") from None


async def announce_and_wait(ready: Any) -> None:
    print(json.dumps(ready), flush=True)
    await asyncio.to_thread(sys.stdin.read)


def listen() -> tuple[socket.socket, str]:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    # A connection that the server drops just as it is reused would spoil a trial.
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_keep_alive=600, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
