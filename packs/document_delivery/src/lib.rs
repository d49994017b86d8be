//! Takes a document from a generator, past the owner, to a channel, exactly once.
//!
//! The host's gates and receipts say what was approved and sent. The pack's rows only summarise
//! them.

mod approval;
mod delivery;
mod generation;
mod route;
mod rows;
mod view;

use loopx_sdk::prelude::*;

pub use crate::rows::{DeliveryCompleted, DraftReady};

const RECORD_DRAFT: Action =
    Action::new("record_draft", "Record a checked draft").writes(&[DraftReady::COLLECTION]);
const REQUEST_APPROVAL: Action =
    Action::new("request_approval", "Ask the owner to approve a draft").opens_gates();
const DELIVER: Action = Action::new(
    "deliver_document",
    "Send an approved draft, and record its receipt",
)
.calls(&[Operation::Deliver])
.writes(&[DeliveryCompleted::COLLECTION])
.records_results();

/// Checks a generated document, asks the owner, and delivers the approved bytes once.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct DocumentDelivery {
    /// The channel, where a todo names none. It can be left out if only one is listed.
    channel: Option<String>,
    /// The channel's target, where a todo names none. It can be left out if there is only one.
    target: Option<String>,
    /// Where the draft must be, where a todo names no path.
    path: Option<String>,
    /// The only executor whose drafts count. Otherwise, any named executor's do.
    generator: Option<String>,
    /// How long an approval holds.
    #[schemars(range(min = 1, max = 8784))]
    approval_hours: u32,
}

impl Default for DocumentDelivery {
    fn default() -> Self {
        Self {
            channel: None,
            target: None,
            path: None,
            generator: None,
            approval_hours: 24,
        }
    }
}

/// The pack's commands.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    /// Lists documents with their stage and evidence, newest first.
    List {
        /// Show only this todo's document.
        todo_id: Option<Token>,
        /// The most documents to show.
        #[serde(default = "default_limit")]
        limit: u32,
    },
}

fn default_limit() -> u32 {
    20
}

impl Pack for DocumentDelivery {
    const NAME: &str = "document_delivery";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROWS: &[RowType] = &[
        RowType::of::<DraftReady>(),
        RowType::of::<DeliveryCompleted>(),
    ];
    const ACTIONS: &[Action] = &[RECORD_DRAFT, REQUEST_APPROVAL, DELIVER];
    type Command = Command;

    fn command(&self, Command::List { todo_id, limit }: Command, cx: &Context) -> Result<Reply> {
        view::list(todo_id.as_deref(), limit as usize, cx)
    }

    fn step(&self, cx: &Context) -> Result<TurnReply> {
        let todo = cx.todo()?;
        let Some(draft) = cx.rows::<DraftReady>().get(todo.todo_id.as_str())? else {
            return generation::start(self, cx);
        };
        let receipts = cx.receipts().of_todo(&todo.todo_id).all()?;
        match delivery::settle_earlier_send(&draft, &receipts, cx)? {
            Some(reply) => Ok(reply),
            None => approval::step(self, draft, &receipts, cx),
        }
    }

    fn validate(&self, submission: Submission, cx: &Context) -> Result<TurnReply> {
        generation::validate(self, &submission, cx)
    }

    fn view(&self, cx: &Context) -> Result<View> {
        view::view(cx)
    }

    fn detect(cx: &Context) -> Result<Option<Signals>> {
        const DOCUMENTS: [&str; 8] = [
            "document",
            "report",
            "memo",
            "newsletter",
            "digest",
            "brief",
            "material",
            "note",
        ];
        const VERBS: [&str; 7] = [
            "deliver",
            "delivery",
            "send",
            "submit",
            "publish",
            "email",
            "circulate",
        ];
        let is_delivery = |text: &String| {
            let text = text.to_ascii_lowercase();
            let words = || {
                text.split(|c: char| !c.is_alphanumeric())
                    .map(|word| word.trim_end_matches('s'))
            };
            words().any(|word| DOCUMENTS.contains(&word))
                && words().any(|word| VERBS.contains(&word))
        };
        let Some(goal) = &cx.goal else {
            return Ok(None);
        };
        let reasons = [
            is_delivery(&goal.objective).then_some("objective_delivers_a_document"),
            goal.todo_texts
                .iter()
                .any(is_delivery)
                .then_some("todo_delivers_a_document"),
        ];
        let confidence = if reasons.contains(&None) {
            Confidence::Low
        } else {
            Confidence::Medium
        };
        Ok(
            Some(Signals::new(confidence, reasons.into_iter().flatten()))
                .filter(|it| !it.reason_codes.is_empty()),
        )
    }
}

loopx_sdk::export!(DocumentDelivery);
