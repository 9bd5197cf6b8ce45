//! Reads a supplier's offer: an agent's card, or an MCP server's tools. It sends no work.

use serde::{Deserialize, Serialize};

use super::access::Access;
use super::connection::{Declared, Offer};
use super::credentials::{Found, Need, Search};
use super::transport::mcp::McpCall;
use super::transport::{EXCHANGE, Heard, Progress, TimeLimit};
use crate::admission::Agent;
use crate::engine::context::{Context, Flow};
use crate::engine::{Action, Answer};
use crate::error::{Error, Kind, Result};
use crate::limits;
use crate::protocol::http::{self, Credential};
use crate::protocol::mcp::{self, Rpc, Tools};
use crate::protocol::{Protocol, Route};

const WELL_KNOWN: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
const TOOL_PAGES: u32 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Discovery {
    url: String,
    /// Absent until it is needed, so that a token's callback is not called for a public card.
    access: Option<Access>,
    search: Option<Search>,
    reading: Reading,
}

#[derive(Clone, Serialize, Deserialize)]
enum Reading {
    Card(CardReading),
    Tools(Box<ToolsReading>),
}

#[derive(Clone, Serialize, Deserialize)]
struct CardReading {
    /// Those still to try, the current one first.
    places: Vec<String>,
    with_token: bool,
    has_tried_another: bool,
    /// The first answer that was neither a card nor "there is none here".
    obstacle: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ToolsReading {
    /// Absent until the server has said which revision it speaks.
    protocol: Option<Protocol>,
    /// Only `server/discover` says whether it makes tasks, so that is asked of a known revision too.
    is_discovered: bool,
    tools: Tools,
    cursor: Option<String>,
    pages: u32,
    call: Option<McpCall>,
}

impl Discovery {
    /// `url` is the agent's, or its card's.
    pub fn of_card(url: &str) -> Self {
        // The path stays as it is written: a cloud's may hold an encoded ARN.
        let (origin, path, query) = http::split_url(url);
        let itself = [origin, path, query].concat();
        let beneath = WELL_KNOWN.map(|it| [origin, path.trim_end_matches('/'), it, query].concat());
        let mut places = Vec::from(beneath);
        match path.to_ascii_lowercase() {
            name if name.ends_with(".json") => places = vec![itself],
            name if name.trim_end_matches('/').ends_with("card") => places.insert(0, itself),
            name if !name.trim_matches('/').is_empty() => places.push(itself),
            _ => {}
        }
        Self::new(url, Reading::Card(CardReading::at(places)))
    }

    pub fn of_tools(url: &str, protocol: Option<Protocol>) -> Self {
        let reading = ToolsReading {
            protocol,
            is_discovered: protocol == Some(Protocol::McpCore),
            tools: Tools::default(),
            cursor: None,
            pages: 0,
            call: None,
        };
        Self::new(url, Reading::Tools(Box::new(reading)))
    }

    /// Reads an offer again, from where it was read.
    pub fn again(offer: &Offer, access: Access) -> Self {
        let discovery = match &offer.card_url {
            Some(url) => Self::new(url, Reading::Card(CardReading::at(vec![url.clone()]))),
            None => Self::of_tools(&offer.peer.endpoint, Some(offer.peer.protocol)),
        };
        Self {
            access: Some(access),
            ..discovery
        }
    }

    fn new(url: &str, reading: Reading) -> Self {
        Self {
            url: url.to_owned(),
            access: None,
            search: None,
            reading,
        }
    }

    /// Where a card is being looked for now.
    pub fn place(&self) -> Option<&str> {
        match &self.reading {
            Reading::Card(card) => card.places.first().map(String::as_str),
            Reading::Tools(_) => None,
        }
    }

