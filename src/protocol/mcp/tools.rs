//! What a delegator needs to know of a server's tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::META_KEY;
use super::transport::header_value;
use crate::json::Json;
use crate::limits;
use crate::protocol::http;

const MOST_TOOLS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tools {
    pub by_name: BTreeMap<String, Tool>,
    pub compensation: Option<Compensation>,
    /// The server has said which extensions it has, and the one for tasks is not among them.
    pub makes_no_tasks: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tool {
    /// Whether it says so in the core's way. In the extension, the server decides at each call.
    pub runs_as_task: bool,
    /// From `x-mcp-header`: the path to an argument, and the name of its header.
    mirrored: Vec<(Vec<String>, String)>,
}

/// The tool that makes a supplier cooperative.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Compensation {
    pub tool: String,
    /// The extension's parameters, as JSON.
    pub params: String,
}

impl Tools {
    /// Adds one page of `tools/list`, and gives the cursor of the next. `None` if it is no such page.
    pub fn add_page(&mut self, response: Json) -> Option<Option<String>> {
        let [tools, cursor] = response.get("result")?.members(["tools", "nextCursor"]);
        tools.filter(|it| it.is_array())?.each_item(&mut |tool| {
            self.add(tool);
        });
        let cursor = cursor.and_then(Json::str).filter(|it| !it.is_empty());
        Some(cursor.map(String::from))
    }

    fn add(&mut self, listed: Json) -> Option<()> {
        let [name, schema, execution, meta] =
            listed.members(["name", "inputSchema", "execution", "_meta"]);
        let name = name?.str()?.into_owned();
        if name.len() > limits::NAME || self.by_name.len() >= MOST_TOOLS {
            return None;
        }
        if let Some(params) = meta.and_then(|it| it.get(META_KEY)) {
            let params = params.text().to_owned();
            self.compensation
                .get_or_insert(Compensation { tool: name, params });
            return None;
        }
        let support = execution.and_then(|it| it.get("taskSupport")?.str());
        let mut tool = Tool {
            runs_as_task: matches!(support.as_deref(), Some("optional" | "required")),
            mirrored: Vec::new(),
        };
        tool.find_mirrored(schema, &mut Vec::new());
        self.by_name.insert(name, tool).map(drop)
    }
}

impl Tool {
    /// Only a chain of `properties` may lead to an annotation.
    pub(super) fn find_mirrored(&mut self, schema: Option<Json>, path: &mut Vec<String>) {
        let Some(schema) = schema else { return };
        let [header, properties] = schema.members(["x-mcp-header", "properties"]);
        if let Some(header) = header.and_then(Json::str).filter(|it| http::is_token(it)) {
            self.mirrored.push((path.clone(), header.into_owned()));
        }
        let Some(properties) = properties else { return };
        properties.each_member(&mut |name, property| {
            path.push(name.to_owned());
            self.find_mirrored(Some(property), path);
            path.pop();
        });
    }

    /// The `Mcp-Param-*` headers of a call. The server refuses one that lacks them.
    pub(super) fn headers(&self, arguments: Json) -> Vec<(String, String)> {
        let header = |(path, name): &(Vec<String>, String)| {
            let value = path.iter().try_fold(arguments, |it, step| it.get(step))?;
            let is_scalar = !value.is_object() && !value.is_array();
            let text = value.str().or(is_scalar.then(|| value.text().into()))?;
            Some((format!("Mcp-Param-{name}"), header_value(&text)))
        };
        self.mirrored.iter().filter_map(header).collect()
    }
}
