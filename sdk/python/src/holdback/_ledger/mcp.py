"""The ledger on a fastmcp server."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import mcp_types
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_access_token, get_context
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
from fastmcp_tasks.context import get_task_context
from fastmcp_tasks.handlers import tasks_cancel
from fastmcp_tasks.models import CreateTaskResult
from mcp import MCPError

from holdback._errors import HoldbackError
from holdback._host import in_thread
from holdback._json import compact
from holdback._ledger import mcp_status
from holdback._ledger.ledger import Ledger, Unavailable
from holdback._ledger.work import Work

_META_KEY = "holdback/compensation"
_COMPENSATION = "holdback_compensate"

# The engine's `work` for the call that is being served.
_inbound: ContextVar[Mapping[str, Any]] = ContextVar("holdback_mcp_inbound")
_in_scope: ContextVar[bool] = ContextVar("holdback_mcp_in_scope", default=False)


class Guard:
    """Puts a ledger behind a server's tools, and adds the compensation tool.

    The ledger's `delegator_of` is given fastmcp's `Context`. By default the delegator is the
    access token's subject, or else its client.
    """

    def __init__(self, server: FastMCP, ledger: Ledger) -> None:
        self._server = server
        self._ledger = ledger
        self._middleware = _LedgerMiddleware(server, ledger)
        server.add_middleware(self._middleware)
        mcp_status.install(server)

        @server.tool(name=_COMPENSATION)
        async def compensate() -> ToolResult:
            """Undoes the work that this call's _meta names, and signs a receipt. Not for models."""
            inbound = await self._middleware.receive_call(get_context(), "compensation")
            return ToolResult(content=[], meta={_META_KEY: json.loads(inbound["answer"]["answer"])})

    def tool(self, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Like `server.tool(...)`, for a tool that may call effects."""

        def declare(body: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(body)
            async def guarded(*arguments: Any, **keywords: Any) -> Any:
                return await self._run(functools.partial(body, *arguments, **keywords))

            self._middleware.guarded.add(options.get("name") or body.__name__)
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
            # A task gets its id, and may start, a moment before it can be admitted under that id.
            reply = await self._ledger._run("work_of", task_id=task.task_id, awaited=True)
            return Work(self._ledger._host, reply["found"])
        work = await self._ledger._admit(_inbound.get(), _inbound.get()["call_id"])
        if work.decision == "repeat":
            raise ToolError("this work is already running as a task")
        return work


async def _run_as(work: Work, body: Callable[[], Any]) -> Any:
    try:
        async with work.scope():
            result = await in_thread(body)
            publication = await work._run("publish", state=_state_of(result))
    except Exception:
        await work.cancel()
        raise
    if publication["cancel"]:
        await work.cancel()
    return result


def _state_of(result: object) -> str:
    if isinstance(result, mcp_types.InputRequiredResult | InputRequiredToolResult):
        return "input_required"
    is_error = isinstance(result, ToolResult | mcp_types.CallToolResult) and result.is_error
    return "failed" if is_error else "completed"


class _LedgerMiddleware(Middleware):
    def __init__(self, server: FastMCP, ledger: Ledger) -> None:
        self.guarded: set[str] = set()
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
        # The compensation tool asks for itself, once all other middleware has let the call by.
        if _in_scope.get() or context.message.name == _COMPENSATION:
            return await call_next(context)
        tool = "guarded" if context.message.name in self.guarded else "unguarded"
        inbound = (await self.receive_call(context.fastmcp_context, tool)).get("work")
        if inbound is None:
            return await call_next(context)
        token = _inbound.set(inbound)
        try:
            result = await call_next(context)
            is_task = isinstance(result, CreateTaskResult)
            return await self._admit(result, inbound) if is_task else result
        except HoldbackError as error:
            raise ToolError(str(error)) from None
        finally:
            _inbound.reset(token)

    async def on_request(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> Any:
        work = None
        if context.method in ("tasks/cancel", "tasks/update"):
            work = await self._own_work(context)
        if context.method != "tools/call":
            await mcp_status.let_through()
        result = await call_next(context)
        # Only now, because the server may know more than the ledger of whose task it is.
        if work and context.method == "tasks/cancel":
            await work.cancel()
        return result

    async def receive_call(self, context: Context | None, tool: str) -> dict[str, Any]:
        request = context and context.request_context
        envelope = ((request and request.meta) or {}).get(_META_KEY)
        call = {"envelope": None if envelope is None else compact(envelope), "tool": tool}
        try:
            caller = None if tool == "unguarded" else await self._caller(context)
            inbound = await self._ledger._receive(caller, {"tool_call": call})
        except (HoldbackError, Unavailable) as error:
            raise ToolError(str(error)) from None
        if refuse := inbound.get("refuse"):
            if refuse["kind"] == "forbidden":
                mcp_status.forbid(refuse["message"])
            raise ToolError(refuse["message"])
        await mcp_status.let_through()
        return inbound

    async def _own_work(self, context: MiddlewareContext[Any]) -> Work | None:
        """None for the task of a tool that is not guarded. Another delegator's is refused."""
        task_id = context.message.get("taskId")
        if not isinstance(task_id, str) or (work := await self._ledger.work_of(task_id)) is None:
            return None
        caller = await self._caller(context.fastmcp_context)
        inbound = await self._ledger._receive(caller, {"update": {"task_id": task_id}})
        if refuse := inbound.get("refuse"):
            if refuse["kind"] == "forbidden":
                mcp_status.forbid(refuse["message"])
            raise MCPError(mcp_types.INVALID_PARAMS, refuse["message"])
        return work

    async def _admit(self, task: CreateTaskResult, inbound: Mapping[str, Any]) -> CreateTaskResult:
        work = None
        try:
            work = await self._ledger._admit(inbound, task.task_id)
        finally:
            if work is None or work.decision != "start":
                await tasks_cancel(self._server, task.task_id)
        if work.decision == "repeat":
            return task.model_copy(update={"task_id": work.task_id})
        return task

    async def _caller(self, context: Context | None) -> str | None:
        token = get_access_token()
        user = None if token is None else token.claims.get("sub") or token.client_id
        return await self._ledger._caller(context, user)
