"""Finds delegations by whatever name an operator has for them."""

import json

from holdback._cli.store import Store
from holdback._errors import InvalidInput
from holdback._json import compact


async def search(store: Store, text: str) -> list[str]:
    """The ids of the delegations with this id, business key, task id or effect key."""
    ids = {row["id"] for row in await store.read("search_delegations", text=text)}
    for row in await store.read("search_receipt_records", quoted=compact(text)):
        try:
            if text in json.loads(row["line"])["detail"]["effects"]:
                ids.add(row["id"])
        except (ValueError, KeyError, TypeError):
            continue  # A damaged record is for `verify` to name.
    return sorted(ids)


async def resolve(store: Store, text: str) -> str:
    """The one delegation that `text` names."""
    if await store.read_one("load_delegation", id=text):
        return text
    # A business key names the newest attempt.
    holders = [row["id"] for row in await store.read("find_key_holders", text=text)]
    match holders or await search(store, text):
        case []:
            raise InvalidInput(f"the store has no delegation {text!r}: see `holdback list --all`")
        case [id]:
            return id
        case ids:
            raise InvalidInput(f"{text!r} fits {len(ids)} delegations: {', '.join(ids[:10])}")
