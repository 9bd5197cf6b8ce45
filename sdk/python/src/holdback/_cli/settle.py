"""The subcommands that record one fact about one delegation."""

import getpass
from argparse import Namespace
from typing import Any

from holdback._cli import views
from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, print_json, say
from holdback._cli.store import opened
from holdback._errors import InvalidInput
from holdback._json import compact
from holdback._keys import SigningKey


async def revoke(args: Namespace) -> int:
    return await _record(args, "revoke", reason=args.reason)


async def accept(args: Namespace) -> int:
    return await _record(args, "accept", amount=args.amount)


async def present(args: Namespace) -> int:
    return await _record(args, "present", jws=read_text(args.file, "the evidence"))


async def rule(args: Namespace) -> int:
    key = SigningKey.load(args.key)
    ruling = {"verdict": args.verdict, "reason": args.reason, "amount": args.amount}
    by = args.by or _login()
    return await _record(args, "rule", **ruling, by=by, key=compact(key.public_jwk), signer=key)


async def _record(args: Namespace, command: str, **arguments: Any) -> int:
    async with opened(args, "write") as store:
        id = (await store.operator("resolve", name=args.id))["id"]
        before = views.read(await store.buyer("get", id=id))
        view = views.read(await store.buyer(command, id=id, **arguments))
        ways = (await store.buyer("explain", id=id))["ways"]
    if args.json:
        print_json(views.as_json(view))
    else:
        say(f"{view.id} is {views.obligation(view)}, with {views.whereabouts(view)}.")
        if before.reason is not None:
            say("It had already closed, so no money moved.")
        if view.disputed:
            say("It is disputed: later evidence contradicts the settlement.")
        if view.reason is None:
            say("A running worker does whatever is now due. What would close it:")
            for way in ways:
                say(f"  - {way}")
    return FINDING if view.disputed else FINE


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InvalidInput("there is no login name here: say who rules with --by") from None
