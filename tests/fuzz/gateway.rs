//! The gateway's strict readers of JSON and of forms. They are compiled in from its source, which
//! spares the fuzzer the rest of the gateway.
//!
//! The upstream must get the call that was judged. So whatever is taken must read the same once it
//! has been written again, and to another parser too.

use serde_json::Value;

use crate::form::Form;
use crate::json::Json;
use crate::support::readers::Reader;

pub const READERS: [Reader; 2] = [
    Reader {
        name: "gateway-json",
        feed: feed_json,
        seeds: || {
            let call = r#"{"method": "tools/call", "params": {"a_b": [1.50, -2e3, null], "\u017f": true}}"#;
            vec![call.into()]
        },
    },
    Reader {
        name: "gateway-form",
        feed: feed_form,
        seeds: || vec!["amount=1250&items[0][price]=a+%C3%BC&expand[]=a&metadata[key]=k".into()],
    },
];

fn feed_json(data: &[u8]) {
    let Ok(mut call) = Json::strict(data) else {
        return;
    };
    let written = call.to_string();
    assert_eq!(Json::strict(written.as_bytes()).as_ref(), Ok(&call));
    let by_another = |text: &[u8]| serde_json::from_slice::<Value>(text).ok();
    assert_eq!(by_another(data), by_another(written.as_bytes()));

    call.set_at("params.key", "ours".into());
    let sent = Json::parse(call.to_string().as_bytes()).unwrap();
    assert_eq!(sent.at("params.key"), Some(&"ours".into()));
}

fn feed_form(data: &[u8]) {
    let Ok((Ok(call), mut form)) = Form::parse(data).map(|it| (it.to_json(), it)) else {
        return;
    };
    let read = |form: &Form| Form::parse(form.encode().as_bytes())?.to_json();
    let by_another = |text: &[u8]| Vec::from_iter(url::form_urlencoded::parse(text).into_owned());
    assert_eq!(read(&form), Ok(call));
    assert_eq!(by_another(data), by_another(form.encode().as_bytes()));

    form.set_at("metadata.key", "ours");
    if let Ok(sent) = read(&form) {
        assert_eq!(sent.at("metadata.key"), Some(&"ours".into()));
    }
}
