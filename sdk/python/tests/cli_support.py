"""Runs the command in this process, and builds stores for it to work on."""

import asyncio
import contextlib
import io
import json
from pathlib import Path
from typing import NamedTuple

from holdback._cli import main

ROOT = Path(__file__).resolve().parents[3]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
    return Ran(code, out.getvalue(), err.getvalue())


async def arun(*args):
    """From a test whose loop is running: the command starts its own."""
    return await asyncio.to_thread(run, *args)
