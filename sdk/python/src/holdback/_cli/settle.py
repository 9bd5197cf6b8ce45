"""The subcommands that record one fact about one delegation."""

import getpass
from argparse import Namespace

from holdback._cli import views
from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, print_json, say
from holdback._cli.store import opened, view_of
from holdback._clock import SystemClock
from holdback._errors import InvalidInput
from holdback._gate.book import Book, Event
from holdback._keys import SigningKey, sign_jws
from holdback._money import minor_units
from holdback.core import gate


async def revoke(args: Namespace) -> int:
    return await _record(args, lambda state, now: gate.revoke(state, {"reason": args.reason}, now))


async def accept(args: Namespace) -> int:
    return await _record(args, lambda state, now: gate.accept(state, _amount(args, state), now))


async def present(args: Namespace) -> int:
    jws = read_text(args.file, "the evidence")
    return await _record(args, lambda state, now: gate.present(state, jws, now))


async def rule(args: Namespace) -> int:
    key = SigningKey.load(args.key)
    async with opened(args) as store:
        state = (await Book(store, SystemClock()).load(args.id.strip()))["state"]
    ruling = gate.Ruling(args.by or _login(), args.verdict, args.reason, _amount(args, state))
    jws = await sign_jws(key, gate.draft_ruling(state, ruling, key.public_jwk, SystemClock().now()))
    return await _record(args, lambda state, now: gate.present(state, jws, now))


async def _record(args: Namespace, event: Event) -> int:
    clock, id = SystemClock(), args.id.strip()
    async with opened(args) as store:
        book = Book(store, clock)
        row = await book.load(id)
        was_closed = view_of(row, clock.now()).reason is not None
        step = await book.apply(id, event, row)
    view = step.view
    if args.json:
        print_json(views.as_json(view))
    else:
        say(f"{view.id} is {views.obligation(view)}, with {views.whereabouts(view)}.")
        if was_closed:
            say("It had already closed, so no money moved.")
        if view.disputed:
            say("It is disputed: later evidence contradicts the settlement.")
        if view.reason is None:
            say("A running worker does whatever is now due. What would close it:")
            for way in gate.explain(step.state, clock.now()):
                say(f"  - {way}")
    return FINDING if view.disputed else FINE


def _amount(args: Namespace, state: str) -> int | None:
    if args.amount is None:
        return None
    return minor_units(args.amount, gate.inspect(state, SystemClock().now()).currency)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InvalidInput("there is no login name here: say who rules with --by") from None
