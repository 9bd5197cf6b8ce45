"""The subcommands that record one fact about one delegation."""

from argparse import Namespace
from typing import Any

from holdback._cli import signing, views
from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, print_json, say
from holdback._cli.store import opened


async def revoke(args: Namespace) -> int:
    return await _record(args, "revoke", reason=args.reason, by=signing.who(args))


async def accept(args: Namespace) -> int:
    price = {"amount": args.amount, "over": args.over}
    return await _record(args, "accept", **price, reference=args.reference)


async def raise_hold(args: Namespace) -> int:
    hold = " ".join(args.amount)
    return await _record(args, "raise", hold=hold, by=signing.who(args), reason=args.reason)


async def take_back(args: Namespace) -> int:
    asked = {"reason": args.reason, "by": signing.who(args)}
    return await _record(args, "take_back", **asked, fee_cap=args.fee_cap)


async def acknowledge(args: Namespace) -> int:
    return await _record(args, "acknowledge", by=signing.accountable(args), reason=args.reason)


async def present(args: Namespace) -> int:
    return await _record(args, "present", jws=read_text(args.file, "the evidence"))


async def rule(args: Namespace) -> int:
    return await _sign(args, "rule", verdict=args.verdict, amount=args.amount)


async def correct(args: Namespace) -> int:
    return await _sign(args, "correct", total=" ".join(args.amount), last_entry=args.last_entry)


async def approve(args: Namespace) -> int:
    return await _sign(args, "approve", amount=args.amount)


async def deny(args: Namespace) -> int:
    return await _sign(args, "deny", amount=args.amount)


async def _sign(args: Namespace, command: str, **arguments: Any) -> int:
    return await _record(args, command, **arguments, reason=args.reason, **signing.signed(args))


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
        for name, note in views.money_notes(view):
            say(f"  {name}: {note}")
        is_same = (views.total(view), views.returning(view)) == (
            views.total(before),
            views.returning(before),
        )
        if before.reason is not None and is_same:
            say("It had already closed, so no money moved.")
        if view.disputed:
            say("It is disputed: later evidence contradicts the settlement.")
        if views.is_open(view):
            say("A running worker does whatever is now due. What would close it:")
            for way in ways:
                say(f"  - {way}")
    return FINDING if view.disputed else FINE
