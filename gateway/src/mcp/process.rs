//! A server that is a child process, and the routing of its one output to those who wait on it.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::message::{CALL, CANCELLED, Message, new_id};
use super::object::Raw;

const PROGRESS_ASKED: &[&str] = &["params", "_meta", "progressToken"];
const PROGRESS_TOLD: &[&str] = &["params", "progressToken"];
const CANCELS: &[&str] = &["params", "requestId"];
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// How many messages may wait for one reader, or for the process.
const QUEUE: usize = 256;
const TASKS: usize = 10_000;
/// A reader that takes nothing for this long is dropped, so that it holds up no other.
const STALLED: Duration = Duration::from_secs(10);
/// How long a process has to end by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    input: mpsc::Sender<String>,
    routes: Mutex<Routes>,
    /// Clients that know nothing of each other use it, so their ids and tokens may be alike.
    is_shared: bool,
    stopping: CancellationToken,
    ended: CancellationToken,
}

struct Routes {
    /// By the id under which the process knows the request.
    pending: HashMap<String, Pending>,
    /// Takes what belongs to no request.
    listener: Option<mpsc::Sender<Message>>,
    /// What came before anyone listened, such as a request for the client's roots.
    backlog: VecDeque<Message>,
    /// The latest tasks that it made. No other process knows them.
    tasks: VecDeque<String>,
    last_used: Instant,
}

struct Pending {
    reader: mpsc::Sender<Message>,
    since: Instant,
    is_call: bool,
    /// The key of the progress token that the process was given.
    progress: Option<String>,
    /// The client's id and progress token, if the process was given others.
    original: Option<(Raw, Option<Raw>)>,
}

/// The messages about one request, up to its response. They end early if the process does.
pub struct Replies {
    messages: mpsc::Receiver<Message>,
    process: Arc<Process>,
    key: String,
}

/// Why a message was not given to the process.
pub enum Unsent {
    Ended,
    IdInUse,
}

impl Process {
    /// `limit` is the most bytes of one message.
    pub fn spawn(mut command: Command, is_shared: bool, limit: usize) -> io::Result<Arc<Self>> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // A Ctrl-C is for the gateway, which still needs the server to finish what is in flight.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.kill_on_drop(true).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (input, lines) = mpsc::channel(QUEUE);
        let process = Arc::new(Self {
            input,
            routes: Mutex::new(Routes {
                pending: HashMap::new(),
                listener: None,
                backlog: VecDeque::new(),
                tasks: VecDeque::new(),
                last_used: Instant::now(),
            }),
            is_shared,
            stopping: CancellationToken::new(),
            ended: CancellationToken::new(),
        });
        let writing = write(lines, stdin);
        tokio::spawn(process.stopping.clone().run_until_cancelled_owned(writing));
        tokio::spawn(process.clone().attend(child, stdout, limit));
        Ok(process)
    }

    pub async fn request(self: &Arc<Self>, mut request: Message) -> Result<Replies, Unsent> {
        let room = self.input.reserve().await.or(Err(Unsent::Ended))?;
        let mut original = None;
        if self.is_shared {
            let (id, token) = (new_id(), request.get::<Raw>(PROGRESS_ASKED));
            original = request.get(&["id"]).map(|id| (id, token.clone()));
            request = request.with(&["id"], &id);
            if token.is_some() {
                request = request.with(PROGRESS_ASKED, &id);
            }
        }
        let key = request.id_key().unwrap_or_default();
        let (reader, messages) = mpsc::channel(QUEUE);
        let mut routes = self.routes();
        if self.is_over() {
            return Err(Unsent::Ended);
        } else if routes.pending.contains_key(&key) {
            return Err(Unsent::IdInUse);
        }
        routes.last_used = Instant::now();
        let pending = Pending {
            reader,
            since: routes.last_used,
            is_call: request.is(CALL),
            progress: request.key_at(PROGRESS_ASKED),
            original,
        };
        routes.pending.insert(key.clone(), pending);
        room.send(request.line());
        Ok(Replies {
            messages,
            process: self.clone(),
            key,
        })
    }

    /// Sends a line to which no response is awaited.
    pub async fn tell(&self, line: String) -> Result<(), Unsent> {
        self.input.send(line).await.or(Err(Unsent::Ended))
    }

    /// What belongs to no request. It ends an earlier listener's.
    pub fn listen(&self) -> mpsc::Receiver<Message> {
        let (listener, messages) = mpsc::channel(QUEUE);
        let mut routes = self.routes();
        for message in routes.backlog.drain(..) {
            let _ = listener.try_send(message);
        }
        routes.listener = Some(listener).filter(|_| !self.is_over());
        messages
    }

    pub fn has_made(&self, task: &str) -> bool {
        self.routes().tasks.iter().any(|it| it == task)
    }

    /// For how long nobody has waited on it.
    pub fn idle(&self) -> Duration {
        let routes = self.routes();
        let is_heard = routes.listener.as_ref().is_some_and(|it| !it.is_closed());
        match is_heard || !routes.pending.is_empty() {
            true => Duration::ZERO,
            false => routes.last_used.elapsed(),
        }
    }

    /// Closes its input, and kills it if that does not end it.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Stops it when the value is dropped, unless that is disarmed.
    pub fn on_trial(&self) -> DropGuard {
        self.stopping.clone().drop_guard()
    }

    pub fn is_over(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    async fn attend(self: Arc<Self>, mut child: Child, stdout: ChildStdout, limit: usize) {
        let grace = async {
            self.stopping.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            () = self.read(stdout, limit) => {}
            () = grace => drop(child.start_kill()),
        }
        self.stop();
        {
            let mut routes = self.routes();
            routes.pending.clear();
            routes.listener = None;
        }
        if timeout(GRACE, child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
        self.ended.cancel();
    }

    async fn read(&self, stdout: ChildStdout, limit: usize) {
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), limit);
        let mut lines = FramedRead::new(stdout, codec);
        while let Some(line) = lines.next().await {
            let Ok(line) = line else {
                return tracing::error!(limit, "a server wrote a line that is over the limit");
            };
            match Message::parse(String::from_utf8_lossy(&line).trim()) {
                Some(message) => self.deliver(message).await,
                None if line.trim_ascii().is_empty() => {}
                None => tracing::warn!("a server wrote a line that is no message"),
            }
        }
    }

    async fn deliver(&self, message: Message) {
        let Some((reader, message)) = self.routes().route(message) else {
            return;
        };
        if reader.send_timeout(message, STALLED).await.is_err() {
            let mut routes = self.routes();
            (routes.pending).retain(|_, it| !it.reader.same_channel(&reader));
            routes.listener.take_if(|it| it.same_channel(&reader));
        }
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        crate::lock(&self.routes)
    }
}

