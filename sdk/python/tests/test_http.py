"""What the host says came of a request: the engine frees money on its word."""

import asyncio
import contextlib
import gzip
import socket
import tracemalloc
import zlib

import httpx
import pytest
import zstandard

import holdback
from holdback._host import Access, Actions, Host

LIMIT = 1 << 20
EVENTS = {"Content-Type": "text/event-stream; charset=utf-8"}


@pytest.fixture
async def perform(tmp_path):
    """Performs the actions of one command, and gives the content of each answer."""
    host = Host(tmp_path / "holds.db")
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(host.close)
        commands = []

        async def perform(url=None, http=None, **more):
            action = {"receive": {"timeout": 60_000}}
            if url:
                commands.append(Actions(host, Access(holdback.Credentials(http=http))))
                stack.push_async_callback(commands[-1].close)
                request = {"method": "POST", "url": url, "headers": [], "body": "{}"}
                bounds = {"via": "supplier", "limit": LIMIT, "timeout": 60_000, "not_after": None}
                action = {"http": request | bounds | more}
            [answer] = (await commands[-1].perform(action)).values()
            return answer

        yield perform


@pytest.fixture
async def peer():
    """`await peer(*chunks)` is the URL of a server that answers so. It hangs up at None."""
    servers, writers = [], []

    async def start(*chunks):
        async def answer(reader, writer):
            writers.append(writer)
            await reader.read(65536)
            for chunk in chunks:
                if isinstance(chunk, asyncio.Event):
                    await chunk.wait()
                else:
                    writer.close() if chunk is None else writer.write(chunk)

        servers.append(await asyncio.start_server(answer, "127.0.0.1", 0))
        return f"http://127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}"

    yield start
    for it in (*servers, *writers):
        it.close()


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def head(headers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 200 OK\r\nConnection: close\r\n{lines}\r\n".encode()


async def test_no_byte_left_if_the_connection_or_tls_failed(perform, peer, closed_port):
    speaks_no_tls = (await peer(head({}), None)).replace("http:", "https:")
    never_greets = (await peer()).replace("http:", "https:")
    assert (await perform(closed_port))["cause"] == "not_started"
    assert (await perform(speaks_no_tls))["cause"] == "not_started"
    assert (await perform(never_greets, timeout=3000))["cause"] == "not_started"


async def test_no_byte_left_if_a_proxy_gave_no_tunnel(perform, peer, closed_port):
    proxy = await peer(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
    async with httpx.AsyncClient(proxy=proxy) as http:
        answer = await perform(closed_port.replace("http:", "https:"), http)
    assert answer["cause"] == "not_started"


async def test_a_request_is_not_begun_after_its_time(perform, peer):
    assert (await perform(await peer(head({}), None), not_after=1))["cause"] == "not_started"


async def test_a_request_that_was_written_may_have_started(perform, peer):
    assert (await perform(await peer(None)))["cause"] == "other"
    assert (await perform(await peer(head({"Content-Length": 9}), None)))["cause"] == "other"
    assert (await perform(await peer(), timeout=3000))["cause"] == "timed_out"


async def test_a_refused_second_try_does_not_hide_the_first(perform, peer, closed_port):
    class FailsOver(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            with contextlib.suppress(httpx.TransportError):
                return await super().handle_async_request(request)
            request.url = httpx.URL(closed_port)
            return await super().handle_async_request(request)

    async with httpx.AsyncClient(transport=FailsOver()) as http:
        assert await perform(await peer(None), http) == {"cause": "other", "why": "ConnectError"}


async def test_a_transport_that_tells_nothing_may_have_sent_it(perform, closed_port):
    async def hang(request):
        await asyncio.Event().wait()

    async with httpx.AsyncClient(transport=httpx.MockTransport(hang)) as http:
        assert (await perform(closed_port, http, timeout=10))["cause"] == "timed_out"


def zstd(data):
    return zstandard.compress(data, 1)


@pytest.mark.parametrize("media", [{}, EVENTS])
@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd)]
)
async def test_the_limit_holds_after_decompression(perform, peer, encoding, compress, media):
    headers = head({"Content-Encoding": encoding} | media)
    assert (await perform(await peer(headers, compress(b"chairs"), None)))["body"] == "chairs"

    url = await peer(headers, compress(b"x" * (64 * LIMIT)), None)
    tracemalloc.start()
    try:
        answer = await perform(url)
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (answer["truncated"], len(answer["body"])) == (True, LIMIT)
    assert most < 16 * LIMIT


async def test_compression_is_not_stacked(perform, peer):
    twice = gzip.compress(gzip.compress(b"chairs"))
    answer = await perform(await peer(head({"Content-Encoding": "gzip, gzip"}), twice, None))
    assert answer == {"cause": "other", "why": "the answer is compressed more than once"}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_a_stream_is_given_in_whole_events(perform, peer, end):
    first, second, last = f"data: 1{end}{end}", f"data: é{end}data: 2{end}{end}", "data: 3"
    data, more, finish = (first + second + last).encode(), asyncio.Event(), asyncio.Event()
    within_a_character = len(first) + len("data: ") + 1
    chunks = data[:within_a_character], more, data[within_a_character:], finish, None

    answer = await perform(await peer(head(EVENTS), *chunks))
    assert (answer["body"], answer["open"]) == (first, True)
    more.set()
    assert await perform() == {"body": second, "open": True}
    finish.set()
    assert await perform() == {"body": last, "open": False}
