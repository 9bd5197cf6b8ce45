"""What an agent does at the shop, through a gateway."""

import json
import socket
from http.client import HTTPConnection
from typing import Any

import httpx
from gateways import Gateway, until
from shop import Pause, Shop

CHAIRS = {"item": "chairs", "total": "120.50"}


def order(gateway: Gateway, args: Any = CHAIRS, **options: Any) -> httpx.Response:
    return gateway.request("POST", "/shop/orders", json=args, **options)


def order_and_leave(gateway: Gateway, shop: Shop, args: Any = CHAIRS) -> None:
    """The shop answers only once the gateway has seen the agent hang up."""
    shop.fail("POST /orders", pause := Pause())
    agent = HTTPConnection("127.0.0.1", gateway.port)
    agent.request("POST", "/shop/orders", json.dumps(args), {"Content-Type": "application/json"})
    pause.reached.wait()
    agent.sock.shutdown(socket.SHUT_WR)
    assert agent.sock.recv(1) == b""
    agent.close()
    pause.resume.set()


def code(refusal: httpx.Response) -> str:
    return str(refusal.json()["error"]["code"])


def settled(gateway: Gateway) -> dict[str, int]:
    """The budget, once nothing is held."""
    until(lambda: gateway.budget("agents").get("held") == 0, "the holds to close")
    return gateway.budget("agents")


def prove_find(gateway: Gateway, **args: Any) -> None:
    """A search is believed once one call has been done."""
    assert order(gateway, {"item": "pencil", "total": "1.00"} | args).status_code == 201
