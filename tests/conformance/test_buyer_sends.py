"""When a send did not start, and when it may have."""

import threading

import pytest
from harness import Refused, until
from script import HANG_UP, Agent, Error, Http, in_turn, task


@pytest.mark.parametrize("status", [401, 403, 301, 307, 308, 404, 405])
def test_a_status_that_no_handler_gives_frees_the_hold(buyer, agent, status):
    agent.make_stock()
    agent.on_work = Http(status, b"", {"Location": agent.url + "elsewhere"})
    key = buyer.place(agent)
    assert buyer.do("settled", key=key) == "never_started"
    assert len(agent.work()) == 1


@pytest.mark.parametrize("answer", [HANG_UP, Http(500), Http(504), Error(-32601), Error(-32602)])
def test_anything_else_keeps_the_hold_and_a_stock_supplier_is_not_asked_twice(buyer, agent, answer):
    agent.make_stock()
    agent.on_work = answer
    key = buyer.place(agent)
    agent.first("ListTasks")
    assert (buyer.view(key)["held"], len(agent.work())) == (1000, 1)


def test_a_connection_that_dies_when_it_is_used_again_may_have_carried_the_send(buyer, agent):
    agent.make_stock()
    agent.on_work = in_turn({"task": task("completed")}, HANG_UP, {"task": task("completed")})
    buyer.place(agent)
    key = buyer.place(agent)
    agent.first("ListTasks")
    assert (buyer.view(key)["task"], len(agent.work())) == ("in_doubt", 2)


def test_a_proxys_page_is_no_answer_from_a_cooperative_supplier(buyer, agent):
    page = Http(403, b"<html>Blocked</html>", {"Content-Type": "text/html"})
    agent.on_work = in_turn(page, {"task": task("working")})
    assert buyer.until(buyer.place(agent), task="working")["held"] == 1000


def test_a_throttled_send_is_made_again_and_not_before_it_was_told(buyer, agent):
    agent.make_stock()
    agent.on_work = in_turn(Http(429, b"", {"Retry-After": 2}), {"task": task("completed")})
    assert buyer.do("settled", key=buyer.place(agent)) == "completed"
    first, second = agent.work()
    assert second.at - first.at >= 1.9


def test_a_send_that_finds_nobody_is_made_again_when_the_supplier_is_back(buyer, agent):
    agent.make_stock()
    buyer.do("connect", url=agent.url)
    agent.stop()
    key = buyer.place(agent)
    with Agent(agent.server_port) as back:
        buyer.until(key, task="working")
        assert len(back.work()) == 1


def test_a_send_that_never_left_closes_on_a_revoke(start_buyer, agent):
    buyer = start_buyer()
    agent.make_stock()
    buyer.do("connect", url=agent.url)
    agent.stop()
    assert buyer.undo(buyer.place(agent)) == "never_started"


def test_a_send_is_cut_at_its_time_limit_and_the_hold_stays(buyer, agent):
    agent.make_stock()
    agent.on_work = lambda call: agent.over.wait() and HANG_UP
    view = buyer.view(buyer.place(agent, send_within=2000))
    assert (view["task"], view["held"], len(agent.work())) == ("in_doubt", 1000, 1)


def test_work_cannot_be_ruled_undone_while_its_send_is_in_flight(buyer, agent):
    agent.make_stock()
    answered = threading.Event()
    agent.on_work = lambda call: answered.wait() and {"task": task("completed")}
    sending = threading.Thread(target=buyer.place, args=[agent, agent.url])
    sending.start()
    until("the send arrives", agent.work)
    buyer.do("revoke", key=agent.url)
    with pytest.raises(Refused, match="not_allowed"):
        buyer.do("rule", key=agent.url, verdict="undone")
    answered.set()
    sending.join()
    assert buyer.view(agent.url)["held"] == 1000


def test_an_overdue_undo_can_be_written_off_although_the_supplier_is_gone(buyer, agent):
    key = buyer.place(agent, confirm_within=1000)
    agent.stop()
    buyer.do("revoke", key=key)
    buyer.until(key, obligation="compensation_unconfirmed")
    buyer.do("rule", key=key, verdict="write_off")
    assert buyer.do("settled", key=key) == "written_off"
