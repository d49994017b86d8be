//! Runs a pack natively, under plain `cargo test`, against a host in memory.
//!
//! The [`Harness`] prepares arguments, judges proposals, and applies them whole or not at all. It
//! keeps rows, todos, gates, grants and receipts, runs the rounds of provider calls, and writes a
//! turn's candidate back. Where the host would overrule a turn and end it as failed, the harness
//! returns the reason as an error.
//!
//! It has no sandbox, limits, clock, leases, public-safety checks or schema checks. It does not
//! check a call's parameters, target or artifact against its provider, or that the files named as
//! evidence exist. It lets a pack shorten any wait, where the host may ask the owner first.
//! `loopx pack test` runs a component under the real limits and policy.
//!
//! ```
//! use loopx_sdk::prelude::*;
//! use loopx_sdk::testing::Harness;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Announce;
//!
//! const SEND: Action = Action::new("send_news", "Send the news")
//!     .opens_gates()
//!     .calls(&[Operation::Deliver]);
//!
//! impl Pack for Announce {
//!     const NAME: &str = "announce";
//!     const VERSION: &str = "1.0.0";
//!     const ACTIONS: &[Action] = &[SEND];
//!     type Command = ();
//!
//!     fn step(&self, cx: &Context) -> Result<TurnReply> {
//!         let news = cx.open_file("news.md")?;
//!         if cx.observation("news").is_some() {
//!             return Ok(Candidate::completion("Tried to send the news").into());
//!         }
//!         if cx.gates().last()?.is_some_and(|gate| gate.usable_grant().is_some()) {
//!             let call = ProviderCall::new("mail", Operation::Deliver, "news").target("team");
//!             return Ok(TurnReply::pass().with(SEND.call(call.content(&news))));
//!         }
//!         let grant = GrantRequest::new("mail", [Operation::Deliver], "team").content(&news);
//!         let gate = GateRequest::new("news", "Send it?").blocking(&cx.todo()?.todo_id);
//!         Ok(Candidate::wait_for_gate("Asked the owner").with(SEND.open_gate(gate.grant(grant))))
//!     }
//! }
//!
//! let mut host = Harness::<Announce>::new();
//! host.file("news.md", "We shipped.");
//! host.provider(json!({"name": "mail", "operations": {"deliver": {}}}))?;
//! let todo = host.add_todo("Tell the team", json!({}));
//! host.step(&todo)?;
//! assert!(host.state.receipts.is_empty());
//! host.approve("gate-1")?.step(&todo)?;
//! assert_eq!((host.state.receipts.len(), host.state.spent), (1, 1));
//! # Ok::<(), Failure>(())
//! ```

// This module repeats the host's rules, because the SDK must build without the host's sources.
// The tests in `sdk/conformance` of the loopx repository keep the two alike.

mod arguments;
mod calls;
pub(crate) mod imports;
mod policy;
mod todos;
mod turns;
mod writes;

use std::marker::PhantomData;

pub use calls::Answer;
pub use imports::{State, digest};

use crate::json::decode;
use crate::provider::ProviderCall;
use crate::records::{GateStatus, Todo};
use crate::turn::{Executor, ExecutorReceipt};
use crate::{Autonomy, Context, Contract, Failure, Goal, Pack, Result, Row, Value, manifest};

/// A host in memory for the pack `P`. It starts with one goal, in which every action of the pack is
/// allowed.
pub struct Harness<P> {
    /// What each call is told. Change the goal, the contract, the time or the quota here.
    pub context: Context,
    /// What the host keeps. Change it to set up a test, and read it to see what happened.
    pub state: State,
    /// What [`validate`](Self::validate) says of the executor: a named one, `executor`, that exited
    /// with 0.
    pub executor: ExecutorReceipt,
    settings: Value,
    manifest: Result<Value>,
    providers: Box<dyn FnMut(&ProviderCall) -> Answer>,
    pack: PhantomData<P>,
}

