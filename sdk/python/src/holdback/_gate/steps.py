"""Runs the steps of a gate's recipes, as the engine asks. The engine judges what they return."""

import asyncio
import base64
import dataclasses
import json
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from holdback._errors import InvalidInput
from holdback._gate.recipe import Recipe
from holdback._handlers import Fee, NotApplied
from holdback._host import Actions, failed, in_thread
from holdback._money import Money, spell
from holdback._telemetry import log_failure

_JSON_TEXTS = ("request", "result")


class Recipes:
    """Those that one gate has declared, by name."""

    def __init__(self) -> None:
        self.config: dict[str, dict[str, Any]] = {}
        self._recipes: dict[str, Recipe] = {}

    def declare(self, recipe: Recipe | None) -> str | None:
        """Connecting again may bring a `Recipe` of the same name, which replaces the first."""
        if recipe is None:
            return None
        if not isinstance(recipe, Recipe):
            raise InvalidInput(f"a recipe is a holdback.Recipe, not {type(recipe).__name__}")
        earlier = self._recipes.get(recipe.name, recipe)
        if earlier is not recipe and "call" in earlier._steps | recipe._steps:
            raise InvalidInput(f"the gate already has a recipe or an effect named {recipe.name!r}")
        self._recipes[recipe.name] = recipe
        self.config[recipe.name] = recipe._declared
        return recipe.name

    async def run_step(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        """Performs the engine's `recipe` action."""
        seconds = actions.seconds_for(call)
        if seconds <= 0:
            return failed("not_started", "its time had passed")
        function, names = self._recipes[call["recipe"]]._steps[call["step"]]
        keywords = {
            name: json.loads(call[name] or "null") if name in _JSON_TEXTS else call[name]
            for name in names
        }
        what = f"{call['step']} of the recipe {call['recipe']} {call['key']}"
        try:
            async with asyncio.timeout(seconds) as limit:
                value = await in_thread(function, json.loads(call["subject"]), **keywords)
        except NotApplied:
            return {"handled": {"not_applied": {}}}
        except Exception as error:
            log_failure(what, error)
            return failed("timed_out" if limit.expired() else "other", error)
        try:
            return {"handled": _handled(call["step"], value)}
        except Exception as error:
            log_failure(f"reading the result of {what}", error)
            return {"handled": {"returned": {"value": None}}}


def _handled(step: str, value: Any) -> dict[str, Any]:
    if step in ("price", "fee") and isinstance(value, Fee | Money | tuple):
        value = spell(value.amount if isinstance(value, Fee) else value)
    if isinstance(value, Fee):
        return {"fee": {"amount": spell(value.amount)}}
    return {"returned": {"value": json.dumps(value, default=_plain, allow_nan=False)}}


def _plain(value: Any) -> object:
    """Vendors' clients return objects of their own, with dates and decimals in them."""
    match value:
        case Mapping():
            return dict(value)
        case date() | time():
            return value.isoformat()
        case Decimal() | UUID() | Money():
            return str(value)
        case Enum():
            return value.value
        case bytes():
            return base64.b64encode(value).decode()
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(kind, "to_dict"):
        return value.to_dict()
    if hasattr(kind, "ListFields"):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    raise InvalidInput(f"a {kind.__name__} cannot be written as JSON")
