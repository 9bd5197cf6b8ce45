"""`holdback doctor`: what a supplier's card lets Holdback guarantee. It sends no work."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from holdback._cli.inputs import read_card, read_text
from holdback._cli.output import FINDING, FINE, fields, print_json, say
from holdback._json import parse

_HEADINGS = {
    "blocker": "Holdback cannot delegate to it:",
    "can": "Holdback can guarantee:",
    "cannot": "Holdback cannot guarantee:",
    "note": "Before go-live:",
}


class Finding(NamedTuple):
    kind: Literal["blocker", "can", "cannot", "note"]
    topic: str
    text: str


async def doctor(args: Namespace) -> int:
    token = args.token and read_text(args.token, "the token's file", secret=True)
    card = await read_card(args.card, token)
    terms, detail, blocker = parse(card["terms"] or "{}"), parse(card["detail"]), card["blocker"]
    if blocker:
        findings = [Finding("blocker", "interface", f"No delegation would open: {blocker}.")]
    else:
        findings = [*_undoing(terms), *_admission(detail), *_transport(card["exposure"], detail)]
    facts = {name: terms.get(name) for name in ("supplier", "protocol", "binding", "endpoint")}
    kids = [key.get("kid") for key in terms.get("supplier_keys", {}).get("keys", ())]
    if args.json:
        summary = {"usable": not blocker, "cooperative": bool(terms.get("cooperative"))}
        listed = [finding._asdict() for finding in findings]
        print_json(summary | facts | detail | {"findings": listed})
    else:
        say(detail.get("name") or "An agent with no name")
        skills = ", ".join(detail["skills"]) or "(none)"
        fields([*facts.items(), ("skills", skills), ("keys", ", ".join(map(str, kids)) or None)])
        for kind, heading in _HEADINGS.items():
            if texts := [finding.text for finding in findings if finding.kind == kind]:
                say()
                say(heading)
                for text in texts:
                    say(f"  - {text}")
    return FINDING if blocker else FINE


def _undoing(terms: dict[str, Any]) -> Iterator[Finding]:
    yield Finding("can", "hold", "Neither `canceled` nor a timeout ever releases a hold.")
    if terms.get("cooperative"):
        yield Finding(
            "can", "undo", "Revoked work is asked to be undone, until a signed receipt says it is."
        )
        yield Finding("can", "resend", "A lost send is repeated, and starts no second task.")
        yield Finding(
            "cannot", "honesty", "That a receipt is true: it is the supplier's signed word."
        )
        yield Finding(
            "note", "keys", "Its keys come from its card. Pin them if you can get them another way."
        )
    else:
        yield Finding("can", "cancel", "Revoked work is cancelled, with retries across restarts.")
        yield Finding(
            "cannot",
            "undo",
            "That revoked work is undone: it does not declare the compensation extension, so it "
            "is never asked to, and signs no receipt.",
        )
        yield Finding(
            "cannot",
            "resend",
            "That a lost send arrives: a repeat could order twice, so it escalates if no task is "
            "found.",
        )
        yield Finding(
            "note",
            "oversight",
            "Only a ruling can end an undo. Make an oversight key with `holdback keygen`, and have "
            "a person or a job read the books.",
        )


def _admission(detail: dict[str, Any]) -> Iterator[Finding]:
    if not detail["declares_scopes"]:
        yield Finding(
            "cannot",
            "scopes",
            "That a token can read and cancel its task: the card declares no scopes. Ask for "
            "them, and give them to connect as `require`.",
        )
    elif detail["advisory"]:
        yield Finding(
            "cannot",
            "scopes",
            "That a token short of scopes is refused: the card declares only protocol 0.x, so that "
            "is a warning unless you set `strict`.",
        )
    else:
        yield Finding("can", "scopes", "A token short of the card's scopes sends nothing.")
    if detail["declares_scopes"] and not detail.get("operation_scopes"):
        yield Finding(
            "note",
            "operations",
            "The card does not say what reading or cancelling a task needs. If that differs from "
            "sending, give it to connect as `require`.",
        )


def _transport(exposure: str, detail: dict[str, Any]) -> Iterator[Finding]:
    if exposure == "local":
        yield Finding("note", "loopback", "Its endpoint is reachable only on its own machine.")
    elif exposure != "encrypted":
        yield Finding("cannot", "tls", "That tokens stay secret: its endpoint is not https.")
    if exposure == "downgraded":
        yield Finding(
            "note",
            "downgrade",
            "Its card came by https, so connect refuses to send a credential to that endpoint. "
            "Give the card as `card`, with the right address.",
        )
    if required := detail.get("required_extensions"):
        yield Finding(
            "note",
            "extensions",
            f"It requires {', '.join(required)}. Work is refused unless you name each of them.",
        )
    if not (detail["streaming"] or detail["push"]):
        yield Finding("note", "polling", "It neither streams nor pushes, so its tasks are polled.")
