"""Loaded once by the process that every party is forked from, so that a start costs no imports."""

import gc

import aiosqlite  # noqa: F401
import anyio._backends._asyncio  # noqa: F401
import httpcore  # noqa: F401
import parties  # noqa: F401
import pytest  # noqa: F401
import sqlalchemy.dialects.sqlite.aiosqlite  # noqa: F401
import uvicorn.protocols.http.auto  # noqa: F401

import holdback._cli.verify
import holdback._gate.a2a
import holdback._ledger.a2a_executor
import holdback._ledger.a2a_plugin
import holdback.core

holdback.core.ledger.mint_id()  # Compiles the component.
gc.freeze()
