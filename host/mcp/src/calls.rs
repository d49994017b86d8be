//! Runs tool calls on a few threads. A burst waits its turn, and slow calls have threads of their
//! own, so that they hold up no quick one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use loopx_api::Response;
use loopx_control::{Envelope, Host, Location, Project};
use loopx_kernel::safety::Secrets;
use loopx_kernel::{Code, Error, Object, Result};
use loopx_os::Cancellation;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use crate::connection::Connection;
use crate::kept::KeptStores;
use crate::{packs, verbs};

const QUICK_THREADS: usize = 4;
const SLOW_THREADS: usize = 16;
/// The argument that says how long a turn's call may take before it returns early.
pub const WAIT_ARGUMENT: &str = "wait_seconds";
/// Below the 300 s after which Codex gives up on a call.
pub const DEFAULT_WAIT_SECONDS: u64 = 240;
/// The tools that can return early. Their turn's id finds the call again.
pub const RESUMABLE_TOOLS: [&str; 2] = ["turn_run", "turn_submit"];

/// A call that has begun.
#[derive(Clone)]
pub struct Call {
    /// Its arguments, by which a repeat is told from another call for the same turn.
    arguments: Object,
    answer: watch::Receiver<Option<Object>>,
    pub cancellation: Cancellation,
}

/// A call, and how long its caller waits for it.
pub struct Awaited {
    pub call: Call,
    /// The time after which to give this answer instead.
    pub early_answer: Option<(Duration, Object)>,
}

#[derive(Clone)]
pub struct Calls {
    pub host: Arc<Host>,
    pub location: Location,
    pub envelope: Envelope,
    quick: Arc<Semaphore>,
    slow: Arc<Semaphore>,
    kept: KeptStores,
    /// The resumable calls that are running, by tool and turn.
    resumable: Arc<Mutex<HashMap<(String, String), Call>>>,
}

pub fn failure(error: Error) -> Object {
    Response::<()>::from(Err(error)).to_json(&Secrets::default())
}

async fn run_on<T: Send + 'static>(
    threads: &Semaphore,
    cancellation: &Cancellation,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let _thread = threads.acquire().await.map_err(Error::internal)?;
    if cancellation.is_cancelled() {
        let message = "the call was cancelled before it began";
        return Err(Error::new(Code::Interrupted, message, "Call again."));
    }
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Error::internal("loopx panicked"))
}

impl Call {
    pub async fn answer(&mut self) -> Object {
        let answer = self
            .answer
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|answer| answer.clone());
        answer.unwrap_or_else(|| failure(Error::internal("loopx panicked")))
    }
}

impl Calls {
    pub fn new(host: Arc<Host>, location: Location, envelope: Envelope) -> Self {
        let [quick, slow] =
            [QUICK_THREADS, SLOW_THREADS].map(|count| Arc::new(Semaphore::new(count)));
        Self {
            host,
            location,
            envelope,
            quick,
            slow,
            kept: KeptStores::default(),
            resumable: Arc::default(),
        }
    }