impl<P: Pack> Default for Harness<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Pack> Harness<P> {
    /// A harness with no state. If the pack's manifest cannot be derived, each call fails with the
    /// reason.
    pub fn new() -> Self {
        let now = "2030-01-01T00:00:00.000Z".to_owned();
        let allowed_actions = P::ACTIONS
            .iter()
            .map(|action| action.name().into())
            .collect();
        let contract = Contract {
            enabled: true,
            autonomy: Autonomy::Delivery,
            allowed_actions,
            ..Contract::default()
        };
        let goal = Some(Goal {
            id: "test-goal".into(),
            ..Goal::default()
        });
        let manifest = manifest::<P>();
        let collections = manifest
            .as_ref()
            .map(|manifest| manifest["collections"].clone())
            .unwrap_or_default();
        Self {
            executor: ExecutorReceipt {
                turn_id: "turn-1".into(),
                executor: Executor::Named("executor".into()),
                exit_code: Some(0),
                finished_at: now.clone(),
            },
            context: Context {
                now,
                goal,
                contract,
                writes: true,
                detailed: true,
                ..Context::default()
            },
            state: State {
                collections,
                ..State::default()
            },
            settings: Value::Null,
            manifest,
            providers: Box::new(|_| Answer::Done),
            pack: PhantomData,
        }
    }

    /// Sets the pack's own keys in its registry entry.
    pub fn settings(&mut self, settings: Value) -> &mut Self {
        self.settings = settings;
        self
    }

    /// Writes a file inside `read_scope`. A `File` argument is given as this path.
    /// An absolute path stands for a file outside the project.
    pub fn file(&mut self, path: &str, contents: impl AsRef<[u8]>) -> &mut Self {
        self.state
            .files
            .insert(path.into(), contents.as_ref().into());
        self
    }

    /// Removes a file.
    pub fn remove_file(&mut self, path: &str) -> &mut Self {
        self.state.files.remove(path);
        self
    }

    /// Lists a provider, given as the JSON of a [`Provider`](crate::provider::Provider).
    pub fn provider(&mut self, provider: Value) -> Result<&mut Self> {
        self.context.providers.push(decode(&provider)?);
        Ok(self)
    }

    /// Sets how providers answer; at first, always [`Answer::Done`]. A repeated write does not
    /// reach them.
    pub fn on_call(&mut self, answer: impl FnMut(&ProviderCall) -> Answer + 'static) -> &mut Self {
        self.providers = Box::new(answer);
        self
    }

    /// Stores a row.
    pub fn put<R: Row>(&mut self, row: &R) -> Result<&mut Self> {
        self.state.put_row(R::COLLECTION, row.to_json()?)?;
        Ok(self)
    }

    /// The stored rows of one type, in the order of their first write.
    pub fn rows<R: Row>(&mut self) -> Result<Vec<R>> {
        self.inspect(|cx| cx.rows().all())
    }

    /// The stored rows of a collection as JSON, whatever their types.
    pub fn collection(&self, name: &str) -> Vec<&Value> {
        self.state
            .rows
            .iter()
            .filter(|row| row.collection == name)
            .map(|row| &row.value)
            .collect()
    }

    /// Runs any code that needs a [`Context`], such as a function that reads a file.
    pub fn inspect<T>(&mut self, read: impl FnOnce(&Context) -> T) -> T {
        self.state.with_imports(|| read(&self.context))
    }

    /// `todo add --pack`: adds an open todo with an object of inputs, and returns its id.
    pub fn add_todo(&mut self, text: &str, input: Value) -> String {
        let input = input.as_object().cloned().unwrap_or_default();
        self.state.add_todo(
            Todo {
                text: text.into(),
                input,
                ..Todo::default()
            },
            &self.context.now,
        )
    }

    /// The todo as it is now.
    pub fn todo(&mut self, todo_id: &str) -> Result<&mut Todo> {
        self.state.todo_mut(todo_id)
    }

    /// `todo accept`: opens a draft, a deferred todo or a todo in review.
    pub fn accept(&mut self, todo_id: &str) -> Result<&mut Self> {
        self.state.accept(todo_id)?;
        Ok(self)
    }

    /// `gate approve`. Gates are numbered from `gate-1`. To let a grant lapse, set its gate's
    /// `void`.
    pub fn approve(&mut self, gate_id: &str) -> Result<&mut Self> {
        self.state
            .decide(gate_id, GateStatus::Approved, &self.context.now)?;
        Ok(self)
    }

    /// `gate reject`, which also puts the gate's todo in review, unless that is a draft.
    pub fn reject(&mut self, gate_id: &str) -> Result<&mut Self> {
        self.state
            .decide(gate_id, GateStatus::Rejected, &self.context.now)?;
        Ok(self)
    }
}

/// A refusal, under the `error_code` that the host gives for it.
fn denial(code: &str, message: impl Into<String>) -> Failure {
    Failure::new(
        code,
        message,
        "The harness refused this, as the host would.",
    )
}
