"""The buyer's process. It takes one instruction a line, and ends when its standard input does."""

import asyncio
import os
import sys
from pathlib import Path

import holdback

HOLD = "1250.00 USD"


async def main(directory: Path, url: str) -> None:
    token = {"access_token": os.environ["DEMO_TOKEN"], "scope": "a2a.tasks:read a2a.tasks:write"}
    gate = holdback.Gate(
        directory / "holds.db", delegator="https://buyer.example", credentials=lambda peer: token
    )
    # Kept from the first run, so that a restart does not depend on the supplier being up.
    card = (directory / "card.json").read_text()
    terms: holdback.Terms = {"skill": "procure", "key": "req-812", "budget": "furniture"}

    async with gate.running():  # Resumes whatever a crash left open.
        acme = await gate.connect(url, card=card, token=token)
        print("ready", flush=True)
        while instruction := (await asyncio.to_thread(sys.stdin.readline)).strip():
            order = await gate.find("req-812")
            try:
                match instruction:
                    case "order":
                        await acme.delegate("40 chairs", hold=HOLD, **terms)
                    case "revoke" if order:
                        await order.revoke("too slow")
                    case "reorder":
                        again = terms | {"supersedes": order}
                        await acme.delegate("40 chairs, today", hold=HOLD, **again)
                print("done", flush=True)
            except holdback.HoldbackError as refusal:
                print(type(refusal).__name__, flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
