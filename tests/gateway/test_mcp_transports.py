"""What MCP's transports demand, on servers that do what the official ones rarely do."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from gateways import Gateway, binary, http, until, whole
from mcp_support import NEW, OLD, Lines, Wire, messages
from shop import Server

# It answers with the error that a request names, and ends a subscription as soon as it begins.
COMMAND = """
import json, sys
for request in map(json.loads, sys.stdin):
    params, answer = request.get("params", {}), {"id": request.get("id")}
    if params.get("exit"):
        break
    elif request["method"] == "subscriptions/listen":
        answer = {"method": "notifications/cancelled", "params": {"requestId": request["id"]}}
    elif "code" in params:
        answer["error"] = {"code": params["code"], "message": "No."}
    else:
        answer["result"] = {"protocolVersion": "2025-11-25", "tools": []}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", **answer}), flush=True)
"""


@pytest.fixture(scope="module")
def url():
    config = f"upstreams.shop.command = {json.dumps([sys.executable, '-c', COMMAND])}"
    with tempfile.TemporaryDirectory() as directory:
        gateway = Gateway(config, Path(directory)).start()
        yield gateway.url + "/shop"
        gateway.kill()


@pytest.mark.parametrize(
    ("revision", "method", "params", "status"),
    [
        (NEW, "prompts/list", {"code": -32601}, 404),
        (NEW, "prompts/list", {"code": -32021}, 400),
        (NEW, "prompts/list", {"code": -32022}, 400),
        (NEW, "prompts/list", {"code": -32602}, 200),
        (OLD, "prompts/list", {"code": -32601}, 200),
        (NEW, "server/discover", {"code": -32601}, 400),
        (NEW, "server/discover", {"exit": True}, 400),
    ],
)
def test_a_commands_error_has_the_status_that_it_would_over_http(
    url, revision, method, params, status
):
    agent = Wire(url, revision)
    response = agent.post(agent.message(method, **params))
    assert (response.status_code, "error" in response.json()) == (status, True)


@pytest.mark.parametrize("header", ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"])
@pytest.mark.parametrize("params", [{"name": "a"}, {"uri": "a"}])
def test_a_header_that_repeats_the_body_is_there_and_agrees(url, header, params):
    agent = Wire(url)
    request = agent.message("resources/read" if "uri" in params else "prompts/get", **params)
    good = agent.headers_for(request) | {"Mcp-Name": "a"}
    assert http().post(url, json=request, headers=good).status_code == 200
    for bad in (good | {header: OLD}, {k: v for k, v in good.items() if k != header}):
        response = http().post(url, json=request, headers=bad)
        assert (response.status_code, response.json()["error"]["code"]) == (400, -32020)


def test_an_error_about_no_request_has_no_id(url):
    headers = Wire(url).headers | {"Mcp-Session-Id": "none"}
    for body in ("{", '{"jsonrpc": "2.0", "id": 1, "result": {}}'):
        assert set(http().post(url, content=body, headers=headers).json()) == {"jsonrpc", "error"}


def test_a_method_that_is_not_allowed_is_told_which_are(url):
    assert http().put(url).headers["Allow"] == "GET, POST, DELETE"
    assert http().get(url).headers["Allow"] == "POST"


def test_a_subscription_that_a_shared_process_ends_is_ended_for_its_client(url):
    agent = Wire(url)
    listen = agent.message("subscriptions/listen", notifications={})
    response = agent.post(listen)
    assert [it["params"] for it in messages(response)] == [{"requestId": listen["id"]}]
    assert response.headers["X-Accel-Buffering"] == "no"


class Remote(Server):
    """Its one tool is answered by `call`, and each GET with the next of `streams`."""

    def __init__(self, revision, call=None, streams=()):
        super().__init__(self._answer)
        self.revision, self.call, self.streams, self.schema = revision, call, list(streams), {}

    def _answer(self, request):
        if request.method != "POST":
            return self.streams.pop(0) if self.streams else (405, {})
        envelope = {"jsonrpc": "2.0", "id": request.args.get("id")}
        if request.args["method"] == "tools/call":
            return self.call(request, envelope)
        tools = [{"name": "look", "inputSchema": {"properties": self.schema}}]
        versions = {"protocolVersion": self.revision, "supportedVersions": [self.revision]}
        return 200, envelope | {"result": versions | {"tools": tools}}

    def config(self):
        return f'[upstreams.shop]\nmcp = "{self.url}"\npass = ["*"]'

    def agent(self, directory):
        (path := directory / "gateway.toml").write_text(whole(self.config()))
        return Lines([str(binary()), "stdio", str(path)], self.revision)


def event(message):
    return f"data: {json.dumps(message)}\n\n".encode()


def test_a_server_may_have_the_gateway_poll_for_as_long_as_it_works(tmp_path):
    def call(_, envelope):
        remote.streams += [(200, b"retry: 1\n\n")] * 6 + [(200, event(envelope | {"result": {}}))]
        return 200, b"id: 1\nretry: 1\ndata:\n\n"

    with (remote := Remote(OLD, call)).running(), remote.agent(tmp_path) as agent:
        until(lambda: remote.got("GET /"), "the gateway to listen")
        assert agent.call("look", {})["result"] == {}


def test_the_gateway_listens_on_from_the_last_event(tmp_path):
    news = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    streams = [(200, b"id: 7\nretry: 1\ndata:\n\n"), (400, {}), (200, event(news))]
    with (remote := Remote(OLD, streams=streams)).running(), remote.agent(tmp_path) as agent:
        assert agent.read() == news
    assert [it.headers["Last-Event-ID"] for it in remote.got("GET /")[:3]] == [None, "7", None]


def test_a_proxy_is_told_not_to_buffer_a_servers_stream(start_gateway):
    with (remote := Remote(OLD, streams=[(200, b": hello\n\n")])).running():
        response = start_gateway(remote.config()).request("GET", "/shop")
    assert (response.text, response.headers["X-Accel-Buffering"]) == (": hello\n\n", "no")


def test_the_tools_are_listed_again_once_a_server_misses_a_header(tmp_path):
    def call(request, envelope):
        if remote.schema and request.headers["Mcp-Param-Region"] != "north":
            return 400, envelope | {"error": {"code": -32020, "message": "Missing."}}
        return 200, envelope | {"result": {}}

    with (remote := Remote(NEW, call)).running(), remote.agent(tmp_path) as agent:
        until(lambda: "listed the tools" in agent.log, "the list of tools")
        remote.schema = {"region": {"type": "string", "x-mcp-header": "Region"}}
        assert agent.call("look", {"region": "north"})["error"]["code"] == -32020
        assert agent.call("look", {"region": "north"})["result"] == {}
