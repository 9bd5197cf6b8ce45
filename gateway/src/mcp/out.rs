//! A message on its way to the agent, when no guarded call is waiting for it.

use holdback::engine::guard::{AGAIN, Act, Command, Refusal, Reply};
use serde_json::json;

use super::Visit;
use super::message::{CALL, INTERNAL_ERROR, LIST, Message};
use super::object::{Object, Raw};
use crate::config::Uncollected;

const AGAIN_MEANS: &str = "Leave this out. Only if a call was refused as a repeat, and a second, \
    separate order is really wanted, pass the token from that refusal.";

impl Visit {
    /// Whether the response to a request must be read before it is written.
    pub(super) fn looks_at(&self, request: &Message) -> bool {
        request.is(LIST) || (self.guards() && may_show_an_order(request))
    }

    /// What the agent gets in the message's place, if anything. On a stream that a client has
    /// resumed, the request is not known.
    pub(super) async fn inspect(
        &self,
        request: Option<&Message>,
        message: Message,
    ) -> Option<Message> {
        if message
            .method()
            .is_some_and(|it| it.starts_with("notifications/tasks"))
        {
            return self
                .may_hear(&message)
                .await
                .unwrap_or(false)
                .then_some(message);
        } else if !message.has("result") {
            return Some(message);
        }
        let id = message.id().map(ToOwned::to_owned);
        let unsaved = |refusal: Refusal| {
            let words = format!(
                "The server answered, and the gateway cannot pass that on. {}",
                refusal.what
            );
            Message::error(id.as_deref(), INTERNAL_ERROR, &words)
        };
        Some(
            self.inspect_result(request, message)
                .await
                .unwrap_or_else(unsaved),
        )
    }

    async fn inspect_result(
        &self,
        request: Option<&Message>,
        response: Message,
    ) -> Result<Message, Refusal> {
        let method = request.and_then(Message::method);
        if method.is_none_or(|it| it == LIST)
            && let Some(tools) = response.get::<Vec<Object>>(&["result", "tools"])
        {
            return Ok(self.listed(tools, response));
        } else if self.has_rivals() && method == Some("tasks/list") {
            return self.own_tasks(response).await;
        } else if self.has_rivals()
            && method.is_some_and(|it| !it.starts_with("tasks/"))
            && let Some(task) = response.new_task()
        {
            self.claim("task", &task).await?;
        }
        if self.guards() && request.is_none_or(may_show_an_order) {
            // The request's id is left out, since it could be taken for an order's number.
            let answer = response
                .get::<Raw>(&["result"])
                .unwrap_or_default()
                .to_string();
            let route = self.route.clone();
            let collect = Command::Collect { route, answer };
            let saved = self.gateway.ask(&self.route, collect).await;
            // An order that the agent has seen must not be undone as one that it never did.
            let mut recipes = self.upstream().config.recipes.iter();
            if recipes.any(|it| it.uncollected == Uncollected::Undo) {
                saved?;
            }
        }
        Ok(response)
    }

    /// Adds the argument for a second order to each guarded tool.
    fn listed(&self, mut tools: Vec<Object>, response: Message) -> Message {
        self.link().learn(&tools);
        if !self.guards() {
            return response;
        }
        let again = json!({ "type": "string", "description": AGAIN_MEANS });
        for tool in &mut tools {
            let name: String = tool.read(&["name"]).unwrap_or_default();
            if self.upstream().recipes_for(&name).next().is_some() {
                tool.set(&["inputSchema", "properties", AGAIN], &again);
            }
        }
        response.with(&["result", "tools"], &tools)
    }

    /// To the server, every caller is the gateway.
    async fn own_tasks(&self, response: Message) -> Result<Message, Refusal> {
        let tasks: Vec<Object> = response.get(&["result", "tasks"]).unwrap_or_default();
        let ids = tasks
            .iter()
            .map(|it| it.read(&["taskId"]).unwrap_or_default());
        let ids: Vec<String> = ids.collect();
        let owned = self
            .owned("task", &Vec::from_iter(ids.iter().map(String::as_str)))
            .await?;
        let own = tasks
            .iter()
            .zip(owned)
            .filter_map(|(task, is_own)| is_own.then_some(task));
        Ok(response.with(&["result", "tasks"], &own.collect::<Vec<_>>()))
    }

    /// A notification of a task may carry its result.
    async fn may_hear(&self, notification: &Message) -> Result<bool, Refusal> {
        let task: String = notification.get(&["params", "taskId"]).unwrap_or_default();
        match self
            .tell_engine(&task, Act::Heard(notification.text().to_owned()))
            .await?
        {
            Reply::Allowed {} => Ok(true),
            _ => self.owns("task", &task).await,
        }
    }
}

fn may_show_an_order(request: &Message) -> bool {
    matches!(
        request.method(),
        Some(CALL | "resources/read" | "tasks/get" | "tasks/result")
    )
}
