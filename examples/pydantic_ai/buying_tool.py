"""A Pydantic AI tool that orders from a plain HTTP API. Stopping the run takes the order back."""

from typing import Any

import httpx
from pydantic_ai import Agent, RunContext
from pydantic_ai.models import Model

import holdback


def guarded_order(gate: holdback.Gate, shop: httpx.AsyncClient) -> holdback.GuardedFunction:
    @gate.effect("order", supplier="https://shop.example", lease=120)
    async def place(order: dict[str, Any], *, key: str) -> Any:
        response = await shop.post("/orders", json=order | {"reference": key})
        if response.status_code == 409:  # Out of stock.
            raise holdback.NotApplied
        return response.raise_for_status().json()

    @place.find
    async def orders(order: dict[str, Any], *, key: str) -> Any:
        return (await shop.get("/orders", params={"reference": key})).raise_for_status().json()

    @place.undo
    async def cancel(found: dict[str, Any]) -> None:
        (await shop.post(f"/orders/{found['id']}/cancel")).raise_for_status()

    @place.verify
    async def is_cancelled(found: dict[str, Any]) -> bool:
        order = (await shop.get(f"/orders/{found['id']}")).raise_for_status().json()
        return bool(order["status"] == "cancelled")

    return place


def buying_agent(
    model: Model | str, place: holdback.GuardedFunction, patience: float = 300
) -> Agent:
    agent = Agent(model)

    @agent.tool
    async def buy(context: RunContext, item: str) -> dict[str, Any]:
        """Orders an item, and says whether it was ordered."""
        key = f"{context.run_id}/{context.tool_call_id}"
        try:
            order = await place(
                {"item": item}, hold="1250.00 USD", budget="agent", key=key, revoke_on_stop=True
            )
            view = await order.settled(timeout=patience)
        except holdback.BudgetExceeded as refusal:
            return {"ordered": "no", "why": str(refusal)}
        except holdback.CompensationUnconfirmedError:
            return {"ordered": "unknown", "advice": "It is being looked for. Do not order again."}
        if view.reason != "completed":
            return {"ordered": "no", "why": view.reason}
        return {"ordered": "yes", "order": await order.result()}

    return agent
