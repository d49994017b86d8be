//! Lanes, the card and `list`. All are derived on each call, and none is stored.

use loopx_sdk::prelude::*;
use loopx_sdk::records::{GateStatus, Todo, TodoStatus};

use crate::rows::{DeliveryCompleted, DraftReady, TargetScope, short_digest};
use crate::{approval, delivery};

const LANE_ITEMS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
struct Stage {
    lane: &'static str,
    label: &'static str,
}

const DRAFTING: Stage = Stage {
    lane: "drafting",
    label: "Waiting for a draft",
};
const AWAITING_APPROVAL: Stage = Stage {
    lane: "awaiting_approval",
    label: "Waiting for approval",
};
const APPROVED: Stage = Stage {
    lane: "approved",
    label: "Approved, and not yet sent",
};
const UNCONFIRMED: Stage = Stage {
    lane: "unconfirmed",
    label: "Handed to the channel, and not yet confirmed",
};
const IN_REVIEW: Stage = Stage {
    lane: "in_review",
    label: "Stopped until the owner accepts the todo",
};
const DELIVERED: Stage = Stage {
    lane: "delivered",
    label: "Delivered",
};

struct Document {
    todo_id: String,
    stage: Stage,
    row_fields: Value,
    facts: Vec<(&'static str, String)>,
}

impl Document {
    fn unfinished(todo: &Todo, cx: &Context) -> Result<Self> {
        let id = todo.todo_id.as_str();
        let gate = approval::latest_gate(id, cx)?;
        let stage = match gate.as_ref().map(|gate| (gate.status, gate.void.is_some())) {
            _ if todo.status == TodoStatus::Review => IN_REVIEW,
            _ if cx
                .receipts()
                .of_todo(id)
                .all()?
                .iter()
                .any(delivery::may_have_arrived) =>
            {
                UNCONFIRMED
            }
            Some((GateStatus::Approved, false)) => APPROVED,
            Some((GateStatus::Open | GateStatus::Approved, _)) => AWAITING_APPROVAL,
            _ => DRAFTING,
        };
        let draft = cx.rows::<DraftReady>().get(id)?;
        let mut facts = draft
            .as_ref()
            .map(|it| facts(&it.path, &it.digest, &it.target_scope))
            .unwrap_or_default();
        facts.extend(gate.map(|gate| ("Gate", gate.gate_id)));
        facts.extend(
            todo.note
                .clone()
                .filter(|_| stage == IN_REVIEW)
                .map(|note| ("Why", note)),
        );
        let row_fields =
            draft.map_or_else(|| Ok(json!({"todo_id": id})), |draft| draft.to_json())?;
        Ok(Self {
            todo_id: id.into(),
            stage,
            row_fields,
            facts,
        })
    }

    fn delivered(row: DeliveryCompleted) -> Result<Self> {
        let (row_fields, mut facts) = (
            row.to_json()?,
            facts(&row.path, &row.digest, &row.target_scope),
        );
        facts.extend([
            ("Gate", row.approval_receipt.gate_id),
            ("Message", row.message_id),
        ]);
        Ok(Self {
            todo_id: row.todo_id,
            stage: DELIVERED,
            row_fields,
            facts,
        })
    }

    fn add_to(&self, card: Card) -> Card {
        let card = card.text(format!("{}: {}", self.todo_id, self.stage.label));
        self.facts
            .iter()
            .fold(card, |card, (label, value)| card.fact(label, value))
    }

    fn into_json(mut self) -> Value {
        self.row_fields["stage"] = self.stage.lane.into();
        self.row_fields
    }
}

fn facts(path: &str, digest: &str, scope: &TargetScope) -> Vec<(&'static str, String)> {
    vec![
        ("File", path.into()),
        ("SHA-256", short_digest(digest).into()),
        ("To", scope.to_string()),
    ]
}

/// Every unfinished document, and then at most `delivered` delivered ones, each newest first.
fn documents(delivered: usize, cx: &Context) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for todo in cx.todos().all()?.iter().rev() {
        let has_ended = matches!(todo.status, TodoStatus::Done | TodoStatus::Superseded);
        if !has_ended
            && cx
                .rows::<DeliveryCompleted>()
                .get(todo.todo_id.as_str())?
                .is_none()
        {
            documents.push(Document::unfinished(todo, cx)?);
        }
    }
    for row in cx
        .rows::<DeliveryCompleted>()
        .descending()
        .limit(delivered)
        .iter()
    {
        documents.push(Document::delivered(row?)?);
    }
    Ok(documents)
}

fn card(documents: &[Document]) -> Card {
    documents
        .iter()
        .fold(Card::new("Document delivery"), |card, document| {
            document.add_to(card)
        })
}

/// A lane for each stage, and a card of the newest documents.
pub fn view(cx: &Context) -> Result<View> {
    let mut documents = documents(LANE_ITEMS, cx)?;
    if documents.is_empty() {
        return Ok(View::new());
    }
    let mut view = View::new();
    for stage in [
        DRAFTING,
        AWAITING_APPROVAL,
        APPROVED,
        UNCONFIRMED,
        IN_REVIEW,
        DELIVERED,
    ] {
        let todo_ids = || {
            documents
                .iter()
                .filter(|it| it.stage == stage)
                .map(|it| &it.todo_id)
        };
        let count = if stage == DELIVERED {
            cx.rows::<DeliveryCompleted>().count()?
        } else {
            todo_ids().count() as u64
        };
        view = view.lane(Lane::new(stage.lane, count).items(todo_ids().take(LANE_ITEMS)));
    }
    documents.truncate(if cx.detailed { LANE_ITEMS } else { 1 });
    let stages: Vec<_> = documents
        .iter()
        .map(|it| json!({"todo_id": it.todo_id, "stage": it.stage.lane}))
        .collect();
    Ok(view.card(card(&documents)).handoff("documents", stages))
}

/// The `list` command.
pub fn list(todo_id: Option<&str>, limit: usize, cx: &Context) -> Result<Reply> {
    if cx.goal.is_none() || !cx.contract.enabled {
        let hint = "Name a goal with --goal-id, in which the owner has enabled document_delivery.";
        return Err(Failure::invalid(
            "documents are kept in a goal where the pack is enabled",
            hint,
        ));
    }
    let mut documents = documents(if todo_id.is_some() { 0 } else { limit }, cx)?;
    if let Some(todo_id) = todo_id {
        documents.retain(|document| document.todo_id == todo_id);
        documents.extend(
            cx.rows()
                .get(todo_id)?
                .map(Document::delivered)
                .transpose()?,
        );
        if documents.is_empty() {
            return Err(Failure::invalid(
                format!("{todo_id} has no document"),
                "Leave out --todo-id to see them all.",
            ));
        }
    }
    documents.truncate(limit);
    let card = if documents.is_empty() {
        card(&[]).text("No documents yet.")
    } else {
        card(&documents)
    };
    let documents: Vec<_> = documents.into_iter().map(Document::into_json).collect();
    Ok(Reply::new(&json!({"documents": documents}))?.card(card))
}
