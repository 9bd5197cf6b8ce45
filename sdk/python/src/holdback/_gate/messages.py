"""Between a protocol's own types and the JSON text that the engine takes and gives."""

import importlib
import json
from collections.abc import Mapping
from typing import Any

from holdback._json import compact


def write(protocol: str, message: Any) -> str:
    if not protocol.startswith("a2a"):
        return compact(dict(message) if isinstance(message, Mapping) else message)
    # Even for text, so that a missing extra shows before work whose result needs it is ordered.
    return compact(_module("a2a").write_message(message))


def read(protocol: str, result: str | None) -> Any:
    fields = json.loads(result or "null")
    if fields is None or protocol in ("function", "step-functions"):
        return fields
    # A revision follows the name, as in "a2a-0.3".
    return _module(protocol.partition("-")[0]).read_result(fields)


def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"holdback._gate.{name}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"speaking {name} needs holdback[{name}]") from error
