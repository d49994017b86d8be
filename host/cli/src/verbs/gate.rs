//! `gate`.

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_kernel::Result;
use loopx_kernel::gate::Gate;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use serde::Serialize;

use crate::args::GoalFlag;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum GateVerb {
    /// Ask the owner. The gate blocks its todo, or else the whole goal, until they decide.
    Open {
        /// What the owner is to decide.
        #[arg(long, value_name = "TEXT")]
        question: String,
        /// The todo to block.
        #[arg(long, value_name = "ID")]
        todo_id: Option<String>,
        #[command(flatten)]
        goal: GoalFlag,
    },
    /// List the open gates, with what approving each would grant.
    List {
        #[command(flatten)]
        goal: GoalFlag,
        /// How many decided gates to show after the open ones.
        #[arg(long, value_name = "N", default_value_t = 5)]
        decided: usize,
    },
    /// Say yes (owner).
    Approve(Decision),
    /// Say no: the gate's todo goes to review, or its goal pauses (owner).
    Reject(Decision),
}

#[derive(Args)]
pub struct Decision {
    /// The gate.
    #[arg(long, value_name = "ID")]
    gate_id: String,
    /// Your answer, for whoever works on the todo next.
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    goal: GoalFlag,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    gate: Gate,
    /// The grant in the host's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    terms: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    void: Option<String>,
}

fn shown(project: &Project, gate: Gate) -> Result<Shown> {
    Ok(Shown {
        terms: gate.terms(),
        void: project.void_grant(&gate)?,
        gate,
    })
}

fn describe(Shown { gate, terms, void }: &Shown) -> String {
    let covers = gate.todo_id.as_deref().unwrap_or(if gate.covers_goal() {
        "the whole goal"
    } else {
        "no todo"
    });
    let status = name_of(&gate.status);
    let details = [
        ("Grant", terms),
        ("Void", void),
        ("Owner's note", &gate.note),
    ];
    let details: String = details
        .iter()
        .filter_map(|(label, text)| Some(format!("  - {label}: {}\n", inline(text.as_ref()?))))
        .collect();
    format!(
        "- {} ({status}, on {covers}). {} asks: {}\n{details}",
        gate.gate_id,
        gate.opened_by,
        inline(&gate.question)
    )
}

impl GateVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let gate = match self {
            Self::List { goal, decided } => {
                let gates = project
                    .list_gates(goal.id(), decided)?
                    .into_iter()
                    .map(|gate| shown(project, gate))
                    .collect::<Result<Vec<_>>>()?;
                let text = if gates.is_empty() {
                    "There are no gates.\n".into()
                } else {
                    gates.iter().map(describe).collect::<String>()
                };
                return Ok(Reply::of("gates", gates).with_text(text));
            }
            Self::Open {
                question,
                todo_id,
                goal,
            } => project.open_gate(goal.id(), todo_id.as_deref(), &question),
            Self::Approve(Decision {
                gate_id,
                note,
                goal,
            }) => project.decide_gate(goal.id(), &gate_id, true, note.as_deref()),
            Self::Reject(Decision {
                gate_id,
                note,
                goal,
            }) => project.decide_gate(goal.id(), &gate_id, false, note.as_deref()),
        };
        let gate = shown(project, gate?)?;
        Ok(Reply::of("gate", &gate).with_text(describe(&gate)))
    }
}
