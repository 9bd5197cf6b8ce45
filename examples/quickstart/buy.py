"""Orders from a shop that knows nothing of Holdback, loses an answer, and takes that order back.

    python buy.py SHOP_URL

The holds are kept in holds.db. The key in oversight.jwk signs a ruling, should one ever be needed.
"""

import asyncio
import logging
import sys
from pathlib import Path
from typing import Any

import httpx

import holdback


async def main(url: str) -> None:
    if not Path("oversight.jwk").exists():
        holdback.SigningKey.generate().save("oversight.jwk")
    oversight = holdback.SigningKey.load("oversight.jwk")

    async def shop(method: str, path: str, **options: Any) -> Any:
        async with httpx.AsyncClient(base_url=url) as http:
            try:
                response = await http.request(method, path, **options)
            except httpx.ConnectError as error:
                raise holdback.NotApplied from error  # Nothing was sent.
        return response.raise_for_status().json()

    gate = holdback.Gate("holds.db", delegator="https://buyer.example", oversight=oversight)
    await gate.set_budget("q4", "50000.00 USD")

    @gate.effect("order", supplier=url, lease=60)  # The hold is saved before each call.
    async def order(item: str, *, key: str) -> Any:
        return await shop("POST", "/orders", json={"item": item, "reference": key})

    @order.find
    async def look_up(item: str, *, key: str) -> Any:
        return await shop("GET", "/orders", params={"reference": key})

    @order.undo
    async def void(found: dict[str, str]) -> None:
        await shop("DELETE", f"/orders/{found['id']}")

    @order.verify
    async def is_void(found: dict[str, str]) -> Any:
        return (await shop("GET", f"/orders/{found['id']}"))["status"] == "void"

    async with gate.running():  # Resumes whatever a crash left open.
        desks = await order("10 desks", hold="900.00 USD", budget="q4")
        print(f"desks: {desks.view.reason}")

        # The shop takes this order, and its answer is lost.
        chairs = await order("40 chairs", hold="1250.00 USD", budget="q4", settle="manual")
        print(f"chairs: {chairs.view.task}, {chairs.held} is held")

        await chairs.revoke()  # The hold stays until the order is found, voided and read back.
        view = await chairs.settled(timeout=30)
        print(f"chairs: {view.reason}, {chairs.held} is held")
        print(f"available: {(await gate.budget('q4')).available}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    logging.basicConfig(level=logging.ERROR)  # At WARNING, it logs where the answer was lost.
    try:
        asyncio.run(main(sys.argv[1].rstrip("/")))
    except holdback.HoldbackError as error:
        sys.exit(str(error))
