"""Performs one command's actions, and says what came of each."""

import asyncio
import contextlib
from typing import TYPE_CHECKING, Any, TypeAlias

from holdback import _telemetry
from holdback._errors import HoldbackError, describe
from holdback._host.http import EventStream, Exchange
from holdback._host.keyring import Access
from holdback._host.watch import Watch
from holdback._keys import Signer, sign

if TYPE_CHECKING:
    from holdback._host.host import Host

Json: TypeAlias = dict[str, Any]


def failed(cause: str, why: str | BaseException) -> Json:
    """The answer of an action that gave nothing."""
    return {"failed": {"cause": cause, "why": why if isinstance(why, str) else describe(why)}}


class Actions:
    """Keeps what one action leaves for the next: the credentials, and an open event stream."""

    def __init__(
        self, host: "Host", given: Access | None = None, signer: Signer | None = None
    ) -> None:
        self.given = given
        self.access = given or Access()
        """What the command last found, or else what was given with it."""
        self.watch = Watch(host.tasks.watches)
        self.caught: Exception | None = None
        """What the user's code last raised."""
        self.is_abandoned = False
        """The caller went away before it had a reply."""
        self._host = host
        self._signer = signer or host.signer
        self._unreadable: Access | None = None
        self._stream: EventStream | None = None

    async def perform(self, action: Json, span: Json | None = None) -> Json:
        """Gives the engine's `Answer`. A failure is an answer too."""
        [(kind, details)] = action.items()
        traced = span and _telemetry.span(span["name"], **span["attributes"])
        with traced or contextlib.nullcontext():
            try:
                if kind in self._host.actions:
                    return await self._host.actions[kind](self, details)
                if kind == "sleep":
                    return {"woke": {"slept": await self.watch.sleep(self._host.clock, **details)}}
                return await self._within_its_time(kind, details)
            except Exception as error:
                self.caught = error
                return failed("other", error)

    async def linger(self) -> None:
        if self._stream:
            await self._stream.linger()

    async def close(self) -> None:
        self.watch.close()
        stream, self._stream = self._stream, None
        if stream:
            self._host.tasks.streams -= 1
            await stream.close()

    def seconds_for(self, action: Json) -> float:
        """How long an action may take. With none left, it must not begin."""
        seconds: float = action["timeout"] / 1000
        if not_after := action.get("not_after"):
            seconds = min(seconds, (not_after - self._host.clock.now()) / 1000)
        return seconds

    async def _within_its_time(self, kind: str, action: Json) -> Json:
        seconds = self.seconds_for(action)
        if seconds <= 0:
            return failed("not_started", "its time had passed")
        exchange = Exchange(action) if kind == "http" else None
        try:
            async with asyncio.timeout(seconds) as limit:
                return await (self._request(exchange) if exchange else self._other(kind, action))
        except Exception as error:
            why = "it timed out" if limit.expired() else error
            if exchange and exchange.did_not_start(error):
                return failed("not_started", why)
            if limit.expired():
                return failed("timed_out", why)
            raise

    async def _request(self, exchange: Exchange) -> Json:
        response, stream = await exchange.send(self._host.http, self.access.credentials)
        if stream:
            earlier, self._stream = self._stream, stream
            if earlier:
                await earlier.close()
            else:
                self._host.tasks.streams += 1
        return {"response": response}

    async def _credentials(self, wanted: Json) -> Json | None:
        if (found := await self._host.keyring.find(wanted, self.given)) is None:
            return None
        # A sender's credentials are often its connection's too. If their callback has just failed,
        # calling it again at once would only load the issuer, and hide the failure.
        if self.caught and found.access is self._unreadable:
            raise self.caught
        self.access = self._unreadable = found.access
        credentials = await found.read(wanted)
        self._unreadable = None
        return credentials

    async def _other(self, kind: str, action: Json) -> Json:
        match kind:
            case "credentials":
                return {"credentials": await self._credentials(action)}
            case "receive" if self._stream:
                piece = await self.watch.unless_signalled(self._stream.read())
                if piece is None:
                    return failed("interrupted", "a signal came")
                if piece.truncated:
                    return failed("too_large", "an event is over the limit")
                return {"events": {"body": piece.body, "open": piece.open}}
            case "call" if self.access.vendor:
                return await self.access.vendor.call(action)
            case "call":
                return failed("not_started", "no client for this supplier: connect it")
            case "sign" if self._signer:
                return {"signed": {"signature": await sign(self._signer, action["input"])}}
        raise HoldbackError(f"this host cannot perform {kind}")
