"""Orders chairs from an A2A agent, takes the order back, and waits for proof that it is undone.

    python buyer.py SUPPLIER_URL

The holds are kept in holds.db. Set SUPPLIER_TOKEN if the agent wants an access token.
"""

import asyncio
import os
import sys

import holdback


async def main(url: str) -> None:
    gate = holdback.Gate("holds.db", delegator="https://buyer.example")
    await gate.set_budget("q4", "50000.00 USD")
    acme = await gate.connect(url, token=os.environ.get("SUPPLIER_TOKEN"))

    async with gate.running():  # Resumes whatever a crash left open.
        order = await acme.delegate("40 chairs", hold="1250.00 USD", budget="q4")
        print(f"sent: {order.held} is held")
        try:
            await order.revoke("ordered by mistake")  # The hold stays.
            view = await order.settled(timeout=30)
            print(f"{view.reason}: {order.held} is held")
        except (holdback.CompensationUnconfirmedError, holdback.NotAllowed) as refusal:
            print(refusal)  # There is no receipt yet, or the work was already done and paid for.
        print(f"available: {(await gate.budget('q4')).available}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        asyncio.run(main(sys.argv[1]))
    except (ConnectionError, holdback.HoldbackError) as error:
        sys.exit(str(error))
