//! News that comes unasked: on a stream, or at the webhook.

use serde_json::{Value, json};

use crate::support::host::assert_refused;
use crate::support::merge;
use crate::support::wire::*;

const SEND: &str = "SendStreamingMessage";

fn streaming() -> Wired {
    Wired::agent(card(json!({ "capabilities": { "streaming": true } })))
}

fn pushed_to() -> Wired {
    let card = card(json!({ "capabilities": { "pushNotifications": true } }));
    Wired::with(json!({ "webhook_url": "https://buyer.example/push" })).connected_to(card)
}

fn begun() -> Value {
    stream(&stream_of(&[json!({ "task": task("SUBMITTED") })]), true)
}

fn status(state: &str) -> Value {
    json!({ "statusUpdate": { "taskId": "t-1", "status": task(state)["status"] } })
}

fn chunk(text: &str, append: bool) -> Value {
    let artifact = json!({ "artifactId": "a", "parts": [{ "text": text }] });
    json!({ "artifactUpdate": { "taskId": "t-1", "artifact": artifact, "append": append } })
}

fn says(parts: &[&str]) -> Value {
    let parts: Vec<_> = parts.iter().map(|text| json!({ "text": text })).collect();
    json!({ "message": { "messageId": "m", "role": "ROLE_AGENT", "parts": parts } })
}

#[test]
fn events_add_up_to_the_result_and_progress_is_not_saved() {
    let mut buyer = streaming();
    buyer.network.events.extend([
        events(&[status("WORKING"), chunk("draft", false)], true),
        events(&[chunk("Order ", false), status("WORKING")], true),
        events(&[chunk("PO-7", true), status("COMPLETED")], true),
    ]);
    let commits = buyer.host.commits;
    assert_eq!(standing(&buyer.on(SEND, begun()).order()), "working open");
    assert_eq!(buyer.host.commits - commits, 3);
    let parts = &says(&["Order ", "PO-7"])["message"]["parts"];
    assert_eq!(&buyer.result()["task"]["artifacts"][0]["parts"], parts);
    assert_eq!(buyer.names(), [SEND]);
}

#[test]
fn a_result_too_large_to_assemble_is_read_whole_and_kept() {
    let mut buyer = streaming();
    let whole = merge(task("COMPLETED"), json!({ "metadata": { "is": "whole" } }));
    let rest = [chunk(&"x".repeat(300_000), false), status("COMPLETED")];
    buyer.network.events.push_back(events(&rest, false));
    buyer
        .on(SEND, begun())
        .on("GetTask", ok(whole.clone()))
        .order();
    assert_eq!(buyer.names(), [SEND, "GetTask"]);
    assert_eq!(buyer.result(), json!({ "task": whole }));
    assert!(buyer.names().is_empty());
}

#[test]
fn an_answer_in_several_messages_is_paid_for_only_whole() {
    let (first, second) = (says(&["Order "]), says(&["PO-7"]));
    for (rest, expected) in [
        (
            vec![events(&[first.clone(), second.clone()], false)],
            says(&["Order ", "PO-7"]),
        ),
        (
            vec![events(&[first.clone(), second], true)],
            says(&["Order ", "PO-7"]),
        ),
        (vec![events(&[first], true), failed("other")], Value::Null),
        (vec![], Value::Null),
    ] {
        let mut buyer = streaming();
        buyer.network.events.extend(rest);
        let view = buyer
            .on(SEND, stream(&stream_of(&[says(&[])]), true))
            .order();
        if expected.is_null() {
            assert_eq!(standing(&view), "in_doubt open");
        } else {
            assert_eq!((buyer.result(), &view["spent"]), (expected, &json!(10_000)));
        }
    }
}

#[test]
fn a_remark_before_the_task_is_not_the_answer() {
    let mut buyer = streaming();
    let body = stream_of(&[says(&["One moment."]), json!({ "task": task("WORKING") })]);
    assert_eq!(
        standing(&buyer.on(SEND, stream(&body, true)).order()),
        "working open"
    );
}

