"""The ledger on a fastmcp server."""

import asyncio
import functools
import uuid
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import mcp_types
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
from fastmcp_tasks.context import get_task_context
from fastmcp_tasks.handlers import tasks_cancel
from fastmcp_tasks.models import CreateTaskResult

from holdback._errors import Fenced, HoldbackError
from holdback._host import in_thread
from holdback._ledger.ledger import Envelope, Ledger
from holdback._ledger.work import Work

_META_KEY = "holdback/compensation"
_COMPENSATION = "holdback_compensate"
# A task gets its id, and may start, a moment before the ledger can admit it under that id.
_ADMISSION_SECONDS = 30
_ADMISSION_POLL_SECONDS = 0.02


class _Caller(NamedTuple):
    delegator: str
    envelope: Envelope | None


_caller: ContextVar[_Caller] = ContextVar("holdback_mcp_caller")
_in_scope: ContextVar[bool] = ContextVar("holdback_mcp_in_scope", default=False)


class Guard:
    """Puts a ledger behind a server's tools, and adds the compensation tool.

    The ledger's `delegator_of` is given fastmcp's `Context`. By default the delegator is the
    access token's subject, or else its client.
    """

    def __init__(self, server: FastMCP, ledger: Ledger) -> None:
        self._server = server
        self._ledger = ledger
        self._door = _Door(server, ledger)
        server.add_middleware(self._door)

        @server.tool(name=_COMPENSATION)
        async def compensate() -> ToolResult:
            """Undoes the work that this call's _meta names, and signs a receipt. Not for models."""
            delegator, envelope = _caller.get()
            if envelope is None:
                raise ToolError(f"the call has no {_META_KEY} in its _meta")
            answer = await ledger.compensate(envelope, delegator=delegator)
            return ToolResult(content=[], meta={_META_KEY: answer})

    def tool(self, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Like `server.tool(...)`, for a tool that may call effects."""

        def declare(body: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(body)
            async def guarded(*arguments: Any, **keywords: Any) -> Any:
                return await self._run(functools.partial(body, *arguments, **keywords))

            self._door.guarded.add(options.get("name") or body.__name__)
            self._server.tool(**options)(guarded)
            return body

        return declare

    async def _run(self, body: Callable[[], Any]) -> Any:
        if _in_scope.get():
            return await in_thread(body)
        token = _in_scope.set(True)
        try:
            return await _run_as(await self._work(), body)
        except HoldbackError as error:
            raise ToolError(str(error)) from None
        finally:
            _in_scope.reset(token)

    async def _work(self) -> Work:
        if task := get_task_context():
            async with asyncio.timeout(_ADMISSION_SECONDS):
                while (work := await self._ledger.work_of(task.task_id)) is None:
                    await asyncio.sleep(_ADMISSION_POLL_SECONDS)
                return work
        delegator, envelope = _caller.get()
        # A receipt must name no task for a call that made none.
        name = None if envelope else f"call-{uuid.uuid4()}"
        work = await self._ledger.admit(envelope, delegator=delegator, task_id=name)
        if work.decision == "repeat":
            raise ToolError("this work is already running as a task")
        return work


async def _run_as(work: Work, body: Callable[[], Any]) -> Any:
    failed = False
    try:
        async with work.scope():
            result = await in_thread(body)
            failed = isinstance(result, ToolResult | mcp_types.CallToolResult) and result.is_error
            asks = isinstance(result, mcp_types.InputRequiredResult | InputRequiredToolResult)
            if not (failed or asks):
                await work.complete()
            return result
    except Exception as error:
        failed = not isinstance(error, Fenced)
        raise
    finally:
        # A caller with no gate would never ask for the undo. Only a gate's work can lack a task.
        if failed and work.task_id:
            await work.cancel()


class _Door(Middleware):
    def __init__(self, server: FastMCP, ledger: Ledger) -> None:
        self.guarded = {_COMPENSATION}
        self._server = server
        self._ledger = ledger

    async def on_list_tools(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Sequence[Tool]]
    ) -> Sequence[Tool]:
        shown = {"meta": {_META_KEY: (await self._ledger.extension())["params"]}}
        tools = await call_next(context)
        return [t.model_copy(update=shown) if t.name == _COMPENSATION else t for t in tools]

    async def on_call_tool(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> Any:
        if _in_scope.get():
            return await call_next(context)
        envelope = _envelope(context.fastmcp_context)
        if context.message.name not in self.guarded:
            if envelope is not None:
                # Whatever it did, the receipt would say that nothing had happened.
                raise ToolError("this tool keeps no ledger, so it cannot take delegated work")
            return await call_next(context)
        try:
            claimed = envelope and envelope.get("delegator")
            caller = _Caller(await self._delegator(context, claimed), envelope)
            token = _caller.set(caller)
            try:
                result = await call_next(context)
            finally:
                _caller.reset(token)
            is_task = isinstance(result, CreateTaskResult)
            return await self._admit(result, caller) if is_task else result
        except HoldbackError as error:
            raise ToolError(str(error)) from None

    async def on_request(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> Any:
        result = await call_next(context)
        # The server has taken the cancel, so the task is this caller's.
        if context.method == "tasks/cancel" and (
            work := await self._ledger.work_of(context.message["taskId"])
        ):
            await work.cancel()
        return result

    async def _admit(self, task: CreateTaskResult, caller: _Caller) -> CreateTaskResult:
        work = None
        try:
            work = await self._ledger.admit(
                caller.envelope, delegator=caller.delegator, task_id=task.task_id
            )
        finally:
            if work is None or work.decision != "start":
                await tasks_cancel(self._server, task.task_id)
        if work.decision == "repeat":
            return task.model_copy(update={"task_id": work.task_id})
        return task

    async def _delegator(self, context: MiddlewareContext[Any], claimed: object) -> str:
        token = get_access_token()
        user = None if token is None else token.claims.get("sub") or token.client_id
        return await self._ledger.speaks_for(context.fastmcp_context, user=user, claimed=claimed)


def _envelope(context: Context | None) -> Envelope | None:
    request = context and context.request_context
    value = ((request and request.meta) or {}).get(_META_KEY)
    if value is not None and not isinstance(value, dict):
        raise ToolError(f"{_META_KEY} must be an object")
    return value
