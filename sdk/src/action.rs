//! Actions: the names that an owner allows, and the only way to make a proposal.

use crate::effects::{GateRequest, ResultReport, TodoDraft, TodoMove};
use crate::provider::{Operation, ProviderCall};
use crate::rows::key_object;
use crate::{Autonomy, Result, Row, Value, json};

/// A named set of effects, which the owner lists under `allowed_actions`.
///
/// Declare it as a constant, list it in [`Pack::ACTIONS`](crate::Pack::ACTIONS), and make proposals
/// with it. The host denies an effect that the action does not declare.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// const PLAN: Action = Action::new("plan_work", "Draft new todos").drafts_todos().suggests();
///
/// let reply = Reply::default()
///     .with(PLAN.draft(TodoDraft::new("retry/42", "Run the flaky test alone")))
///     .with(PLAN.suggest("Look at the test's timeout."));
/// assert_eq!(reply.proposals[0].action(), "plan_work");
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Action {
    name: &'static str,
    description: &'static str,
    suggests: bool,
    records_results: bool,
    opens_gates: bool,
    drafts_todos: bool,
    moves_todos: bool,
    collections: &'static [&'static str],
    deletes_from: &'static [&'static str],
    operations: &'static [Operation],
}

impl Action {
    /// An action with no effects yet. The name is in snake case; the owner reads the description.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            suggests: false,
            records_results: false,
            opens_gates: false,
            drafts_todos: false,
            moves_todos: false,
            collections: &[],
            deletes_from: &[],
            operations: &[],
        }
    }

    /// Declares [`suggest`](Self::suggest).
    pub const fn suggests(self) -> Self {
        Self {
            suggests: true,
            ..self
        }
    }

    /// Declares [`put`](Self::put), into these collections.
    pub const fn writes(self, collections: &'static [&'static str]) -> Self {
        Self {
            collections,
            ..self
        }
    }

    /// Declares [`delete`](Self::delete), from these collections. An action that also writes can do
    /// both in all of its collections.
    pub const fn deletes(self, deletes_from: &'static [&'static str]) -> Self {
        Self {
            deletes_from,
            ..self
        }
    }

    /// Declares [`record`](Self::record).
    pub const fn records_results(self) -> Self {
        Self {
            records_results: true,
            ..self
        }
    }

    /// Declares [`open_gate`](Self::open_gate).
    pub const fn opens_gates(self) -> Self {
        Self {
            opens_gates: true,
            ..self
        }
    }

    /// Declares [`draft`](Self::draft).
    pub const fn drafts_todos(self) -> Self {
        Self {
            drafts_todos: true,
            ..self
        }
    }

    /// Declares [`move_todo`](Self::move_todo).
    pub const fn moves_todos(self) -> Self {
        Self {
            moves_todos: true,
            ..self
        }
    }

    /// Declares [`call`](Self::call), with these operations.
    pub const fn calls(self, operations: &'static [Operation]) -> Self {
        Self { operations, ..self }
    }

    /// The name under `allowed_actions`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The autonomy at which all that it declares is possible.
    pub fn autonomy(&self) -> Autonomy {
        if self.operations.iter().any(|operation| operation.is_write()) {
            Autonomy::Delivery
        } else if self.effects().any(|effect| effect != "suggest") {
            Autonomy::Advisory
        } else {
            Autonomy::SuggestOnly
        }
    }

    /// Proposes a suggestion for the caller. It needs no permission, and is never stored as a
    /// result.
    pub fn suggest(&self, suggestion: impl Into<String>) -> Proposal {
        self.propose(Effect::Suggest(suggestion.into()))
    }

    /// Proposes to write a row, in place of any with its key.
    #[inline(never)]
    pub fn put<R: Row>(&self, row: &R) -> Result<Proposal> {
        Ok(self.propose(Effect::PutRow(R::COLLECTION, row.to_json()?)))
    }

    /// Proposes to delete the row with this key, if there is one. The key is given as to
    /// [`Rows::get`](crate::Rows::get).
    pub fn delete<R: Row>(&self, key: impl Into<Value>) -> Proposal {
        self.propose(Effect::DeleteRow(
            R::COLLECTION,
            key_object(R::KEY, key.into()),
        ))
    }

    /// Proposes a result event.
    pub fn record(&self, report: ResultReport) -> Proposal {
        self.propose(Effect::RecordResult(report))
    }

    /// Proposes a question for the owner.
    pub fn open_gate(&self, request: GateRequest) -> Proposal {
        self.propose(Effect::OpenGate(request))
    }

    /// Proposes a todo, which does not run until the owner accepts it.
    pub fn draft(&self, draft: TodoDraft) -> Proposal {
        self.propose(Effect::DraftTodo(draft))
    }

    /// Proposes to move a todo that is assigned to the pack. A turn's own todo moves by its
    /// candidate instead.
    pub fn move_todo(&self, step: TodoMove) -> Proposal {
        self.propose(Effect::MoveTodo(step))
    }

    /// Proposes a provider call. See [`provider`](crate::provider).
    pub fn call(&self, call: ProviderCall) -> Proposal {
        self.propose(Effect::CallProvider(call))
    }

    fn propose(&self, effect: Effect) -> Proposal {
        Proposal {
            action: self.name,
            effect,
        }
    }

    fn effects(&self) -> impl Iterator<Item = &'static str> {
        let effects = [
            (self.suggests, "suggest"),
            (!self.collections.is_empty(), "put_row"),
            (!self.deletes_from.is_empty(), "delete_row"),
            (self.records_results, "record_result"),
            (self.opens_gates, "open_gate"),
            (self.drafts_todos, "draft_todo"),
            (self.moves_todos, "move_todo"),
            (!self.operations.is_empty(), "call_provider"),
        ];
        effects
            .into_iter()
            .filter_map(|(declared, effect)| declared.then_some(effect))
    }

    fn all_collections(&self) -> Vec<&'static str> {
        let more = self
            .deletes_from
            .iter()
            .filter(|name| !self.collections.contains(name));
        self.collections.iter().chain(more).copied().collect()
    }

    pub(crate) fn declaration(&self) -> Value {
        json!({
            "name": self.name,
            "description": self.description,
            "effects": self.effects().collect::<Vec<_>>(),
            "collections": self.all_collections(),
            "operations": self.operations,
        })
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn declares(&self, effect: &Effect) -> bool {
        match effect {
            Effect::Suggest(_) => self.suggests,
            Effect::PutRow(name, _) => {
                !self.collections.is_empty() && self.all_collections().contains(name)
            }
            Effect::DeleteRow(name, _) => {
                !self.deletes_from.is_empty() && self.all_collections().contains(name)
            }
            Effect::RecordResult(_) => self.records_results,
            Effect::OpenGate(_) => self.opens_gates,
            Effect::DraftTodo(_) => self.drafts_todos,
            Effect::MoveTodo(_) => self.moves_todos,
            Effect::CallProvider(call) => self.operations.contains(&call.operation),
        }
    }
}

