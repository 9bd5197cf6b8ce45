"""A buyer of MCP tools."""

from harness import until
from script import Error, Events, ToolServer, in_turn

CALL = {"tool": "order", "arguments": {"chairs": 40}}


def test_a_call_is_paid_for_and_gives_its_result(buyer, tools):
    buyer.do("connect", url=tools.url, mcp=True)
    key = buyer.place(tools, **CALL)
    assert buyer.do("result", key=key) == ["ordered"]
    assert buyer.do("settled", key=key) == "completed"
    assert [call.params["arguments"] for call in tools.work()] == [{"chairs": 40}]


def test_an_answer_may_come_as_a_stream(buyer, tools):
    tools.on_work = Events([tools.on_work])
    buyer.do("connect", url=tools.url, mcp=True)
    assert buyer.do("result", key=buyer.place(tools, **CALL)) == ["ordered"]


def test_a_session_that_the_server_has_forgotten_is_made_anew(buyer, tools):
    buyer.do("connect", url=tools.url, mcp=True)
    tools.session = "s-2"
    assert buyer.do("settled", key=buyer.place(tools, **CALL)) == "completed"
    assert len(tools.work()) == 1


def test_an_error_from_the_tool_frees_nothing_by_itself(buyer, tools):
    buyer.do("connect", url=tools.url, mcp=True)
    tools.answers["tools/call"] = in_turn(Error(-32601), Error(-32603))
    key = buyer.place(tools, **CALL)
    assert buyer.until(key, obligation="compensation_unconfirmed")["held"] == 1000


def test_open_work_is_resumed_although_the_server_is_down_at_the_start(start_buyer, tools):
    first = start_buyer(worker=False)
    first.do("connect", url=tools.url, mcp=True)
    tools.on_work = lambda call: {"task": tools.task()}
    key = first.place(tools, **CALL)
    first.peer.kill()
    tools.stop()

    buyer = start_buyer(credentials=False)
    buyer.do("connect", url=tools.url, mcp=True, resume=True)
    buyer.do("revoke", key=key)
    until("a cancel has failed", lambda: buyer.view(key)["last_error"])
    with ToolServer(tools.server_port) as back:
        back.key = tools.key
        assert buyer.do("settled", key=key) == "no_compensation_required"
        assert back.calls("tasks/cancel")