    /// The next request, or the search for the token that it needs.
    pub fn ask(&mut self, cx: &mut Context) -> Flow<Action> {
        let time = TimeLimit::of(EXCHANGE, cx.now);
        let needs_token = !matches!(&self.reading, Reading::Card(card) if !card.with_token);
        if needs_token && self.access.is_none() {
            let search = self.search.insert(Search::given(Need::Work));
            if let Found::Ask(action) = search.ask(cx) {
                return Ok(action);
            }
        }
        let access = self.access.clone().unwrap_or_default();
        match &mut self.reading {
            Reading::Card(card) => {
                let url = card.places.first().cloned().unwrap_or_default();
                // Without the version, the official servers give the card as 0.3 would.
                let headers = [("Accept", "application/json"), ("A2A-Version", "1.0")];
                let credential = if needs_token {
                    Credential::Work
                } else {
                    Credential::None
                };
                let request = http::request(url, &headers, None, credential);
                Ok(access.http(request, limits::CARD, time, cx.now))
            }
            Reading::Tools(reading) => {
                let (protocol, rpc) = match reading.protocol.filter(|_| reading.is_discovered) {
                    None => (Protocol::Mcp, Rpc::discover()),
                    Some(protocol) => (protocol, Rpc::list_tools(reading.cursor.as_deref())),
                };
                let (call, action) =
                    McpCall::begin(cx, (protocol, &self.url), None, rpc, time, &access)?;
                reading.call = Some(call);
                Ok(action)
            }
        }
    }

    pub fn resume(&mut self, cx: &mut Context, answer: Answer) -> Flow<Progress<Offer>> {
        if let Some(mut search) = self.search.take() {
            self.access = Some(match search.take(cx, answer)? {
                Found::These(credentials) => Access::of(&credentials, Need::Work)?,
                Found::Ask(_) | Found::Nothing(_) => Access::default(),
            });
            return self.ask(cx).map(Progress::Pending);
        }
        let offer = match &mut self.reading {
            Reading::Card(card) => card.take(Heard::of(answer, limits::CARD, cx.now), &self.url)?,
            Reading::Tools(reading) => {
                let call = reading.call.as_mut().ok_or_else(|| answer.unexpected())?;
                match call.resume(cx, answer, &self.access.clone().unwrap_or_default())? {
                    Progress::Pending(action) => return Ok(Progress::Pending(action)),
                    Progress::Ready(heard) => reading.take(&heard, &self.url)?,
                }
            }
        };
        match offer {
            Some(offer) => Ok(Progress::Ready(offer)),
            None => self.ask(cx).map(Progress::Pending),
        }
    }
}

impl CardReading {
    fn at(places: Vec<String>) -> Self {
        Self {
            places,
            with_token: false,
            has_tried_another: false,
            obstacle: None,
        }
    }

