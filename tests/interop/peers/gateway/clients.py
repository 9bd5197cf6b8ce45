"""The requests that a stock client makes. They know nothing of Holdback."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

import httpx

HTTP = httpx.Client(trust_env=False, timeout=None, limits=httpx.Limits(max_keepalive_connections=0))
STOPPED = ("completed", "failed", "canceled", "rejected", "required")


def call(url: str, headers: dict[str, str], method: str, **params: Any) -> httpx.Response:
    body = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
    return HTTP.post(url, json=body, headers=headers)


def messages(response: httpx.Response) -> list[Any]:
    if "text/event-stream" not in response.headers.get("content-type", ""):
        return [response.json()]
    lines = response.text.splitlines()
    return [json.loads(it.removeprefix("data:")) for it in lines if it.startswith("data:")]


def members(value: Any, name: str) -> Iterator[Any]:
    """Each member of that name, at any depth."""
    if isinstance(value, dict):
        yield from [value[name]] if name in value else []
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from members(item, name)


class A2a:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        card = HTTP.get(f"{url}/.well-known/agent-card.json").raise_for_status().json()
        self._is_legacy = "supportedInterfaces" not in card
        self._streams = card["capabilities"].get("streaming", False)
        self._headers = headers | ({} if self._is_legacy else {"A2A-Version": "1.0"})

    def send(self, url: str, message: dict[str, Any]) -> list[Any]:
        if self._is_legacy:
            parts = [{"kind": next(iter(part)), **part} for part in message["parts"]]
            message = message | {"kind": "message", "role": "user", "parts": parts}
            method = "message/stream" if self._streams else "message/send"
            at_once = {"blocking": False}
        else:
            message = message | {"role": "ROLE_USER"}
            method = "SendStreamingMessage" if self._streams else "SendMessage"
            at_once = {"returnImmediately": True}
        return messages(call(url, self._headers, method, message=message, configuration=at_once))

    def cancel(self, url: str, task: str) -> None:
        call(url, self._headers, "tasks/cancel" if self._is_legacy else "CancelTask", id=task)

    def finish(self, url: str, task: str | None, heard: list[Any]) -> list[Any]:
        """What was heard of a task, once that shows it to have stopped."""
        while task and not any(it.lower().endswith(STOPPED) for it in members(heard, "state")):
            method = "SubscribeToTask" if self._streams else "GetTask"
            heard = messages(call(url, self._headers, method, id=task))
            time.sleep(0.05)
        return heard


def call_tool(url: str, name: str, arguments: Any, session: dict[str, str]) -> list[Any]:
    """A client whose session is rejected makes another, and calls again."""
    response = call(url, session, "tools/call", name=name, arguments=arguments)
    if response.status_code in (400, 404):
        response = call(url, shake_hands(url), "tools/call", name=name, arguments=arguments)
    return messages(response)


def shake_hands(url: str) -> dict[str, str]:
    headers = {"Accept": "application/json, text/event-stream"}
    about = {"capabilities": {}, "clientInfo": {"name": "stock", "version": "1"}}
    greeting = call(url, headers, "initialize", protocolVersion="2025-11-25", **about)
    headers["Mcp-Session-Id"] = greeting.raise_for_status().headers["Mcp-Session-Id"]
    headers["MCP-Protocol-Version"] = "2025-11-25"
    HTTP.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)
    return headers
