"""Every subcommand and flag."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import TypeAlias, get_args

from holdback.core.gate import Obligation

_Add: TypeAlias = Callable[[str, str, str], ArgumentParser]

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_AMOUNT = 'such as "1250.00 USD"'
_ID = "its id, business key, task id or an effect's key"


def build() -> ArgumentParser:
    parser = ArgumentParser(
        prog="holdback",
        description="See and settle the budget holds on delegated work.",
        epilog="Exit codes: 0 fine, 1 a refusal or a finding, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    _shared_flags(parser)
    parser.set_defaults(store=None, json=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, run: str, about: str) -> ArgumentParser:
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.set_defaults(run=run)
        _shared_flags(command)
        return command

    for group in (_before_delegating, _looking, _settling, _supplying):
        group(add)
    return parser


class _Version(Action):
    """Looks the version up only when asked, which spares every other call the time."""

    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"holdback {version('holdback')}")
        parser.exit()


def _shared_flags(parser: ArgumentParser) -> None:
    # With a default, a subcommand would overwrite what was given before its name.
    parser.add_argument(
        "--store",
        metavar="PATH-OR-URL",
        default=SUPPRESS,
        help="a SQLite file or a postgresql:// URL (default: $HOLDBACK_STORE)",
    )
    parser.add_argument("--json", action="store_true", default=SUPPRESS, help="print JSON")


def _before_delegating(add: _Add) -> None:
    card = "an agent card's file or URL, or an agent's base URL"
    check = add("check", "check:check", "say whether a token covers a task's whole life")
    check.add_argument("card", metavar="CARD", help=card)
    check.add_argument("--skill", metavar="ID", help="the skill that would be used")
    grant = check.add_mutually_exclusive_group(required=True)
    grant.add_argument("--scopes", metavar='"A B"', help="the token's scopes")
    grant.add_argument(
        "--token", metavar="FILE", help="a JWT, or an introspection or token response; - is stdin"
    )
    for flag, metavar, about in (
        ("--hop", "NAME=SCOPES", "a holder that the token came through, the first one first"),
        ("--require", "OPERATION=SCOPES", "what an operation needs, such as cancel=tasks:cancel"),
        ("--alias", "GRANTED=SCOPES", "the card's scopes that a scope of the token stands for"),
    ):
        check.add_argument(
            flag, metavar=metavar, type=_named_scopes, action="append", default=[], help=about
        )
    for flag, metavar, about in (
        ("--holds", "SCHEME", "a scheme with no scopes that you have, such as an API key"),
        ("--uses", "OPERATION", "subscribe or push, if you will use it"),
        ("--other", "CARD", "an agent to suggest, if it would take the token"),
    ):
        check.add_argument(flag, metavar=metavar, action="append", default=[], help=about)
    check.add_argument("--strict", action="store_true", help="enforce a protocol 0.x card too")

    doctor = add("doctor", "doctor:doctor", "say what can be guaranteed with a supplier")
    doctor.add_argument("card", metavar="URL", help=card)
    doctor.add_argument("--token", metavar="FILE", help="for a card that asks for one; - is stdin")

    keygen = add("keygen", "keygen:keygen", "make a signing key, and its public JWKS beside it")
    keygen.add_argument("file", metavar="FILE", help="the private key, such as oversight.jwk")
    keygen.add_argument("--alg", choices=("Ed25519", "ES256"), default="Ed25519")
    keygen.add_argument("--kid", help="the key's id (default: its thumbprint)")

    budget = add("budget", "budget:budget", "show budgets, or set one's limit")
    budget.add_argument("name", metavar="NAME", nargs="?")
    budget.add_argument("limit", metavar="LIMIT", nargs="*", help=f"the new limit, {_AMOUNT}")

    worker = add("worker", "worker:worker", "run an application's worker, until it is stopped")
    worker.add_argument(
        "targets",
        metavar="MODULE:NAME",
        nargs="+",
        help="a gate or a ledger, or a function that gives one",
    )
    worker.add_argument("--once", action="store_true", help="do what is due and exit, for cron")

    add("migrate", "store:migrate", "bring the store of an earlier release up to date")

    replay = add("replay", "replay:replay", "play a scenario file through the gate")
    replay.add_argument("file", metavar="FILE")


def _looking(add: _Add) -> None:
    listing = add("list", "listing:list_delegations", "list what is held or disputed")
    listing.add_argument("--all", action="store_true", help="closed delegations too")
    listing.add_argument("--supplier")
    listing.add_argument(
        "--obligation",
        choices=get_args(Obligation),
        metavar="STATE",
        action="append",
        default=[],
        help="%(choices)s",
    )
    listing.add_argument("--min-amount", metavar="AMOUNT", help=_AMOUNT)
    listing.add_argument("--max-amount", metavar="AMOUNT")
    listing.add_argument("--older-than", metavar="AGE", type=_age, help="such as 90m, 12h or 30d")
    listing.add_argument("--newer-than", metavar="AGE", type=_age)
    listing.add_argument(
        "--search", metavar="TEXT", help="a business key, task id or effect key, closed or not"
    )
    listing.add_argument(
        "--limit", metavar="N", type=_count, help="only the oldest N (default for a table: 200)"
    )
    listing.add_argument("--csv", action="store_true", help="print CSV, for reconciliation")

    show = add("show", "show:show", "tell one delegation's story, and what would close it")
    show.add_argument("id", metavar="ID", help=_ID)

    verify = add("verify", "verify:verify", "check a whole store, or one receipt, offline")
    verify.add_argument("file", metavar="RECEIPT", nargs="?", help="a receipt's or ruling's file")
    verify.add_argument("--keys", metavar="JWKS", help="the public keys to check RECEIPT with")

    report = add("report", "report:report", "draw one HTML page from a store, or from trials")
    report.add_argument("file", metavar="TRIALS", nargs="?", help="the experiment's trials.jsonl")
    report.add_argument("-o", "--output", metavar="PAGE", help="default: holdback-report.html")


def _settling(add: _Add) -> None:
    why = "why, for the audit trail"
    revoke = add("revoke", "settle:revoke", "take the work back; the hold stays until it is undone")
    revoke.add_argument("id", metavar="ID", help=_ID)
    revoke.add_argument("--reason", help=why)

    accept = add("accept", "settle:accept", "pay for a task that is completed or gone")
    accept.add_argument("id", metavar="ID", help=_ID)
    accept.add_argument("--amount", help=f"{_AMOUNT} (default: all of the hold)")

    rule = add("rule", "settle:rule", "close a hold with a signed ruling")
    rule.add_argument("id", metavar="ID", help=_ID)
    rule.add_argument(
        "verdict", choices=("write_off", "undone", "keep"), type=lambda it: it.replace("-", "_")
    )
    rule.add_argument("--key", metavar="FILE", required=True, help="a private oversight key")
    rule.add_argument("--reason", required=True, help=why)
    rule.add_argument("--by", metavar="WHO", help="who rules (default: your login name)")
    rule.add_argument("--amount", help=f"what is written off or kept, {_AMOUNT} (default: all)")

    present = add("present", "settle:present", "take a receipt or ruling from a file")
    present.add_argument("id", metavar="ID", help=_ID)
    present.add_argument("file", metavar="FILE", help="a compact JWS; - is stdin")

    _selection(add("retry", "bulk:retry", "make whatever is owed due at once"))

    rekey = add("rekey", "bulk:rekey", "replace the keys that delegations have pinned")
    _selection(rekey)
    rekey.add_argument("--keys", metavar="JWKS", help="the supplier's public keys")
    rekey.add_argument("--oversight", metavar="JWKS", help="the public oversight keys")

    identity = add("revoke-identity", "bulk:revoke_identity", "stop trusting a supplier, for good")
    identity.add_argument("supplier", metavar="SUPPLIER", help="its name, as `list` shows it")
    identity.add_argument("--reason", help=why)
    identity.add_argument("--force", action="store_true", help="even if the store has not seen it")


def _selection(command: ArgumentParser) -> None:
    which = command.add_mutually_exclusive_group(required=True)
    which.add_argument("id", metavar="ID", nargs="?", help=_ID)
    which.add_argument("--supplier", help="each held or disputed delegation of this supplier")
    which.add_argument("--all", action="store_true", help="each held or disputed delegation")


def _supplying(add: _Add) -> None:
    effects = add("effects", "effects:effects", "supplier: list effects in doubt or irreversible")
    effects.add_argument("--all", action="store_true", help="every effect")
    effects.add_argument("--search", metavar="TEXT", help="a delegation id, task id or effect key")

    repair = add("repair", "supplier:repair", "supplier: record that an effect was undone by hand")
    repair.add_argument("key", metavar="EFFECT-KEY")
    repair.add_argument("--reason", required=True, help="what was done, for the audit trail")
    repair.add_argument("--fee", metavar="AMOUNT", help=f"what you keep, {_AMOUNT}")

    purge = add("purge", "supplier:purge", "supplier: delete old finished states")
    purge.add_argument("--older-than", metavar="AGE", type=_age, required=True, help="such as 90d")
    purge.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")

    renew = add("new-ledger-id", "supplier:new_ledger_id", "supplier: run this after a restore")
    renew.add_argument("--yes", action="store_true", help="confirm; it cannot be taken back")


def _named_scopes(text: str) -> tuple[str, list[str]]:
    name, equals, scopes = text.partition("=")
    if not equals or not name.strip():
        raise ArgumentTypeError('write a name, "=" and scopes separated by spaces')
    return name.strip(), scopes.split()


def _age(text: str) -> int:
    """In milliseconds."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*([smhdw])\s*", text)
    if match is None:
        raise ArgumentTypeError(f"{text!r} is not a whole number and one of s, m, h, d or w")
    return int(match[1]) * _UNIT_MS[match[2]]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
