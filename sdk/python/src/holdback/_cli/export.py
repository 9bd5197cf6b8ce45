"""`holdback export`: the journal, oldest first."""

from argparse import Namespace

from holdback._cli import output, views
from holdback._cli.output import FINE, print_json
from holdback._cli.spreadsheet import Number, Sheet
from holdback._cli.store import Json, opened
from holdback._errors import InvalidInput

_FILTERS = ("period", "budget", "label", "actor")
_AMOUNTS = ("held", "spent", "written_off", "limit")
_COLUMNS = (
    *("entry", "at", "event", "delegation", "supplier", "budgets", "periods", "currency"),
    *(*_AMOUNTS, "terms", "actor", "labels", "by", "reason"),
)
_PAGE_ENTRIES = 500


async def export(args: Namespace) -> int:
    if args.csv and args.json:
        raise InvalidInput("give --csv or --json, not both")
    sheet = None
    query = {name: getattr(args, name) for name in _FILTERS}
    async with opened(args, "read") as store:
        async for page in store.pages("journal", query=query, size=_PAGE_ENTRIES):
            # Only now, so that a query that is refused prints no header.
            sheet = None if args.json else sheet or Sheet(_COLUMNS)
            for entry in page["entries"]:
                if sheet:
                    sheet.add(_cells(entry))
                else:
                    print_json(entry)
    return FINE


def _cells(entry: Json) -> Json:
    currency, budgets = entry["currency"], entry["budgets"]
    return entry | {
        "entry": entry["id"],
        "at": output.timestamp(entry["at"]),
        "budgets": "; ".join(it["name"] for it in budgets),
        "periods": "; ".join(f"{it['name']}={it['period']}" for it in budgets if it["period"]),
        "currency": output.code(currency),
        **{name: Number.of(entry[name], currency) for name in _AMOUNTS},
        "terms": "; ".join(views.budget_terms(entry["terms"] or {}, currency)),
        "labels": views.labels(entry["labels"]),
    }