    /// `None` if there is more to try.
    fn take(&mut self, heard: Heard, url: &str) -> Result<Option<Offer>> {
        let place = self.places.first().cloned().unwrap_or_default();
        let cannot_read = |why: &str| format!("cannot read the card at {place}: {why}");
        let obstacle = match &heard {
            Heard::Answered {
                status: 200..300,
                body,
                ..
            } => {
                // A site may answer every path with its front page, and an agent's URL with anything.
                let is_named = place.contains(".json") && self.places.len() == 1 && place == url;
                match from_card(body, Some(&place)) {
                    Ok(offer) => return Ok(Some(offer)),
                    Err(error) if is_named || is_card(body) => return Err(error),
                    Err(error) => Some(error.to_string()).filter(|_| place != url),
                }
            }
            Heard::Answered {
                status: 401 | 403, ..
            } if !self.with_token => {
                self.with_token = true;
                return Ok(None);
            }
            Heard::Answered {
                status: 404 | 405 | 410,
                ..
            } => None,
            Heard::Answered {
                status: status @ (401 | 403),
                ..
            } => Some(format!(
                "HTTP {status}. Give a token that opens it, or the card itself as `card`"
            )),
            Heard::Answered { .. } => Some(heard.describe()),
            _ => return Err(unreachable(cannot_read(&heard.describe()))),
        };
        // The agent's own URL is the last guess, and what it says to a GET is only a clue.
        let is_guess = self.has_tried_another && !place.contains(".json");
        self.has_tried_another = true;
        let obstacle = obstacle.map(|why| match is_guess {
            true => format!("there is no agent card beneath {url}, which itself gives {why}"),
            false => cannot_read(&why),
        });
        self.obstacle = self.obstacle.take().or(obstacle);
        self.places.drain(..self.places.len().min(1));
        if !self.places.is_empty() {
            return Ok(None);
        }
        let none = || format!("there is no agent card at {url}, or beneath it (HTTP 404)");
        Err(unreachable(self.obstacle.take().unwrap_or_else(none)))
    }
}

/// Whether this is meant as a card, whatever is wrong with it.
fn is_card(body: &str) -> bool {
    let names = [
        "supportedInterfaces",
        "supported_interfaces",
        "skills",
        "capabilities",
    ];
    let card = crate::json::Json::parse("", body, limits::CARD);
    card.is_ok_and(|card| card.members(names).iter().any(Option::is_some))
}

impl ToolsReading {
    /// `None` if there is more to ask.
    fn take(&mut self, heard: &Heard, url: &str) -> Result<Option<Offer>> {
        let fail = |why: &str| unreachable(format!("cannot list the tools at {url}: {why}"));
        let response = heard.json().filter(|_| heard.is_success());
        let Some(protocol) = self.protocol.filter(|_| self.is_discovered) else {
            // An older server may answer a question that it does not know in any way at all.
            if matches!(heard, Heard::NotStarted { .. })
                || matches!(heard.status(), Some(429 | 502..))
            {
                return Err(fail(&heard.describe()));
            }
            let capabilities = response.and_then(|it| it.get("result")?.get("capabilities"));
            let tasks = capabilities
                .and_then(|it| it.get("extensions")?.get("io.modelcontextprotocol/tasks"));
            self.tools.makes_no_tasks = capabilities.is_some() && tasks.is_none();
            self.is_discovered = true;
            (self.protocol).get_or_insert(match response.is_some_and(mcp::speaks_newer_revision) {
                true => Protocol::Mcp,
                false => Protocol::McpCore,
            });
            return Ok(None);
        };
        let page = response.and_then(|it| self.tools.add_page(it));
        self.cursor = page.ok_or_else(|| fail(&heard.describe()))?;
        self.pages += 1;
        match self.cursor {
            Some(_) if self.pages < TOOL_PAGES => Ok(None),
            Some(_) => Err(fail(&format!("the list has more than {TOOL_PAGES} pages"))),
            None => from_tools(std::mem::take(&mut self.tools), protocol, url).map(Some),
        }
    }
}

pub(crate) fn from_card(card: &str, fetched_from: Option<&str>) -> Result<Offer> {
    let agent = Agent::read(card, fetched_from)?;
    let interface = agent.interface()?.clone();
    let mut offer = Offer {
        extension: agent.extension.map(|it| Declared {
            ledger: Some(it.ledger),
            keys: Some(it.keys),
        }),
        card_url: fetched_from.map(String::from),
        requirements: agent.requirements,
        required_extensions: agent.required_extensions,
        can_stream: agent.streaming,
        can_push: agent.push,
        ..Offer::plain(
            agent.supplier,
            interface.protocol,
            interface.url,
            Route::default(),
        )
    };
    offer.peer.binding = interface.binding;
    offer.peer.tenant = interface.tenant;
    Ok(offer)
}

fn from_tools(mut tools: Tools, protocol: Protocol, url: &str) -> Result<Offer> {
    let compensation = tools.compensation.take();
    let route = Route::of(&[(
        "compensation",
        compensation.as_ref().map(|it| it.tool.as_str()),
    )])?;
    let offer = Offer {
        tools: Some(tools),
        ..Offer::plain(url.to_owned(), protocol, url.to_owned(), route)
    };
    offer.declaring(compensation.as_ref().map(|it| it.params.as_str()))
}

fn unreachable(why: String) -> Error {
    Kind::Unreachable(why).into()
}
