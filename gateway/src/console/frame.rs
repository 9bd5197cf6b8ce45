//! What every page shares: the frame, its headers, error pages, and a few pieces of markup.

use std::fmt::Display;

use axum::response::{Html, IntoResponse, Response};
use holdback::engine::store::Cursor;
use http::header::{self, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use maud::{DOCTYPE, Markup, html};

use super::access::Visit;
use super::words;
use crate::host;

pub type Page = Result<Response, Problem>;

/// Each tab's name, and the paths under it, of which the first is its own.
const TABS: [(&str, &[&str]); 5] = [
    ("Needs you", &["/"]),
    ("All holds", &["/holds", "/hold", "/review", "/act"]),
    ("Budgets", &["/budgets", "/budget"]),
    ("Journal", &["/journal"]),
    ("Observed", &["/observed"]),
];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Why there is no page, in words for the person who wanted it.
pub struct Problem {
    status: StatusCode,
    title: &'static str,
    pub message: String,
}

pub fn page(visit: &Visit, title: &str, body: &Markup) -> Response {
    Html(document(title, &html! {
        a.skip href="#main" { "Skip to the content" }
        header {
            strong { "Holdback" }
            nav aria-label="Main" {
                @for (name, paths) in TABS {
                    a href=(paths[0]) aria-current=[paths.contains(&&*visit.path).then_some("page")] { (name) }
                }
            }
            form method="post" action="/sign-out" {
                (visit.form_token())
                bdi.quiet { (visit.person.name) } " " button { "Sign out" }
            }
        }
        main #main {
            p.notice.bad #trouble role="alert" {}
            (body)
        }
    }))
    .into_response()
}

/// For someone who may not have signed in.
pub fn bare(status: StatusCode, title: &str, body: &Markup) -> Response {
    let body = html! {
        header { strong { "Holdback" } }
        main.narrow { h1 { (title) } (body) }
    };
    (status, Html(document(title, &body))).into_response()
}

fn document(title: &str, body: &Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Holdback" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console.css";
                script type="module" src="/console.js" {}
            }
            body { (body) }
        }
    };
    document.into_string()
}

pub async fn style() -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "text/css; charset=utf-8")],
        include_str!("assets/console.css"),
    )
}

pub async fn script() -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("assets/console.js"),
    )
}

pub async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, a browser would hide the origin of the console's own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A time, with the whole of it in its tooltip.
pub fn time(at: u64) -> Markup {
    let exact = words::timestamp(at);
    html!(time datetime=(exact) title=(exact) { (words::date_and_time(at)) })
}

/// A row of a description list, unless there is nothing to say.
pub fn fact(name: &str, value: Option<impl maud::Render>) -> Markup {
    html!(@if let Some(value) = value { dt { (name) } dd { bdi { (value) } } })
}

/// A box in a filter, with what the address has for it.
pub fn filter(visit: &Visit, label: &str, name: &str, kind: &str, example: &str) -> Markup {
    html! {
        label {
            span { (label) }
            input type=(kind) name=(name) value=(visit.fields.exact(name)) placeholder=(example) size="16";
        }
    }
}

pub fn pager(visit: &Visit, after: Option<&Cursor>) -> Markup {
    let (fields, path) = (&visit.fields, &visit.path);
    html! {
        nav.row aria-label="Pages" {
            @if fields.typed("after").is_some() {
                a.button #first-page href=(fields.link(path, None)) { "First page" }
            }
            @if after.is_some() {
                a.button #next-page rel="next" href=(fields.link(path, after)) { "Next page" }
            }
        }
    }
}

impl Problem {
    pub fn new(status: StatusCode, title: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            title,
            message: message.into(),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "That cannot be done", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "That is not allowed", message)
    }

    pub fn changed() -> Self {
        let message =
            "It has changed since the page was drawn, so nothing was done. Look at it again.";
        Self::new(StatusCode::CONFLICT, "This hold has changed", message)
    }

    pub fn no_such_page() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "Not found",
            "There is no page at this address.",
        )
    }

    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(error = %cause, "the console cannot draw a page");
        let message = "The gateway's log says what.";
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Something went wrong",
            message,
        )
    }

    pub fn unexpected() -> Self {
        Self::internal("the engine's reply is of another kind")
    }
}

impl From<host::Error> for Problem {
    fn from(error: host::Error) -> Self {
        let Some(failure) = error.failure() else {
            tracing::error!(%error, "the console cannot use the store");
            return Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The store is not answering",
                "Try again in a moment. If you were changing something, look first whether it was saved.",
            );
        };
        let message = words::sentence(&failure.message);
        match failure.code.as_str() {
            "changed" => Self::changed(),
            "not_found" => Self::new(StatusCode::NOT_FOUND, "Not found", message),
            "corrupt_state" => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "A record is damaged",
                message,
            ),
            _ => Self::invalid(message),
        }
    }
}

impl From<holdback::error::Error> for Problem {
    fn from(error: holdback::error::Error) -> Self {
        host::Error::Refused(error.into()).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = html! {
            p role="alert" { (self.message) }
            p { a href="/" { "Go to what needs you" } }
        };
        bare(self.status, self.title, &body)
    }
}
