//! `gate`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    ApproveGate, GateList, GateReply, GateView, ListGates, OpenGate, RejectGate, RevokeGate,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;

use crate::client::Client;
use crate::draw::Draw;

#[derive(Subcommand)]
pub enum GateVerb {
    Open(OpenGate),
    List(ListGates),
    Approve(ApproveGate),
    Reject(RejectGate),
    Revoke(RevokeGate),
}

impl GateVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Open(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Approve(request) => client.send(request),
            Self::Reject(request) => client.send(request),
            Self::Revoke(request) => client.send(request),
        }
    }
}

fn describe(GateView { gate, terms, void }: &GateView) -> String {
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

impl Draw for GateReply {
    fn draw(&self) -> String {
        describe(&self.gate)
    }
}

impl Draw for GateList {
    fn draw(&self) -> String {
        if self.gates.is_empty() {
            "There are no gates.\n".into()
        } else {
            self.gates.iter().map(describe).collect()
        }
    }
}