    /// Does quick work that the server itself needs.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let calls = self.clone();
        let ask = move || {
            work(&Connection {
                project: Project::new(calls.host, calls.location),
                envelope: calls.envelope,
            })
        };
        run_on(&self.quick, &self.envelope.cancellation, ask).await
    }

    /// Runs a tool. Gives its answer, and when to close the connection if that is kept.
    fn call_tool(
        self,
        name: &str,
        arguments: Object,
        cancellation: Cancellation,
    ) -> (Object, Option<Instant>) {
        // A turn or a pack's command would put the upkeep off for as long as it runs.
        let (project, until) = if name == "todo" || verbs::is_quick(name, &arguments) {
            let (kept, until) = self.kept.take();
            (
                Project::with_kept(self.host, self.location, kept),
                Some(until),
            )
        } else {
            (Project::new(self.host, self.location), None)
        };
        let envelope = Envelope {
            cancellation,
            ..self.envelope
        };
        let connection = Connection { project, envelope };
        let answer = verbs::call(&connection, name, &arguments)
            .unwrap_or_else(|| packs::call(&connection, name, arguments))
            .unwrap_or_else(|error| connection.to_json(&Response::<()>::from(Err(error))));
        let Some((kept, until)) = connection.project.into_kept().zip(until) else {
            return (answer, None);
        };
        self.kept.put(kept, until);
        (answer, Some(until))
    }

    /// Closes the kept connections that are due by `time`, or all.
    async fn close_kept(&self, time: Option<Instant>) {
        for kept in self.kept.take_due(time) {
            let calls = self.clone();
            let close =
                move || Project::new(calls.host, calls.location).close(&calls.envelope, kept);
            // The calls have been answered, so these go to the client's log.
            for warning in tokio::task::spawn_blocking(close).await.unwrap_or_default() {
                (self.envelope.progress.say)(&format!("warning: {warning}"));
            }
        }
    }

    /// Waits until every call has ended.
    pub async fn finish(&self) {
        drop(self.slow.acquire_many(SLOW_THREADS as u32).await);
        drop(self.quick.acquire_many(QUICK_THREADS as u32).await);
        self.close_kept(None).await;
    }

    /// Starts a call, or finds the running one that it repeats.
    pub fn begin(&self, name: &str, mut arguments: Object) -> Result<Awaited> {
        if !RESUMABLE_TOOLS.contains(&name) {
            return Ok(Awaited {
                call: self.spawn(name, arguments),
                early_answer: None,
            });
        }
        let seconds = arguments
            .remove(WAIT_ARGUMENT)
            .map_or(Some(DEFAULT_WAIT_SECONDS), |given| given.as_u64());
        let seconds = seconds.ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("`{WAIT_ARGUMENT}` has the wrong type"),
                "Give a whole number.",
            )
        })?;
        if name == "turn_run" && !arguments.contains_key("turn_id") {
            arguments.insert("turn_id".into(), json!(loopx_control::new_turn_id()?));
        }
        let Some(turn_id) = arguments
            .get("turn_id")
            .and_then(Value::as_str)
            .map(String::from)
        else {
            return Ok(Awaited {
                call: self.spawn(name, arguments),
                early_answer: None,
            });
        };

        let mut resumable = self
            .resumable
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let key = (name.to_owned(), turn_id.clone());
        let is_repeat = |call: &&Call| {
            arguments
                .iter()
                .all(|(name, value)| call.arguments.get(name) == Some(value))
        };
        let call = match resumable.get(&key).filter(is_repeat) {
            Some(earlier) => earlier.clone(),
            None => self.spawn(name, arguments),
        };
        resumable.insert(key, call.clone());
        let next = format!(
            "The turn goes on. Call {name} again with turn_id {turn_id} to wait for its result."
        );
        let running = json!({"ok": true, "running": true, "turn": {"turn_id": turn_id, "finished": false}, "next": next});
        Ok(Awaited {
            call,
            early_answer: Some((Duration::from_secs(seconds), loopx_api::fields_of(&running))),
        })
    }

    /// Forgets a call whose answer has been given, so that a repeat goes to the store.
    pub fn forget(&self, call: &Call) {
        self.resumable
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|_, other| !other.answer.same_channel(&call.answer));
    }

    fn spawn(&self, name: &str, arguments: Object) -> Call {
        let ((sender, answer), cancellation) =
            (watch::channel(None), self.envelope.cancellation.child());
        let call = Call {
            arguments: arguments.clone(),
            answer,
            cancellation: cancellation.clone(),
        };
        let (calls, name) = (self.clone(), name.to_owned());
        tokio::spawn(async move {
            let threads = if verbs::is_quick(&name, &arguments) {
                &calls.quick
            } else {
                &calls.slow
            };
            let (own, token) = (calls.clone(), cancellation.clone());
            let called = move || own.call_tool(&name, arguments, token);
            let (answer, kept_until) = run_on(threads, &cancellation, called)
                .await
                .unwrap_or_else(|error| (failure(error), None));
            sender.send_replace(Some(answer));
            if let Some(until) = kept_until {
                tokio::time::sleep_until(until).await;
                calls.close_kept(Some(until)).await;
            }
        });
        call
    }
}
