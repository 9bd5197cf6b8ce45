"""The one way in which a request leaves: sent once, with no redirect, and read within a bound."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from holdback._errors import InvalidInput, NoAnswer
from holdback._gate.credentials import Credentials
from holdback._gate.tokens import bare, current
from holdback.core import HttpRequest
from holdback.core.gate import Outcome

# Importing httpx takes as long as the rest of the package, so that waits for the first request.
if TYPE_CHECKING:
    import httpx

BODY_BYTES = 16 << 20
EXCHANGE_SECONDS = 30.0

# Only connecting: an exchange is bounded as a whole, or a peer could drip bytes for ever.
_TIMEOUT = (10.0, None, None, None)
# What httpx adds to any request. The client that really sends it adds its own.
_DEFAULT_HEADERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")


class Http:
    def __init__(self) -> None:
        self._client: httpx.AsyncClient | None = None

    async def perform(
        self, ticket: str, request: HttpRequest, credentials: Credentials, limit: int = BODY_BYTES
    ) -> Outcome:
        async with asyncio.timeout(EXCHANGE_SECONDS):
            response = await self.open(request, credentials)
            body = bytearray()
            try:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    check_size(len(body), limit)
            finally:
                await response.aclose()
        return outcome_of(ticket, response, body.decode(errors="replace"))

    async def open(self, request: HttpRequest, credentials: Credentials) -> httpx.Response:
        """Sends the request with the credential that it names. The caller closes the response."""
        if request.credential == "client":
            request, credentials = _to_issuer(request, credentials)
        client = credentials.http or self._shared()
        # Compressed, a small answer could outgrow the bound before it is counted.
        headers = [*request.headers, ("Accept-Encoding", "identity")]
        headers += await _authorization(request.credential, credentials)
        built = client.build_request(
            request.method, request.url, headers=headers, content=request.body, timeout=_TIMEOUT
        )
        return await client.send(built, stream=True, follow_redirects=False)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _shared(self) -> httpx.AsyncClient:
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx

        self._client = self._client or httpx.AsyncClient(
            # The worker bounds the work. Idle connections go before servers commonly drop them.
            limits=httpx.Limits(max_keepalive_connections=32, keepalive_expiry=4),
            # One caller's session must not ride along with another's token.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        return self._client


def supplier_url(url: str) -> httpx.URL:
    import httpx

    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        raise InvalidInput("the supplier's URL is malformed") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InvalidInput("a supplier's URL starts with https:// or http://")
    if parsed.userinfo:
        raise InvalidInput("the supplier's URL is stored, so it must hold no credential")
    return parsed


def relayed(
    method: str, url: object, headers: Mapping[str, str], body: bytes, credential: str
) -> HttpRequest:
    """A request that an official client built, to be sent from here instead."""
    own = [(name, value) for name, value in headers.items() if name not in _DEFAULT_HEADERS]
    return HttpRequest(method, str(url), own, body.decode() or None, credential)


def check_size(size: int, limit: int = BODY_BYTES) -> None:
    if size > limit:
        raise NoAnswer(f"the answer is over the limit of {limit} bytes")


def outcome_of(ticket: str, response: httpx.Response, body: str) -> Outcome:
    return Outcome(ticket, response.status_code, body, response.headers.get("WWW-Authenticate"))


def _to_issuer(request: HttpRequest, credentials: Credentials) -> tuple[HttpRequest, Credentials]:
    """Adds the client and the token. Nothing that is meant for the supplier goes along."""
    client = credentials.client
    if client is None or credentials.sent_token is None:
        raise NoAnswer("no OAuth client for this supplier: give it as Credentials.client")
    headers, form = list(request.headers), {"token": bare(credentials.sent_token)}
    if client.secret is None:
        form["client_id"] = client.id
    else:
        # RFC 6749 has each half percent-encoded first.
        pair = ":".join(quote(half.strip(), safe="") for half in (client.id, client.secret))
        headers.append(("Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}"))
    body = f"{request.body}&{urlencode(form)}"
    whole = request._replace(headers=headers, body=body, credential="none")
    return whole, Credentials(http=client.http)


async def _authorization(credential: str, credentials: Credentials) -> Iterable[tuple[str, str]]:
    match credential:
        case "none":
            token = None
        case "work":
            token = credentials.token
        case "control":
            token = credentials.control_token or credentials.token
        case _:
            raise NoAnswer(f"there is no {credential} credential for this supplier")
    return [] if token is None else [("Authorization", f"Bearer {bare(await current(token))}")]