#[test]
fn a_stream_that_is_cut_is_taken_up_again_with_the_control_token() {
    let tokens = json!({ "token": "work", "control_token": "control" });
    let mut buyer = streaming().given(tokens);
    buyer
        .network
        .events
        .extend([failed("other"), events(&[status("COMPLETED")], false)]);
    buyer
        .on(SEND, begun())
        .on("SubscribeToTask", begun())
        .order();
    assert_eq!(buyer.result(), json!({ "task": task("COMPLETED") }));
    let requests = buyer.requests();
    let tokens: Vec<_> = requests.iter().map(Request::token).collect();
    assert_eq!(tokens, [Some("work"), Some("control")]);
}

#[test]
fn a_refused_subscription_leaves_the_task_to_polling() {
    let mut buyer = streaming();
    buyer.network.events.push_back(events(&[], false));
    buyer
        .on(SEND, begun())
        .on("SubscribeToTask", response(403, ""))
        .order();
    buyer.on("GetTask", ok(task("COMPLETED")));
    assert_eq!(standing(&buyer.pass(5000)), "completed closed completed");
    assert_eq!(buyer.names(), [SEND, "SubscribeToTask", "GetTask"]);
}

#[test]
fn beyond_the_cap_on_streams_work_is_polled() {
    let mut buyer = streaming();
    buyer.host.streams = 256;
    buyer
        .on("SendMessage", ok(json!({ "task": task("WORKING") })))
        .order();
    buyer.pass(0);
    assert_eq!(buyer.names(), ["SendMessage", "GetTask"]);
}

#[test]
fn a_push_is_taken_under_any_official_header_and_only_with_its_token() {
    for (name, scheme) in [
        ("x-a2a-notification-token", ""),
        ("A2A-Notification-Token", ""),
        ("Authorization", "Bearer "),
    ] {
        let mut buyer = pushed_to();
        buyer
            .on("SendMessage", ok(json!({ "task": task("WORKING") })))
            .order();
        let config =
            buyer.requests().remove(0).params["configuration"]["taskPushNotificationConfig"].take();
        let token = config["token"].as_str().unwrap();
        assert_eq!(
            config["authentication"],
            json!({ "scheme": "Bearer", "credentials": token })
        );

        let mut push = |token: &str| {
            let headers = json!([
                ["Authorization", "Basic cHJveHk="],
                [name, format!("{scheme}{token}")]
            ]);
            buyer.run(
                "receive_push",
                json!({ "headers": headers, "body": status("COMPLETED").to_string() }),
            )
        };
        for forged in ["", "é.é", &format!("ZC0x.{}", "0".repeat(64))] {
            assert_refused(push(forged), "not_allowed", "token");
        }
        push(token).unwrap();
        assert_eq!(standing(&buyer.pass(0)), "completed closed completed");

        // The notification had no artifacts.
        buyer.on("GetTask", ok(task("COMPLETED")));
        assert_eq!(buyer.result(), json!({ "task": task("COMPLETED") }));
        assert_eq!(buyer.names(), ["GetTask"]);
    }
}

#[test]
fn a_rest_server_that_takes_no_post_is_subscribed_to_by_get() {
    let interface =
        json!({ "url": ENDPOINT, "protocolBinding": "HTTP+JSON", "protocolVersion": "0.3" });
    let offer =
        json!({ "supportedInterfaces": [interface], "capabilities": { "streaming": true } });
    let mut buyer = Wired::agent(card(offer));
    let subscribe = |method| format!("{method} {ENDPOINT}/v1/tasks/t-1:subscribe");
    buyer
        .network
        .events
        .extend([failed("other"), events(&[status("COMPLETED")], false)]);
    buyer.on(&format!("POST {ENDPOINT}/v1/message:stream"), begun());
    buyer
        .on(&subscribe("POST"), response(405, ""))
        .on(&subscribe("GET"), begun())
        .order();
    assert_eq!(buyer.result(), json!({ "task": task("COMPLETED") }));
    assert_eq!(buyer.names()[1..], ["POST", "GET"].map(subscribe));
}
