"""`holdback check`: admission, with nothing sent."""

from argparse import Namespace

from holdback._cli.inputs import read_card, read_text
from holdback._cli.output import FINDING, FINE, fields, print_json, say
from holdback._clock import SystemClock
from holdback.core import admission

_MEANINGS = {
    "covered": "the token has every scope that the task may need.",
    "undeclared": "there is no scope to check. Give your own with --require.",
}


async def check(args: Namespace) -> int:
    card = await read_card(args.card)
    grant: admission.Grant
    if args.token is None:
        # Split like --hop and --require: text copied from a web page has no-break spaces.
        grant = admission.Scopes(" ".join(args.scopes.split()))
    else:
        grant = admission.Token(read_text(args.token, "the token's file", secret=True))
    require = _merged(args.require)
    options = {
        "skill": args.skill,
        "holds": args.holds,
        "require": require,
        # Whoever says what an optional operation requires means to use it.
        "uses": sorted({*args.uses, *(require.keys() & {"subscribe", "push"})}),
        "hops": [{"name": name, "scopes": scopes} for name, scopes in args.hop],
        "aliases": _merged(args.alias),
        "strict": args.strict,
        "others": [(await read_card(other))["prepared"] for other in args.other],
    }
    now = SystemClock().now()
    verdict, missing, detail = admission.check(card["prepared"], grant, options, now)

    detail.setdefault("warnings", [])
    if args.json:
        print_json({"verdict": verdict, "missing": missing, **detail})
    else:
        say(f"{verdict}: {detail.get('message') or _MEANINGS.get(verdict, '')}")
        if missing:
            lists = {"required": detail["required"], "held": detail["held"], "missing": missing}
            fields((name, " ".join(scopes) or "(none)") for name, scopes in lists.items())
        for warning in detail["warnings"]:
            say(f"warning: {warning}")
    return FINDING if verdict == "refused" else FINE


def _merged(flags: list[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """The scopes of each name, however many times a flag gave it."""
    merged: dict[str, list[str]] = {}
    for name, scopes in flags:
        merged.setdefault(name, []).extend(scopes)
    return merged
