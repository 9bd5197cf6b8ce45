"""All that the buyer writes to close holds with the stock supplier."""

from typing import Any

import httpx

import holdback


def recipe_for(api: httpx.AsyncClient) -> holdback.Recipe:
    # The key goes where this supplier expects a customer's reference: in the message's metadata.
    recipe = holdback.Recipe("lighting", key="reference")

    async def call(method: str, path: str, **query: str) -> Any:
        return (await api.request(method, path, params=query)).raise_for_status().json()

    @recipe.find
    async def orders(request: object, *, key: str) -> Any:
        return await call("GET", "/orders", reference=key)

    @recipe.undo
    async def void(order: dict[str, str]) -> None:
        await call("POST", f"/orders/{order['id']}/void")

    @recipe.verify
    async def is_void(order: dict[str, str]) -> Any:
        return (await call("GET", f"/orders/{order['id']}"))["status"] == "void"

    # After a lost answer the task may never be seen, and could order at any time. No lease will do.
    @recipe.fence
    async def bar(request: object, *, key: str) -> None:
        await call("PUT", f"/barred/{key}")

    return recipe
