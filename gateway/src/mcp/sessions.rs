//! What one process remembers of agents' sessions, so that guarded work can outlive its client.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::link::Seat;
use crate::lock;

/// For how long after the last word of a guarded task its session is still needed.
const TASK_SILENCE: Duration = Duration::from_secs(10 * 60);
const TASKS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By the session's id.
    needs: HashMap<String, Need>,
    /// The requests that a `notifications/cancelled` may name, each with its own number.
    waiting: HashMap<RequestKey, (u64, CancellationToken)>,
    count: u64,
    /// The latest guarded tasks, newest first.
    homes: VecDeque<Home>,
}

/// The caller, the session and the id.
type RequestKey = (Option<String>, Option<String>, String);

#[derive(Default)]
struct Need {
    calls: usize,
    task_heard_at: Option<Instant>,
    /// Its client has ended it, and the server has not been told yet.
    is_ended: bool,
}

/// Where a guarded task was made. A server may show it in that session alone.
#[derive(Clone)]
pub struct Home {
    pub task: String,
    pub seat: Seat,
    has_ended: bool,
}

impl Sessions {
    /// Keeps the seat's session from ending, until the value is dropped.
    pub fn keep(&self, seat: &Seat) -> Option<impl Drop + use<>> {
        let (state, session) = (self.0.clone(), seat.session()?.to_owned());
        lock(&state).needs.entry(session.clone()).or_default().calls += 1;
        Some(OnDrop(move || {
            let mut state = lock(&state);
            if let Some(need) = state.needs.get_mut(&session) {
                need.calls -= 1;
            }
            state.needs.retain(|_, it| it.is_live() || it.is_ended);
        }))
    }

    /// Takes note that a client has ended its session, if that has to wait. Says whether it has to.
    pub fn defer_end(&self, session: &str) -> bool {
        let mut state = lock(&self.0);
        let need = state.needs.get_mut(session).filter(|it| it.is_live());
        need.map(|it| it.is_ended = true).is_some()
    }

    pub fn has_ended(&self, session: &str) -> bool {
        lock(&self.0)
            .needs
            .get(session)
            .is_some_and(|it| it.is_ended)
    }

    /// Ends once a session whose end was deferred is needed no more.
    pub async fn released(&self, session: &str) {
        while lock(&self.0).needs.get(session).is_some_and(Need::is_live) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub fn forget(&self, session: &str) {
        lock(&self.0).needs.remove(session);
    }

    /// Lets the client cancel `gone` by the request's id, until the value is dropped.
    pub fn cancellable(
        &self,
        seat: &Seat,
        id: String,
        gone: CancellationToken,
    ) -> impl Drop + use<> {
        let (shared, key) = (self.0.clone(), request_key(seat, id));
        let mut state = lock(&self.0);
        state.count += 1;
        let number = state.count;
        state.waiting.insert(key.clone(), (number, gone));
        OnDrop(move || {
            let mut state = lock(&shared);
            if state.waiting.get(&key).is_some_and(|it| it.0 == number) {
                state.waiting.remove(&key);
            }
        })
    }

    pub fn cancel(&self, seat: &Seat, id: String) {
        if let Some((_, gone)) = lock(&self.0).waiting.get(&request_key(seat, id)) {
            gone.cancel();
        }
    }

    pub fn note_task(&self, task: String, seat: &Seat) {
        let mut state = lock(&self.0);
        if let Some(session) = seat.session() {
            state
                .needs
                .entry(session.to_owned())
                .or_default()
                .task_heard_at = Some(Instant::now());
        }
        state.homes.truncate(TASKS - 1);
        state.homes.push_front(Home {
            task,
            seat: seat.bare(),
            has_ended: false,
        });
    }

    /// The engine is still asking about a task in this session.
    pub fn note_poll(&self, session: &str) {
        if let Some(need) = lock(&self.0).needs.get_mut(session) {
            need.task_heard_at = need.task_heard_at.map(|_| Instant::now());
        }
    }

    pub fn note_result(&self, task: &str) {
        if let Some(home) = lock(&self.0).homes.iter_mut().find(|it| it.task == task) {
            home.has_ended = true;
        }
    }

    /// Two copies of a server that counts its tasks give two callers the same id.
    pub fn home_of(&self, task: &str, asker: &Seat) -> Option<Seat> {
        let is_theirs = |it: &&Home| it.task == task && it.seat.caller == asker.caller;
        Some(lock(&self.0).homes.iter().find(is_theirs)?.seat.clone())
    }

    /// Those whose result has not come this way.
    pub fn open_tasks(&self) -> Vec<Home> {
        lock(&self.0)
            .homes
            .iter()
            .filter(|it| !it.has_ended)
            .cloned()
            .collect()
    }
}

impl Need {
    fn is_live(&self) -> bool {
        self.calls > 0
            || self
                .task_heard_at
                .is_some_and(|it| it.elapsed() < TASK_SILENCE)
    }
}

fn request_key(seat: &Seat, id: String) -> RequestKey {
    (seat.caller.clone(), seat.session().map(String::from), id)
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::headers::{self, SESSION};

    fn seat(caller: &str) -> Seat {
        let mut headers = http::HeaderMap::new();
        headers::set(&mut headers, SESSION, Some(caller));
        let caller = Some(caller.to_owned());
        Seat { caller, headers }
    }

    #[test]
    fn equal_task_ids_do_not_lead_one_caller_to_anothers_session() {
        let sessions = Sessions::default();
        for caller in ["ann", "bob"] {
            sessions.note_task("1".to_owned(), &seat(caller));
        }
        let home = |caller| Some(sessions.home_of("1", &seat(caller))?.session()?.to_owned());
        assert_eq!(["ann", "cy"].map(home), [Some("ann".to_owned()), None]);
    }
}
