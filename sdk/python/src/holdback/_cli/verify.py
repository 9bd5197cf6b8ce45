"""`holdback verify`: checks a whole store, or one receipt. It changes nothing and calls nobody."""

from argparse import Namespace
from collections import Counter

from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, fields, plural, print_json, say
from holdback._cli.store import opened
from holdback._errors import InvalidInput
from holdback._keys import load_jwks
from holdback.core import evidence

_COUNTED = ("delegation", "ledger state", "audit record", "signature", "budget")


async def verify(args: Namespace) -> int:
    if (args.file is None) != (args.keys is None):
        raise InvalidInput("give RECEIPT with --keys JWKS, or neither and --store to check a store")
    if args.file is not None:
        return _verify_one(args)
    checked, findings = Counter[str](), []
    async with opened(args, "read") as store:
        async for page in store.pages("verify"):
            checked.update(page["checked"])
            findings += page["findings"]
    if args.json:
        print_json({"ok": not findings, "checked": checked, "findings": findings})
    else:
        for finding in findings:
            say(f"{finding['kind']} {finding['id']}: {finding['problem']}")
        counts = [plural(checked[f"{noun.replace(' ', '_')}s"], noun) for noun in _COUNTED]
        say(f"Checked {', '.join(counts[:-1])} and {counts[-1]}.")
        say(f"Found {plural(len(findings), 'fault')}." if findings else "All is sound.")
    return FINDING if findings else FINE


def _verify_one(args: Namespace) -> int:
    proof = evidence.verify(read_text(args.file, "the evidence"), load_jwks(args.keys))
    if args.json:
        print_json({"ok": True, **proof})
    else:
        say(f"A {proof['type']}, soundly signed with the key {proof['kid']}. It says:")
        claims = dict(proof["claims"])
        effects = claims.pop("effects", None) if "receipt" in proof["type"] else None
        listed = [("effect", f"{it['kind']} {it['key']}: {it['status']}") for it in effects or ()]
        fields([*claims.items(), *listed])
    return FINE
