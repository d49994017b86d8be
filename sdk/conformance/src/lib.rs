//! A pack that proposes whatever the file `script.json` says. The tests in `../host` run it on the
//! SDK's harness and on the real host, and compare the two.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::Bounds;

/// Where the pack reads its [`Script`].
pub const SCRIPT: &str = "script.json";

/// Proposes what a script says.
#[derive(Deserialize, JsonSchema)]
pub struct Scripted;

/// The pack's commands.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    /// Proposes the script's effects.
    Propose,
    /// Shows the pack's rows, todos, gates and receipts.
    Records,
}

/// What to answer in one command or turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    /// Provider calls, proposed in a first round.
    pub calls: Vec<Effect>,
    /// Proposed in the last round.
    pub effects: Vec<Effect>,
    /// The answer of `step`.
    pub candidate: Option<Candidate>,
    /// The answer of `validate`.
    pub verdict: Option<Candidate>,
}

/// One proposal. A `String` without a name is a todo's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Effect {
    /// A gate. If `uses` is given, it asks for that many launches with a seed up to 5.
    Gate {
        key: String,
        todo_id: Option<String>,
        uses: Option<u32>,
    },
    Draft {
        key: String,
    },
    /// A row with this key.
    Put(String),
    Delete(String),
    /// A deletion whose key has another field than the row's.
    DeleteMalformed,
    Claim(String),
    Defer(String, Until),
    Monitor(String, Vec<String>),
    Complete(String),
    Supersede(String),
    Launch {
        key: String,
        seed: u32,
    },
    Poll {
        job_id: String,
    },
    /// A suggestion by an action that does not declare one.
    Suggest,
    /// A draft by an action that does not declare one.
    Undeclared,
}

/// [`Resume`], in a form that can be read from a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Until {
    Tomorrow,
    Todo(String),
    Gate(String),
    Jobs(Vec<String>),
}

impl From<Until> for Resume {
    fn from(until: Until) -> Self {
        match until {
            Until::Tomorrow => Self::AfterSeconds(86_400),
            Until::Todo(id) => Self::Todo(id),
            Until::Gate(id) => Self::Gate(id),
            Until::Jobs(ids) => Self::Jobs(ids),
        }
    }
}

/// The pack's one kind of row.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    key: String,
}

impl Row for Note {
    const COLLECTION: &str = "notes";
    const SCHEMA: &str = "note_v0";
    const KEY: &[Key] = &[Key::field("key")];
}

const ASK: Action = Action::new("ask", "Open gates").opens_gates();
const PLAN: Action = Action::new("plan", "Draft and move todos")
    .drafts_todos()
    .moves_todos()
    .writes(&[Note::COLLECTION])
    .deletes(&[Note::COLLECTION]);
const RUN: Action = Action::new("run", "Run jobs").calls(&[Operation::Launch, Operation::Poll]);

impl Effect {
    fn propose(self) -> Result<Proposal> {
        Ok(match self {
            Effect::Gate { key, todo_id, uses } => {
                let mut gate = GateRequest::new(key, "May I?");
                if let Some(todo_id) = todo_id {
                    gate = gate.blocking(todo_id);
                }
                if let Some(uses) = uses {
                    let grant = GrantRequest::new("jobs", [Operation::Launch], "sweep");
                    gate = gate.grant(grant.uses(uses).param("seed", Bounds::range(0.0, 5.0)));
                }
                ASK.open_gate(gate)
            }
            Effect::Draft { key } => PLAN.draft(TodoDraft::new(key, "Drafted").input("n", 1)),
            Effect::Put(key) => PLAN.put(&Note { key })?,
            Effect::Delete(key) => PLAN.delete::<Note>(key),
            Effect::DeleteMalformed => PLAN.delete::<Note>(json!({"name": "a"})),
            Effect::Claim(id) => PLAN.move_todo(TodoMove::claim(id)),
            Effect::Defer(id, until) => PLAN.move_todo(TodoMove::defer(id, until.into())),
            Effect::Monitor(id, jobs) => PLAN.move_todo(TodoMove::monitor(id, jobs)),
            Effect::Complete(id) => PLAN.move_todo(TodoMove::complete(id, "report.md")),
            Effect::Supersede(id) => PLAN.move_todo(TodoMove::supersede(id, "Not needed")),
            Effect::Launch { key, seed } => {
                let call = ProviderCall::new("jobs", Operation::Launch, key).target("sweep");
                RUN.call(call.param("seed", seed).param("size", 1))
            }
            Effect::Poll { job_id } => {
                RUN.call(ProviderCall::new("jobs", Operation::Poll, "poll").job(job_id))
            }
            Effect::Suggest => ASK.suggest("Look again."),
            Effect::Undeclared => ASK.draft(TodoDraft::new("undeclared", "Drafted")),
        })
    }
}

/// Replaces `"fx-1"`, `"fx-2"` and so on in `json` with the ids of the first, second, ... write.
pub fn resolve_jobs(json: String, effect_refs: &[String]) -> String {
    effect_refs.iter().zip(1..).fold(json, |json, (id, n)| {
        json.replace(&format!("\"fx-{n}\""), &format!("\"{id}\""))
    })
}

impl Script {
    fn read(cx: &Context) -> Result<Self> {
        let receipts = cx.receipts().all()?;
        let effect_refs: Vec<_> = receipts.into_iter().map(|it| it.effect_ref).collect();
        let json = resolve_jobs(cx.open_file(SCRIPT)?.text()?, &effect_refs);
        Ok(serde_json::from_str(&json)?)
    }

    /// This round's reply, which has `candidate` if it is the last.
    fn reply(self, candidate: Option<Candidate>, cx: &Context) -> Result<TurnReply> {
        let (reply, effects) = if self.calls.is_empty() || !cx.observations.is_empty() {
            (candidate.map(TurnReply::from), self.effects)
        } else {
            (None, self.calls)
        };
        let proposals: Vec<_> = effects
            .into_iter()
            .map(Effect::propose)
            .collect::<Result<_>>()?;
        Ok(reply.unwrap_or_default().with_all(proposals))
    }
}

impl Pack for Scripted {
    const NAME: &str = "scripted";
    const VERSION: &str = "1.0.0";
    const ROWS: &[RowType] = &[RowType::of::<Note>()];
    const ACTIONS: &[Action] = &[ASK, PLAN, RUN];
    type Command = Command;

    fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
        match command {
            Command::Propose => {
                Ok(Reply::default().with_all(Script::read(cx)?.reply(None, cx)?.proposals))
            }
            Command::Records => Reply::new(&json!({
                "rows": cx.rows::<Note>().all()?,
                "todos": cx.todos().all()?,
                "gates": cx.gates().all()?,
                "receipts": cx.receipts().all()?,
            })),
        }
    }

    fn step(&self, cx: &Context) -> Result<TurnReply> {
        let mut script = Script::read(cx)?;
        Ok(match script.candidate.take() {
            Some(candidate) => script.reply(Some(candidate), cx)?,
            None => TurnReply::pass(),
        })
    }

    fn validate(&self, _: Submission, cx: &Context) -> Result<TurnReply> {
        let mut script = Script::read(cx)?;
        let verdict = script.verdict.take();
        script.reply(verdict, cx)
    }
}

loopx_sdk::export!(Scripted);
