"""Fills a store with every kind of case, and serves the console on it until it is interrupted.

python demo.py GATEWAY-BINARY
"""

import asyncio
import contextlib
import logging
import signal
import sys
import tempfile
from pathlib import Path

from agents import call_through_the_gateway
from cases import Buyer, Shop, fill

from holdback import SigningKey


def prepare(binary: Path, directory: Path) -> Shop:
    """Leaves `holds.db` and `oversight.jwk` in the directory."""
    shop, key = Shop(), SigningKey.generate()
    key.save(directory / "oversight.jwk")
    asyncio.run(fill(directory / "holds.db", key, shop))
    call_through_the_gateway(binary, directory)
    return shop


async def serve(binary: Path, directory: Path, shop: Shop) -> None:
    """The buyer's worker runs beside the console, and sends what is approved there."""
    store, key = directory / "holds.db", directory / "oversight.jwk"
    async with Buyer(store, SigningKey.load(key), shop, None).gate.running():
        arguments = ("console", "--store", store, "--key", key, "--listen", "127.0.0.1:0")
        console = await asyncio.create_subprocess_exec(binary, *arguments)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, console.terminate)
        try:
            await console.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                console.terminate()


if __name__ == "__main__":
    # Suppliers fail here on purpose.
    logging.disable()
    print("Making three weeks of purchases ...", flush=True)
    with tempfile.TemporaryDirectory() as name, contextlib.suppress(KeyboardInterrupt):
        gateway = Path(sys.argv[1]).resolve()
        asyncio.run(serve(gateway, Path(name), prepare(gateway, Path(name))))