impl Routes {
    /// Who gets a message, and the message in that reader's own ids.
    fn route(&mut self, message: Message) -> Option<(mpsc::Sender<Message>, Message)> {
        if let Some(key) = message.id_key().filter(|_| message.is_response()) {
            let pending = self.pending.remove(&key)?;
            self.last_used = Instant::now();
            if let Some(task) = message.new_task().filter(|_| pending.is_call) {
                self.tasks.truncate(TASKS - 1);
                self.tasks.push_front(task);
            }
            let message = pending.restore(message, &["result", "_meta", SUBSCRIPTION]);
            return Some((pending.reader.clone(), pending.restore(message, &["id"])));
        }
        let subscription = ["params", "_meta", SUBSCRIPTION];
        // The server has ended a subscription. On a process of its own a client sees that itself.
        if message.is(CANCELLED)
            && let Some(key) = message.key_at(CANCELS)
            && self
                .pending
                .get(&key)
                .is_some_and(|it| it.original.is_some())
        {
            let pending = self.pending.remove(&key)?;
            let message = pending.restore(message, &subscription);
            return Some((pending.reader.clone(), pending.restore(message, CANCELS)));
        }
        if let Some(key) = message.key_at(&subscription) {
            let pending = self.pending.get(&key)?;
            let message = pending.restore(message, &subscription);
            return Some((pending.reader.clone(), message));
        }
        if let Some(token) = message.key_at(PROGRESS_TOLD)
            && let Some(pending) =
                (self.pending.values()).find(|it| it.progress.as_ref() == Some(&token))
        {
            let message = match &pending.original {
                Some((_, Some(token))) => message.with(PROGRESS_TOLD, token),
                _ => message,
            };
            return Some((pending.reader.clone(), message));
        }
        // Nothing on stdio says which request an elicitation or a log line is about.
        let listener = self.listener.as_ref().filter(|it| !it.is_closed());
        let newest = || self.pending.values().max_by_key(|it| it.since);
        if let Some(reader) = listener.or_else(|| Some(&newest()?.reader)) {
            return Some((reader.clone(), message));
        }
        if self.backlog.len() == QUEUE {
            self.backlog.pop_front();
        }
        self.backlog.push_back(message);
        None
    }
}

impl Pending {
    fn restore(&self, message: Message, path: &[&str]) -> Message {
        match &self.original {
            Some((id, _)) if message.key_at(path).is_some() => message.with(path, id),
            _ => message,
        }
    }
}

impl Replies {
    pub async fn next(&mut self) -> Option<Message> {
        self.messages.recv().await
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        // Once its response has been routed, the id may be a later request's.
        self.messages.close();
        let mut routes = self.process.routes();
        if (routes.pending.get(&self.key)).is_none_or(|it| !it.reader.is_closed()) {
            return;
        }
        routes.pending.remove(&self.key);
        // In 2026-07-28 a client cancels by hanging up, which a process cannot see.
        if self.process.is_shared {
            let params = json!({ "requestId": self.key.trim_matches('"') });
            let cancel = Message::notification(CANCELLED).with(&["params"], &params);
            let _ = self.process.input.try_send(cancel.line());
        }
    }
}

async fn write(mut lines: mpsc::Receiver<String>, mut stdin: ChildStdin) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        stdin.write_all((line + "\n").as_bytes()).await?;
        stdin.flush().await?;
    }
    Ok(())
}
