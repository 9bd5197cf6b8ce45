"""Calls a component's `func(string) -> string` through wasmtime's C API.

`wasmtime.component.Func` reads the function's type anew on every call, which takes twice as long
as a scope decision does. Its private names are why the package pins wasmtime's major version.
"""

import ctypes
import functools

import wasmtime
from wasmtime import _ffi as ffi
from wasmtime.component import Func
from wasmtime.component._enter import enter_wasm


class _Lent(ctypes.Structure):
    """A `wasm_byte_vec_t` that points into a Python `bytes`."""

    _fields_ = (("size", ctypes.c_size_t), ("data", ctypes.c_char_p))


class StringCall:
    """Not for two threads at once, nor for use after a trap."""

    def __init__(self, store: wasmtime.Store, function: Func) -> None:
        argument, result = ffi.wasmtime_component_val_t(), ffi.wasmtime_component_val_t()
        argument.kind = ffi.WASMTIME_COMPONENT_STRING
        # The context is only a pointer into the store, which has to outlive it.
        self._store = store
        self._request = _Lent.from_buffer(argument.of.string)
        self._response = result.of.string
        self._call = functools.partial(
            ffi.wasmtime_component_func_call,
            ctypes.byref(function._func),
            store._context(),
            ctypes.byref(argument),
            1,
            ctypes.byref(result),
            1,
        )

    def __call__(self, request: bytes) -> str:
        self._request.size, self._request.data = len(request), request
        enter_wasm(self._call)
        try:
            return ctypes.string_at(self._response.data, self._response.size).decode()
        finally:
            ffi.wasm_byte_vec_delete(self._response)
