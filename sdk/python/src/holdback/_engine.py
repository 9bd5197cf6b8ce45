"""Runs the component, through its JSON export: wasmtime's typed bindings are six times slower."""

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
from holdback._string_call import StringCall

_INTERFACE = "holdback:core/json@0.1.0"
_MEMORY_BYTES = 128 << 20
# Linear memory never shrinks, so an instance that took an input this large is not kept.
_KEEP_BELOW_BYTES = 4 << 20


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
        self._store = wasmtime.Store(linker.engine)
        self._store.set_limits(memory_size=_MEMORY_BYTES)
        instance = linker.instantiate(self._store, component)
        interface = component.get_export_index(_INTERFACE)

        def export(name: str) -> Func:
            index = component.get_export_index(name, interface)
            function = index and instance.get_func(self._store, index)
            if not function:
                raise HoldbackError(f"the packaged component does not export {name}")
            return function

        self.call = StringCall(self._store, export("call"))
        self.input_limit: int = export("input-limit")(self._store)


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
    response = parse(_exchange(function, compact([function, arguments])))
    if failure := response.get("error"):
        raise from_failure(failure["code"], failure["message"], parse(failure["detail"]))
    return response["ok"]


def _exchange(function: str, text: str) -> str:
    global _idle
    try:
        request = text.encode()
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode: it has a lone surrogate") from None
    with _lock:
        instance = _idle = _idle or _Instance()
        if len(request) > instance.input_limit:
            raise TooLarge(f"the input is over the limit of {instance.input_limit} bytes")
        # Only an instance that returns is put back.
        _idle = None
        try:
            response = instance.call(request)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as trap:
            raise HoldbackError(f"the component trapped in {function}; nothing changed") from trap
        if len(request) < _KEEP_BELOW_BYTES:
            _idle = instance
    return response
