"""What a buyer sends, and which answers it reads."""

import gzip
import json
import threading

import pytest
from harness import LANGUAGES, Refused, until
from script import CARD, URI, Events, Http, as_json, in_turn, rpc, task

PARTS = [{"text": "40 chairs"}]


def test_a_revoked_hold_outlasts_canceled_until_the_receipt(buyer, agent):
    signing = threading.Event()
    key = buyer.place(agent)
    agent.answers["SendMessage"] = lambda call: signing.wait() and agent.take_message(call)
    buyer.do("revoke", key=key)
    assert buyer.until(key, task="canceled")["held"] == 1000
    signing.set()
    assert buyer.do("settled", key=key) == "no_compensation_required"


def test_a_message_that_names_a_task_is_refused(buyer, agent):
    with pytest.raises(Refused, match="invalid_input"):
        buyer.place(agent, message={"parts": PARTS, "taskId": "t-0"})
    assert agent.work() == []


def test_a_messages_context_is_used(buyer, agent):
    buyer.place(agent, message={"parts": PARTS, "contextId": "c-9"})
    assert agent.work()[0].params["message"]["contextId"] == "c-9"


def test_a_follow_up_adds_its_task_to_the_users_references(buyer, agent):
    first = buyer.place(agent)
    buyer.place(agent, follows=first, message={"parts": PARTS, "referenceTaskIds": ["t-0"]})
    sent = agent.work()[1].params["message"]
    assert (sent["referenceTaskIds"], sent["contextId"]) == (["t-0", "t-1"], "c-1")


def test_a_structured_message_is_a_data_part(buyer, agent):
    buyer.place(agent, data='{"chairs": 40}')
    assert [part["data"] for part in agent.work()[0].params["message"]["parts"]] == [{"chairs": 40}]


def test_the_same_call_is_the_same_in_every_language_and_spelling(start_buyer, agent):
    # UTF-16 puts the last two names in the other order than code points do.
    start_buyer().place(agent, "req-1", data='{"n": 40.0, "\\uff5e": 1, "\\ud83e\\ude91": 2}')
    for language in LANGUAGES:
        other = start_buyer(language, worker=False)
        other.place(agent, "req-1", data='{"\\ud83e\\ude91": 2, "\\uff5e": 1, "n": 40}')
        with pytest.raises(Refused, match="asked for something else"):
            other.place(agent, "req-1", data='{"n": 41}')
    assert len(agent.work()) == 1


def test_a_card_is_found_at_its_older_path(buyer, agent):
    agent.answers["/.well-known/agent.json"] = agent.answers.pop(CARD)
    assert buyer.view(buyer.place(agent))["task"] == "working"


def test_a_required_extension_is_refused_unless_named_and_the_header_is_merged(buyer, agent):
    agent.card["capabilities"]["extensions"].append({"uri": "urn:x:pay", "required": True})
    with pytest.raises(Refused, match="urn:x:pay"):
        buyer.place(agent)
    buyer.do("connect", url=agent.url, headers={"A2A-Extensions": "urn:x:pay"})
    buyer.place(agent)
    [sent] = agent.work()
    assert {it.strip() for it in sent.headers["a2a-extensions"].split(",")} == {URI, "urn:x:pay"}


def test_a_stream_of_version_0_3_is_followed(buyer, agent):
    agent.card = {
        "name": "Old",
        "url": agent.url,
        "protocolVersion": "0.3.0",
        "capabilities": {"streaming": True},
    }
    about = {"taskId": "t-1", "contextId": "c-1"}
    artifact = {"artifactId": "a", "parts": [{"kind": "text", "text": "ordered"}]}
    agent.answers["message/stream"] = Events(
        [
            {"kind": "task", "id": "t-1", "contextId": "c-1", "status": {"state": "working"}},
            {"kind": "artifact-update", "artifact": artifact, **about},
            {"kind": "status-update", "status": {"state": "completed"}, "final": True, **about},
        ]
    )
    key = buyer.place(agent)
    assert buyer.do("result", key=key) == ["ordered"]
    assert agent.first("message/stream").params["message"]["parts"][0]["kind"] == "text"


def test_a_stream_that_is_cut_is_subscribed_to_again(buyer, agent):
    agent.card["capabilities"]["streaming"] = True
    agent.answers["SendStreamingMessage"] = Events([{"task": task("working")}])
    agent.answers["SubscribeToTask"] = Events([{"task": task("completed", text="ordered")}])
    assert buyer.do("result", key=buyer.place(agent)) == ["ordered"]


def test_a_stream_of_messages_is_read_whole(buyer, agent):
    agent.card["capabilities"]["streaming"] = True
    messages = [
        {"messageId": text, "role": "ROLE_AGENT", "parts": [{"text": text}]} for text in "ab"
    ]
    agent.answers["SendStreamingMessage"] = Events([{"message": it} for it in messages])
    assert buyer.do("result", key=buyer.place(agent)) == ["a", "b"]


@pytest.mark.parametrize("header", ["X-A2A-Notification-Token", "A2A-Notification-Token"])
def test_a_push_is_taken_only_with_its_token(start_buyer, agent, header):
    agent.card["capabilities"]["pushNotifications"] = True
    buyer = start_buyer(webhook={"url": "https://buyer.example/hook", "secret": "s" * 32})
    key = buyer.place(agent)
    token = agent.work()[0].params["configuration"]["taskPushNotificationConfig"]["token"]
    body = json.dumps({"task": task("completed", text="ordered")})
    assert not buyer.do("push", headers={header: token[:-1] + "x"}, body=body)
    assert buyer.view(key)["task"] == "working"
    assert buyer.do("push", headers={header: token}, body=body)
    assert buyer.do("result", key=key) == ["ordered"]


def test_a_question_is_answered_on_its_task(buyer, agent):
    agent.state = "input_required"
    key = buyer.place(agent)
    agent.state = "completed"
    agent.on_work = {"task": task("completed", text="ordered")}
    agent.answers["GetTask"] = lambda call: task("input_required")
    buyer.do("answer", key=key, text="oak")
    assert agent.work()[1].params["message"]["taskId"] == "t-1"
    assert buyer.do("result", key=key) == ["ordered"]


ODD_ANSWERS = {
    "a time with no zone": {
        "task": task("completed", text="ordered")
        | {"status": {"state": "TASK_STATE_COMPLETED", "timestamp": "2026-01-01T00:00:00"}}
    },
    "names in snake case": {
        "message": {"message_id": "m", "role": "ROLE_AGENT", "parts": [{"text": "ordered"}]}
    },
    "a stream that nobody asked for": Events([{"task": task("completed", text="ordered")}]),
}


@pytest.mark.parametrize("answer", ODD_ANSWERS)
def test_an_answer_that_can_mean_only_one_thing_is_read(buyer, agent, answer):
    agent.on_work = ODD_ANSWERS[answer]
    key = buyer.place(agent)
    assert buyer.do("result", key=key) == ["ordered"]
    assert buyer.do("settled", key=key) == "completed"


def test_the_limit_on_an_answer_holds_after_decompression(buyer, agent):
    key = buyer.place(agent)
    body = gzip.compress(json.dumps(rpc(1, result=task("working", text="x" * (40 << 20)))).encode())
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    agent.answers["GetTask"] = in_turn(
        Http(200, body, headers), as_json({}, 503, **{"Retry-After": 600})
    )
    error = until("the poll fails", lambda: buyer.view(key)["last_error"])
    assert error.startswith("poll")
    assert buyer.view(key)["held"] == 1000
