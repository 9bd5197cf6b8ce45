"""What the story is told with: processes to start and kill, and claims that are checked."""

import asyncio
import os
import secrets
import sys
import textwrap
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 90


class FalseClaim(Exception):
    pass


class Process:
    """One of the scripts beside this one."""

    def __init__(self, script: str) -> None:
        self._script = Path(__file__).with_name(script)
        self._process: asyncio.subprocess.Process | None = None

    async def start(self, *arguments: object, **environment: str) -> str:
        """Gives the first line that it prints."""
        self._process = await asyncio.create_subprocess_exec(
            sys.executable,
            self._script,
            *map(str, arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,  # Ctrl-C is for the storyteller, who then ends this.
        )
        return await self._line()

    async def tell(self, instruction: str) -> str:
        assert self._process and self._process.stdin
        self._process.stdin.write(f"{instruction}\n".encode())
        return await self._line()

    async def kill(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()

    async def _line(self) -> str:
        assert self._process and self._process.stdout
        line = await asyncio.wait_for(self._process.stdout.readline(), PATIENCE_SECONDS)
        if not line:
            raise FalseClaim(f"{self._script.name} ended early")
        return line.decode().strip()


def new_token() -> str:
    return secrets.token_urlsafe()


def heading(text: str) -> None:
    print("", _styled(text, "1"), "=" * len(text), sep="\n", flush=True)


def scene(text: str) -> None:
    print(f"\n  {_styled(text, '1')}", flush=True)


def say(text: str) -> None:
    print(textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 4), flush=True)


def claim(source: str, text: str, holds: object, *, bad: bool = False) -> None:
    """Prints what was read from `source`, if it is what the story says."""
    if not holds:
        raise FalseClaim(f"{source}: {text}")
    lines = textwrap.fill(text, 82).replace("\n", "\n" + " " * 14)
    print(
        f"      {_styled(source.ljust(7), '2')} {_styled(lines, '31' if bad else '32')}", flush=True
    )


async def until(what: str, read: Callable[[], Awaitable[Any] | Any]) -> Any:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                value = read()
                if value := await value if isinstance(value, Awaitable) else value:
                    return value
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise FalseClaim(f"still waiting for {what}") from None


def _is_fancy() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _styled(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if _is_fancy() else text
