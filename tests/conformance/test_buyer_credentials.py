"""Which token goes with which request."""

import pytest
from harness import Refused
from script import CARD, Http, token


def bearer(call):
    return call.headers.get("authorization", "").removeprefix("Bearer ")


def test_a_token_response_is_taken_and_only_its_token_is_sent(buyer, agent):
    access = token()
    buyer.do("connect", url=agent.url, token={"access_token": access, "token_type": "Bearer"})
    buyer.place(agent)
    assert bearer(agent.work()[0]) == access


def test_the_control_token_cancels_and_the_work_token_sends(buyer, agent):
    work, control = token(), token()
    buyer.do("connect", url=agent.url, token=work, control_token=control)
    buyer.undo(buyer.place(agent))
    assert (bearer(agent.work()[0]), bearer(agent.first("CancelTask"))) == (work, control)


def test_a_token_that_could_not_cancel_is_refused_before_anything_is_sent(buyer, agent):
    buyer.do("connect", url=agent.url, token=token("send"), require={"cancel": ["stop"]})
    with pytest.raises(Refused, match=r"capability_scope_divergence.*stop"):
        buyer.place(agent)
    assert agent.work() == []


def test_the_same_holds_over_mcp(buyer, tools):
    rules = {"token": token("send"), "require": {"cancel": ["stop"]}}
    buyer.do("connect", url=tools.url, mcp=True, **rules)
    with pytest.raises(Refused, match=r"capability_scope_divergence.*stop"):
        buyer.place(tools, tool="order", arguments={})
    assert tools.work() == []


def test_a_card_behind_the_token_is_read(buyer, agent):
    access = token()
    agent.answers[CARD] = lambda call: agent.card if bearer(call) == access else Http(401)
    buyer.do("connect", url=agent.url, token=access)
    assert buyer.view(buyer.place(agent))["task"] == "working"


def only_for(access, agent):
    for method in ("GetTask", "CancelTask"):
        answer = agent.answers[method]
        agent.answers[method] = lambda call, answer=answer: (
            answer(call) if bearer(call) == access else Http(401)
        )


def test_after_a_401_the_next_source_is_tried(start_buyer, agent):
    fresh = token()
    buyer = start_buyer(credentials={"token": fresh})
    buyer.do("connect", url=agent.url, token=token())
    key = buyer.place(agent)
    only_for(fresh, agent)
    assert buyer.undo(key) == "no_compensation_required"


def test_the_callback_is_asked_after_a_connect_with_no_token(start_buyer, agent):
    fresh = token()
    key = start_buyer(worker=False).place(agent)
    only_for(fresh, agent)
    buyer = start_buyer(credentials={"token": fresh})
    buyer.do("connect", url=agent.url)
    assert buyer.undo(key) == "no_compensation_required"


def test_a_hold_is_escalated_when_no_token_works(buyer, agent):
    buyer.do("connect", url=agent.url, token=token())
    key = buyer.place(agent)
    only_for("nobody", agent)
    buyer.do("revoke", key=key)
    assert buyer.until(key, obligation="escalated")["held"] == 1000
