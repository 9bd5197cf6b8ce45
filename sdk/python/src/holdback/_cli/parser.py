"""Every subcommand and flag."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import TypeAlias, get_args

from holdback._cli.notes import NOTES
from holdback.core.gate import Obligation

_Add: TypeAlias = Callable[[str, str, str], ArgumentParser]

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_AMOUNT = 'such as "1250.00 USD"'
_ID = "its id, business key, task id, the supplier's reference or an effect's key"
_WHY = "why, for the journal and the audit trail"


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
        command = commands.add_parser(
            name, help=about, description=about, epilog=NOTES.get(name), allow_abbrev=False
        )
        command.set_defaults(run=run)
        _shared_flags(command)
        return command

    for group in (_before_delegating, _budgeting, _looking, _settling, _accounting, _supplying):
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


def _budgeting(add: _Add) -> None:
    budget = add("budget", "budget:budget", "show budgets, or set one's limit and terms")
    budget.add_argument("name", metavar="NAME", nargs="?")
    budget.add_argument("limit", metavar="LIMIT", nargs="*", help=f"the new limit, {_AMOUNT}")
    terms = (
        ("parent", "NAME", "a budget that its holds count against too"),
        ("period", "PERIOD", "day, week, month, quarter or year; month+02:00 is not in UTC"),
        ("per-call", "AMOUNT", "the most that one hold may be"),
        ("supplier", "SUPPLIER", "every hold for this supplier counts against it"),
        ("approval-over", "AMOUNT", "a larger hold is not sent until it is approved"),
        ("approval-keys", "JWKS", "who may approve (default: the oversight keys)"),
    )
    for name, metavar, about in terms:
        budget.add_argument(f"--{name}", metavar=metavar, help=about)
    budget.add_argument(
        "--clear",
        metavar="TERM",
        choices=[_snake(name) for name, *_ in terms],
        type=_snake,
        action="append",
        help="remove a term: %(choices)s",
    )
    budget.add_argument("--force", action="store_true", help="allow a limit below what is used")
    freezing = budget.add_mutually_exclusive_group()
    for flag, frozen, about in (
        ("--freeze", True, "admit nothing new, here or in any budget below"),
        ("--unfreeze", False, "lift that"),
    ):
        freezing.add_argument(flag, dest="frozen", action="store_const", const=frozen, help=about)
    budget.add_argument("--periods", action="store_true", help="show each period's totals")
    _stated(budget)

    unit = add("unit", "budget:unit", "show the store's own units, or declare one")
    unit.add_argument("code", metavar="CODE", nargs="?", help="such as USDC")
    unit.add_argument("decimals", metavar="DECIMALS", nargs="?", type=_whole)


def _filters(command: ArgumentParser) -> None:
    command.add_argument("--supplier")
    command.add_argument(
        "--obligation",
        dest="obligations",
        choices=get_args(Obligation),
        metavar="STATE",
        action="append",
        default=[],
        help="%(choices)s",
    )
    command.add_argument("--min-amount", metavar="AMOUNT", help=_AMOUNT)
    command.add_argument("--max-amount", metavar="AMOUNT")
    command.add_argument("--older-than", metavar="AGE", type=_age, help="such as 90m, 12h or 30d")
    command.add_argument("--newer-than", metavar="AGE", type=_age)
    command.add_argument("--ordered", metavar="WORDS", help="words in what was ordered")
    _tags(command)


def _tags(command: ArgumentParser) -> None:
    command.add_argument("--budget", metavar="NAME", help="with the budgets below it")
    command.add_argument("--label", metavar="NAME=VALUE")
    command.add_argument("--actor", metavar="WHO", help="who asked for the work")


def _looking(add: _Add) -> None:
    listing = add("list", "listing:list_delegations", "list what is held or disputed")
    listing.add_argument("--all", action="store_true", help="closed delegations too")
    _filters(listing)
    listing.add_argument("--search", metavar="TEXT", help="any name that show takes, closed or not")
    listing.add_argument("--reference", metavar="TEXT", help="the supplier's own, closed or not")
    listing.add_argument("--needs-person", action="store_true", help="only those, closed or not")
    listing.add_argument(
        "--exit-code", action="store_true", help="exit 1 if any that is listed needs a person"
    )
    listing.add_argument(
        "--limit", metavar="N", type=_count, help="only the oldest N (default for a table: 200)"
    )
    listing.add_argument("--csv", action="store_true", help="print CSV")

    show = add("show", "show:show", "tell one delegation's story, and what would close it")
    show.add_argument("id", metavar="ID", help=_ID)

    verify = add("verify", "verify:verify", "check a whole store, or one receipt, offline")
    verify.add_argument("file", metavar="RECEIPT", nargs="?", help="a receipt's or ruling's file")
    verify.add_argument("--keys", metavar="JWKS", help="the public keys to check RECEIPT with")

    report = add("report", "report:report", "draw one HTML page from a store, or from trials")
    report.add_argument("file", metavar="TRIALS", nargs="?", help="the experiment's trials.jsonl")
    report.add_argument("-o", "--output", metavar="PAGE", help="default: holdback-report.html")


def _stated(command: ArgumentParser, *, required: bool = False) -> None:
    command.add_argument("--reason", required=required, help=_WHY)
    command.add_argument("--by", metavar="WHO", help="who you are (default: your login name)")


def _signed(command: ArgumentParser, key: str = "oversight", *, needs_reason: bool = True) -> None:
    command.add_argument("--key", metavar="FILE", required=True, help=f"a private {key} key")
    _stated(command, required=needs_reason)


def _verdict(command: ArgumentParser) -> None:
    command.add_argument("verdict", choices=("write_off", "undone", "keep"), type=_snake)
    _signed(command)


def _settling(add: _Add) -> None:
    def add_for_one(name: str, function: str, about: str) -> ArgumentParser:
        command = add(name, f"settle:{function}", about)
        command.add_argument("id", metavar="ID", help=_ID)
        return command

    for name, about in (("approve", "let work or a raise go ahead"), ("deny", "refuse it")):
        decide = add_for_one(name, name, about)
        _signed(decide, "approval", needs_reason=False)
        decide.add_argument("--amount", help="sign only if this is the amount that awaits approval")

    more = add_for_one("raise", "raise_hold", "raise a hold to a new total")
    more.add_argument("amount", metavar="AMOUNT", nargs="+", help=_AMOUNT)
    _stated(more)

    _stated(add_for_one("revoke", "revoke", "stop the work; the hold stays until it is undone"))

    accept = add_for_one("accept", "accept", "pay for a task that is completed or gone")
    accept.add_argument("--amount", help=f"{_AMOUNT} (default: its price, or all of the hold)")
    accept.add_argument("--over", action="store_true", help="allow an amount above the hold")
    accept.add_argument("--reference", metavar="TEXT", help="the supplier's own, for the order")

    back = add_for_one("take-back", "take_back", "return paid work; it is credited once undone")
    _stated(back, required=True)
    back.add_argument("--fee-cap", metavar="AMOUNT", help="the most that the supplier may keep")

    rule = add_for_one("rule", "rule", "close a hold or a return with a signed ruling")
    _verdict(rule)
    rule.add_argument("--amount", help=f"what is written off or kept, {_AMOUNT} (default: all)")

    correct = add_for_one("correct", "correct", "sign what closed work really cost in all")
    correct.add_argument("amount", metavar="AMOUNT", nargs="+", help=_AMOUNT)
    _signed(correct)
    correct.add_argument(
        "--last-entry",
        metavar="N",
        type=_count,
        help="as show gave it; refused if there is a later",
    )

    _stated(add_for_one("acknowledge", "acknowledge", "say that you have seen its flags"))

    present = add_for_one("present", "present", "take a receipt or other evidence from a file")
    present.add_argument("file", metavar="FILE", help="a compact JWS; - is stdin")

    many = add("rule-all", "bulk:rule_all", "give one ruling on many holds")
    _verdict(many)
    many.add_argument("--id", dest="ids", metavar="ID", action="append", help=_ID)
    many.add_argument("--all", action="store_true", help="each hold or return that is open")
    _filters(many)
    many.add_argument("--dry-run", action="store_true", help="list them, and sign nothing")

    _selection(add("retry", "bulk:retry", "make whatever is owed due at once"))

    rekey = add("rekey", "bulk:rekey", "replace the keys that delegations have pinned")
    _selection(rekey)
    rekey.add_argument("--keys", metavar="JWKS", help="the supplier's public keys")
    rekey.add_argument("--oversight", metavar="JWKS", help="the public oversight keys")

    identity = add("revoke-identity", "bulk:revoke_identity", "stop trusting a supplier, for good")
    identity.add_argument("supplier", metavar="SUPPLIER", help="its name, as `list` shows it")
    identity.add_argument("--reason", help=_WHY)
    identity.add_argument("--force", action="store_true", help="even if the store has not seen it")


def _accounting(add: _Add) -> None:
    export = add("export", "export:export", "print the journal")
    export.add_argument("--csv", action="store_true", help="print CSV, which is the default")
    export.add_argument("--period", help="such as 2026, 2026-Q4, 2026-12, 2026-W52 or 2026-12-29")
    _tags(export)

    reconcile = add("reconcile", "reconcile:reconcile", "compare a supplier's statement with ours")
    reconcile.add_argument("file", metavar="STATEMENT", help="a CSV file; - is stdin")
    for flag, metavar, about in (
        ("--supplier", "SUPPLIER", "whose it is (default: whoever its rows match)"),
        ("--from", "DATE", "the first day that it covers, such as 2026-03-01"),
        ("--to", "DATE", "the last day; without both, a missing row frees nothing"),
        ("--currency", "CODE", "where it names none (default: each order's own)"),
        ("--amount-column", "HEADING", "the column that has the amount"),
        ("--date-column", "HEADING", "the column that has the date"),
        ("--encoding", "NAME", "such as cp1252 (default: UTF-8 or UTF-16)"),
    ):
        reconcile.add_argument(flag, metavar=metavar, help=about)
    reconcile.add_argument(
        "--match-column",
        dest="match_columns",
        metavar="HEADING",
        action="append",
        default=[],
        help="a column with our key, the business key or the supplier's reference",
    )
    reconcile.add_argument("--decimal", metavar="MARK", help="point or comma")
    reconcile.add_argument("--date-order", choices=("dmy", "mdy", "ymd"), type=str.lower)
    reconcile.add_argument("--negate", action="store_true", help="its charges are negative")
    reconcile.add_argument(
        "--margin", metavar="AGE", type=_age, help="how late a row may be posted (default: 1d)"
    )
    reconcile.add_argument("--csv", action="store_true", help="print CSV")
    reconcile.add_argument("--apply", action="store_true", help="sign the rulings and corrections")
    reconcile.add_argument("--key", metavar="FILE", help="a private oversight key, for --apply")
    _stated(reconcile)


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


def _snake(text: str) -> str:
    return text.replace("-", "_")


def _whole(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
