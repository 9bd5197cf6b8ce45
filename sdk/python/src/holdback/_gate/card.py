"""Fetches an A2A supplier's card."""

from typing import TYPE_CHECKING

from holdback._errors import NoAnswer, describe
from holdback._gate.credentials import Credentials
from holdback._gate.http import Http, supplier_url
from holdback.core import HttpRequest

if TYPE_CHECKING:
    import httpx

_CARD_BYTES = 1 << 20
_WELL_KNOWN = ("/.well-known/agent-card.json", "/.well-known/agent.json")


async def fetch(http: Http, url: str, client: "httpx.AsyncClient | None") -> tuple[str, str]:
    """The card's URL and text. `url` is the card's own if it ends in .json, else the agent's."""
    import httpx

    base = supplier_url(url)
    places = [base.copy_with(path=base.path.rstrip("/") + path) for path in _WELL_KNOWN]
    places = [base] if base.path.endswith(".json") else places
    for place in places:
        request = HttpRequest("GET", str(place), [("Accept", "application/json")], None, "none")
        try:
            answer = await http.perform("", request, Credentials(http=client), _CARD_BYTES)
        except (httpx.HTTPError, NoAnswer, TimeoutError) as error:
            raise ConnectionError(f"cannot read the card at {place}: {describe(error)}") from error
        if answer.status == httpx.codes.OK:
            return str(place), answer.body
        if answer.status != httpx.codes.NOT_FOUND:
            raise ConnectionError(f"cannot read the card at {place}: HTTP {answer.status}")
    raise ConnectionError(f"there is no agent card at {places[0]}")
