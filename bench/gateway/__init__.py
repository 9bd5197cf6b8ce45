"""MCP tool calls through the gateway, beside other gateways, nginx and bare SQLite.

A guarded call is `place_order`, under the recipe in gateway.toml. A relayed one is `get_order`, on
the same upstream. No call repeats another, and every answer is checked.
"""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

from bench import profile
from bench.gateway import floor, peers, servers
from bench.measure import Contender, Figure, Figures, Remote, interleave, remote

_CLIENTS = 64
_WARM_UP_ROUNDS = 3
_MEMORY_CALLS = int(os.environ.get("HOLDBACK_BENCH_CALLS", 1_000_000))


def against_peers(directory: Path) -> Figures:
    return _rate(directory / "rate") | _cpu(directory / "cpu") | _delay(directory / "delay")


def memory(directory: Path) -> Figures:
    """Resident memory after each tenth of a million guarded calls, or of HOLDBACK_BENCH_CALLS."""
    tenth = _MEMORY_CALLS // 10
    sizes, seconds = [], []
    with (
        servers.shop(directory) as shop,
        servers.gateway(directory, shop) as gateway,
        _agents(guarded=_crowd(gateway.url, "place_order")) as agents,
    ):
        for _ in range(10):
            seconds.append(agents["guarded"](tenth))
            sizes.append(gateway.process.memory_info().rss / 1e6)
    servers.check_books(directory, 10 * tenth)
    return {
        "gateway_mb": Figure(sizes[-1:]),
        "gateway_mb_after_a_tenth": Figure(sizes[:1]),
        "gateway_mb_highest": Figure([max(sizes)]),
        "gateway_mb_calls": Figure([10 * tenth]),
        "gateway_first_tenth_per_s": Figure([tenth / seconds[0]]),
        "gateway_last_tenth_per_s": Figure([tenth / seconds[-1]]),
    }


def profiles(directory: Path) -> Figures:
    with (
        servers.shop(directory) as shop,
        servers.gateway(directory, shop) as gateway,
        _agents(
            guarded=_crowd(gateway.url, "place_order"), relay=_crowd(gateway.url, "get_order")
        ) as agents,
    ):

        def shares(name: str, count: int) -> Figures:
            work = functools.partial(agents[name], count)
            return profile.shares(name, gateway.process.pid, profile.GATEWAY, work, directory)

        return shares("guarded", 5000) | shares("relay", 50_000)


def _rate(directory: Path) -> Figures:
    """Guarded calls a second, beside the peers' unguarded ones."""
    directory.mkdir()
    rounds, count = 7, 3200
    with (
        servers.shop(directory) as shop,
        servers.gateway(directory, shop) as gateway,
        peers.mcp_proxy(directory) as mcp_proxy,
        peers.supergateway(directory) as supergateway,
        peers.contextforge(directory, shop) as contextforge,
        _agents(
            direct=_crowd(shop.url, "place_order"),
            guarded=_crowd(gateway.url, "place_order"),
            mcp_proxy=_crowd(mcp_proxy.url, "place_order"),
            supergateway=_crowd(supergateway.url, "place_order"),
            contextforge=_crowd(contextforge.url, "shop-place-order"),
        ) as agents,
    ):
        contenders = {name: agents[name] for name in ("direct", "guarded", "supergateway")}
        contenders["mcp_proxy"] = _shortened(agents["mcp_proxy"], 10)
        contenders["contextforge"] = _shortened(agents["contextforge"], 50)
        times = interleave(contenders, rounds, count)
    servers.check_books(directory, (_WARM_UP_ROUNDS + rounds) * count)
    rates = {name: Figure([1e6 / it for it in time.samples]) for name, time in times.items()}
    peer_rates = [rates[name] for name in ("mcp_proxy", "supergateway", "contextforge")]
    fastest = max(peer_rates, key=lambda rate: rate.median)
    figures = {f"gateway_{name}_per_s": rate for name, rate in rates.items()}
    return figures | {"gateway_guarded_vs_peer_relay": rates["guarded"] / fastest}


def _cpu(directory: Path) -> Figures:
    """The proxy's own CPU time for a relayed call."""
    directory.mkdir()
    with (
        servers.shop(directory) as shop,
        servers.gateway(directory, shop) as gateway,
        servers.nginx(directory, shop) as nginx,
        _agents(
            relay=_crowd(gateway.url, "get_order"), nginx=_crowd(nginx.url, "get_order")
        ) as agents,
    ):
        contenders = {
            "gateway_relay_cpu_us": _cpu_of(gateway, agents["relay"]),
            "gateway_nginx_cpu_us": _cpu_of(nginx, agents["nginx"]),
        }
        times = interleave(contenders, rounds=9, count=20_000)
    ratio = times["gateway_relay_cpu_us"] / times["gateway_nginx_cpu_us"]
    return times | {"gateway_relay_vs_nginx": ratio}


def _delay(directory: Path) -> Figures:
    """What one client waits for a guarded call, beyond what it waits for the shop itself."""
    directory.mkdir()
    rounds, count = 15, 200
    calls = (_WARM_UP_ROUNDS + rounds) * count

    def make_calls(url: str) -> None:
        with _agents(guarded=_crowd(url, "place_order", clients=1)) as agents:
            agents["guarded"](calls)

    with (
        servers.shop(directory) as shop,
        floor.two_commits(directory / "floor", shop, calls, make_calls) as commits,
        servers.gateway(directory, shop) as gateway,
        servers.nginx(directory, shop) as nginx,
        _agents(
            direct=_crowd(shop.url, "place_order", clients=1),
            nginx=_crowd(nginx.url, "place_order", clients=1),
            guarded=_crowd(gateway.url, "place_order", clients=1),
        ) as agents,
    ):
        contenders = {name: agents[name] for name in ("direct", "nginx", "guarded")}
        times = interleave(contenders | {"commits": commits}, rounds, count)
    servers.check_books(directory, calls)
    added, hop = (_less(times[name], times["direct"]) for name in ("guarded", "nginx"))
    least = Figure([a + b for a, b in zip(hop.samples, times["commits"].samples, strict=True)])
    return {
        "gateway_added_us": added,
        "gateway_nginx_hop_us": hop,
        "gateway_two_commits_us": times["commits"],
        "gateway_added_vs_floor": added / least,
    }


def _crowd(url: str, tool: str, clients: int = _CLIENTS) -> dict[str, Any]:
    return {"url": url, "tool": tool, "clients": clients}


def _agents(**crowds: dict[str, Any]) -> contextlib.AbstractContextManager[Remote]:
    return remote([str(servers.TRAFFIC), "agents"], crowds)


def _shortened(contender: Contender, by: int) -> Contender:
    """A slow peer makes a part of the calls, and its time is scaled to the whole."""
    return lambda count: contender(count // by) * by


def _cpu_of(server: servers.Server, calls: Contender) -> Contender:
    def contender(count: int) -> float:
        before = server.cpu_seconds()
        calls(count)
        return server.cpu_seconds() - before

    return contender


def _less(figure: Figure, other: Figure) -> Figure:
    return Figure([a - b for a, b in zip(figure.samples, other.samples, strict=True)])
