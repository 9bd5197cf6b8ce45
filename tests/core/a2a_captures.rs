//! Every exchange captured from the official Python and JavaScript SDKs.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::gate::Buyer;
use crate::support::{parse, shared};

/// The files with that extension.
fn captures(extension: &str) -> Vec<PathBuf> {
    let folders = ["wire/a2a-py", "wire/a2a-js"].map(|folder| shared().join(folder));
    let entries = folders
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect();
    assert!(!paths.is_empty());
    paths
}

/// The action whose reply this is, and the task that it asks about.
fn action(request: &Value) -> Option<(&'static str, Option<String>)> {
    let params = request["body"].get("params").unwrap_or(&request["body"]);
    let path = request["path"].as_str().unwrap();
    let in_path = path
        .split_once("/tasks/")
        .map(|(_, rest)| rest.split(':').next().unwrap());
    let task = in_path
        .or(params["id"].as_str())
        .or(params["message"]["taskId"].as_str());
    let ticket = match request["body"]["method"].as_str().unwrap_or(path) {
        _ if path.contains(".well-known") => return None,
        _ if params["message"].get("referenceTaskIds").is_some() => "compensate",
        _ if params.get("message").is_some() && task.is_some() => "answer",
        _ if params.get("message").is_some() => "send",
        "ListTasks" | "tasks/list" => "find",
        name if name.to_lowercase().contains("cancel") => "cancel",
        _ => "poll",
    };
    Some((ticket, task.map(Into::into)))
}

fn phase(state: &Value) -> String {
    let name = state
        .as_str()
        .unwrap()
        .trim_start_matches("TASK_STATE_")
        .to_lowercase();
    match name.as_str() {
        "submitted" => "working".into(),
        "input_required" | "input-required" => "interrupted".into(),
        _ => name.replace("cancelled", "canceled"),
    }
}

fn check(capture: &Value) {
    let (request, response) = (&capture["request"], &capture["response"]);
    let Some((ticket, task)) = action(request) else {
        return;
    };
    let payload = response["body"].get("result").unwrap_or(&response["body"]);
    let listed = &payload["tasks"][0];
    let terms = json!({
        "id": listed["history"][0]["messageId"].as_str().unwrap_or("d-1"),
        "protocol": if request["headers"]["A2A-Version"] == "1.0" { "a2a" } else { "a2a-0.3" },
        "binding": if request["path"] == "/rpc" { "JSONRPC" } else { "HTTP+JSON" },
    });
    let mut buyer = Buyer::in_doubt(terms);
    let mut expected = "in_doubt".to_owned();
    if matches!(ticket, "poll" | "cancel" | "answer") {
        buyer.result(
            "send",
            json!({ "task": { "id": task.as_deref().unwrap_or("t-1") } }),
        );
        expected = "working".into();
    }

    let status = response["status"].as_u64().unwrap() as u16;
    let body = response["body"]
        .as_str()
        .map_or(response["body"].to_string(), Into::into);
    let challenge = response["headers"]["www-authenticate"].as_str();
    buyer
        .outcome(ticket, Some(status), &body, challenge)
        .unwrap();

    let is_not_found = body.contains("-32001") || body.contains("TASK_NOT_FOUND");
    let is_error = status >= 400 || response["body"].get("error").is_some();
    let reported = [payload, &payload["task"], listed]
        .into_iter()
        .find(|it| it["status"].is_object());
    match reported {
        _ if is_not_found && task.is_some() && ticket != "compensate" => expected = "gone".into(),
        _ if status == 403 && ticket == "send" => expected = "rejected".into(),
        Some(task) if ticket != "compensate" => expected = phase(&task["status"]["state"]),
        _ => {}
    }
    let view = buyer.view();
    assert_eq!(json!(view.task), expected);
    // These servers do not have the extension, so to them a request to compensate is new work.
    let ran_as_work = ticket == "compensate" && !is_error;
    assert_eq!(
        buyer.detail()["escalation"] == "extension_lost",
        ran_as_work
    );
    let error = &view.last_error;
    assert_eq!(error.is_some(), is_error || ran_as_work, "{error:?}");
    assert_eq!(
        buyer.detail()["escalation"] == "insufficient_scope",
        status == 403 && ticket != "send"
    );
    // None of them carries a receipt, so nothing that may have been ordered is released.
    assert!(view.released == 0 || status == 403);
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn every_exchange_is_read_as_it_was_meant() {
    for path in captures("json") {
        println!("{}", path.display());
        check(&parse(&fs::read_to_string(&path).unwrap()));
    }
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn every_stream_is_followed_to_its_end() {
    for path in captures("sse") {
        let stream = fs::read_to_string(&path).unwrap();
        let mut events = stream
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        let mut buyer = Buyer::in_doubt(json!({}));
        buyer
            .outcome("send", Some(200), events.next().unwrap(), None)
            .unwrap();
        let mut last = Value::Null;
        for event in events.map(parse) {
            buyer.observe(event.clone()).unwrap();
            last = event.get("result").unwrap_or(&event)["statusUpdate"]["status"]["state"].clone();
        }
        assert_eq!(json!(buyer.view().task), phase(&last), "{}", path.display());
    }
}
