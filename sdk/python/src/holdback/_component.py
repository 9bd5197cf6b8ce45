"""Loads the component, and calls its two exports that take and give JSON text."""

import contextlib
import functools
import os
import secrets
import threading
from importlib import resources
from typing import Any

import wasmtime
from wasmtime.component import Component, Func, Linker

from holdback._errors import HoldbackError, InvalidInput, TooLarge, from_failure
from holdback._json import compact, parse

_MEMORY_BYTES = 128 << 20
# Linear memory never shrinks, so an instance that took an input this large is not kept.
_KEEP_BELOW_BYTES = 4 << 20


class Trapped(HoldbackError):
    """The component stopped in mid-call, as when a huge input uses up its memory."""


@functools.cache
def _compiled() -> tuple[Linker, Component]:
    config = wasmtime.Config()
    # With no writable cache directory, as on a read-only image, each process compiles.
    with contextlib.suppress(wasmtime.WasmtimeError):
        config.cache = True
    engine = wasmtime.Engine(config)
    linker = Linker(engine)
    # wasmtime's own generator is copied by a fork, after which every child mints the same ids.
    with linker.root() as root, root.add_instance("wasi:random/random@0.2.0") as random:
        random.add_func("get-random-u64", lambda _store: secrets.randbits(64))
    wasm = resources.files("holdback").joinpath("_generated/holdback.wasm").read_bytes()
    return linker, Component(engine, wasm)


class _Instance:
    def __init__(self) -> None:
        linker, component = _compiled()
        self.store = wasmtime.Store(linker.engine)
        self.store.set_limits(memory_size=_MEMORY_BYTES)
        instance = linker.instantiate(self.store, component)

        def export(interface: str, name: str) -> Func:
            within = component.get_export_index(f"holdback:core/{interface}@0.1.0")
            index = within and component.get_export_index(name, within)
            function = index and instance.get_func(self.store, index)
            if not function:
                raise HoldbackError(f"the packaged component does not export {interface}.{name}")
            return function

        self.exports = {"call": export("json", "call"), "run": export("engine", "run")}
        self.input_limit: int = export("json", "input-limit")(self.store)


# Two threads in one wasmtime store abort the process.
_lock = threading.Lock()
_idle: _Instance | None = None
# A child must not inherit the lock from a thread that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def call(function: str, arguments: dict[str, Any]) -> Any:
    """Calls a WIT function, named as in "gate.open", and raises its failure."""
    response = _exchange("call", compact([function, arguments]))
    if failure := response.get("error"):
        raise from_failure(failure)
    return response["ok"]


def run(request: str) -> dict[str, Any]:
    """Takes one step of the engine. A refusal is the step's `error`."""
    return _exchange("run", request)


def _exchange(export: str, request: str) -> dict[str, Any]:
    global _idle
    try:
        size = len(request.encode())
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode: it has a lone surrogate") from None
    with _lock:
        instance = _idle = _idle or _Instance()
        if size > instance.input_limit:
            raise TooLarge(f"the input is over the limit of {instance.input_limit} bytes")
        # Only an instance that returns is put back.
        _idle = None
        try:
            response = instance.exports[export](instance.store, request)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as trap:
            raise Trapped("the component trapped, and the call changed nothing") from trap
        if size < _KEEP_BELOW_BYTES:
            _idle = instance
    return parse(response)
