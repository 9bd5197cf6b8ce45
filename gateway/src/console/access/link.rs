//! Signing in with a link that works once, for a console with no identity provider.

use std::sync::Arc;

use anyhow::anyhow;
use axum::extract::{Request, State};
use axum::response::Response;
use http::StatusCode;
use maud::html;

use super::Holder;
use crate::console::Console;
use crate::console::frame::{self, Problem};

const LINK_SECONDS: u64 = 3600;
const LONGEST_NAME: usize = 60;

/// To standard output, so that it is not among the logs.
pub async fn print(console: &Console) -> anyhow::Result<()> {
    let pass = (console.issue(&Holder::Link, LINK_SECONDS).await)
        .map_err(|problem| anyhow!("cannot make a sign-in link: {}", problem.message))?;
    let link = console.address(&format!("/welcome?pass={pass}"));
    println!("Sign in to the console with this link, which works once, for an hour:\n{link}");
    Ok(())
}

/// Looking does not spend the link, since chat programs open every link that they are shown.
pub async fn welcome(
    State(console): State<Arc<Console>>,
    request: Request,
) -> Result<Response, Problem> {
    let fields = console.fields(request).await?;
    let pass = fields.exact("pass");
    check(&console, pass, false).await?;
    let body = html! {
        form method="post" action="/welcome" {
            input type="hidden" name="pass" value=(pass);
            label {
                span { "Your name, which the journal puts beside what you decide" }
                input name="name" required autofocus autocomplete="name" maxlength=(LONGEST_NAME);
            }
            button.primary { "Sign in" }
        }
    };
    Ok(frame::bare(StatusCode::OK, "Welcome", &body))
}

pub async fn redeem(
    State(console): State<Arc<Console>>,
    request: Request,
) -> Result<Response, Problem> {
    let fields = console.fields(request).await?;
    let is_name =
        |it: &String| it.chars().count() <= LONGEST_NAME && !it.contains(char::is_control);
    let name = (fields.typed("name").filter(is_name))
        .ok_or_else(|| Problem::invalid("Go back and give your name. The link still works."))?;
    // A session's secret is a pass too, and is not to be spent as a link.
    check(&console, fields.exact("pass"), false).await?;
    check(&console, fields.exact("pass"), true).await?;
    console.begin_session(&Holder::Named(name), "/").await
}

async fn check(console: &Console, pass: &str, spend: bool) -> Result<(), Problem> {
    match (console.holder(pass, spend).await?, &console.settings.oidc) {
        (Some(Holder::Link), None) => Ok(()),
        _ => Err(Problem::forbidden(
            "This link has been used, or is more than an hour old. `holdback-gateway console --link` \
             prints a new one.",
        )),
    }
}