/// An action's name and one effect. An [`Action`] makes it, a reply carries it, and the host's
/// policy decides.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a proposal does nothing until a reply carries it"]
pub struct Proposal {
    pub(crate) action: &'static str,
    pub(crate) effect: Effect,
}

impl Proposal {
    /// The name of its action.
    pub fn action(&self) -> &'static str {
        self.action
    }

    /// As the host prints it, for tests: `{"action": NAME, EFFECT: BODY}`, with the effect in snake
    /// case.
    pub fn to_json(&self) -> Value {
        let (kind, body) = match &self.effect {
            Effect::Suggest(suggestion) => ("suggest", json!(suggestion)),
            Effect::PutRow(collection, row) => {
                ("put_row", json!({"collection": collection, "row": row}))
            }
            Effect::DeleteRow(collection, key) => {
                ("delete_row", json!({"collection": collection, "key": key}))
            }
            Effect::RecordResult(report) => ("record_result", json!(report)),
            Effect::OpenGate(request) => ("open_gate", json!(request)),
            Effect::DraftTodo(draft) => ("draft_todo", json!(draft)),
            Effect::MoveTodo(step) => ("move_todo", json!(step)),
            Effect::CallProvider(call) => ("call_provider", json!(call)),
        };
        json!({"action": self.action, kind: body})
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Suggest(String),
    PutRow(&'static str, Value),
    DeleteRow(&'static str, Value),
    RecordResult(ResultReport),
    OpenGate(GateRequest),
    DraftTodo(TodoDraft),
    MoveTodo(TodoMove),
    CallProvider(ProviderCall),
}
