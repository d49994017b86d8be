//! The WIT's exports, for [`export!`](crate::export) alone. Nothing here is public API.

use std::marker::PhantomData;

use bindings::loopx::pack::types as wit;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::action::Effect;
use crate::json::{decode, parse, text};
use crate::turn::{Candidate, TurnReply};
use crate::view::Card;
use crate::{Context, Failure, Object, Pack, Proposal, Result, dispatch};

#[allow(missing_docs, unsafe_code, clippy::all, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "pack", pub_export_macro: true, export_macro_name: "export_bindings" });
}

pub struct Exports<P>(PhantomData<P>);

impl<P: Pack> bindings::Guest for Exports<P> {
    #[expect(
        clippy::panic,
        reason = "the export cannot fail, and the host shows a panic's message to the author"
    )]
    fn manifest() -> String {
        if let Some(saved) = P::SAVED_MANIFEST {
            return saved.into();
        }
        text(&crate::manifest::<P>().unwrap_or_else(|failure| panic!("{failure}")))
    }

    fn detect(context: String) -> Result<Option<String>, wit::Failure> {
        Ok(P::detect(&read(&context)?)?.map(|signals| text(&signals)))
    }

    fn command(
        name: String,
        arguments: String,
        context: String,
    ) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        let answer = pack.command(dispatch::command::<P>(&name, parse(&arguments)?)?, &cx)?;
        Ok(reply(
            text(&CommandBody {
                output: answer.output,
                card: answer.card,
            }),
            answer.proposals,
        ))
    }

    fn step(context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(pack.step(&cx)?.into())
    }

    fn validate(submission: String, context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(pack.validate(read(&submission)?, &cx)?.into())
    }

    fn view(context: String) -> Result<String, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(text(&pack.view(&cx)?))
    }
}

#[derive(Serialize)]
struct CommandBody {
    output: Object,
    card: Option<Card>,
}

#[derive(Serialize)]
struct TurnBody {
    candidate: Option<Candidate>,
}

fn read<T: DeserializeOwned>(json: &str) -> Result<T> {
    Ok(decode(&parse(json)?)?)
}

#[inline(never)]
fn open<P: Pack>(context: &str) -> Result<(P, Context)> {
    let context = parse(context)?;
    Ok((dispatch::pack(&context["settings"])?, decode(&context)?))
}

fn reply(body: String, proposals: Vec<Proposal>) -> wit::Reply {
    let lower = |proposal: Proposal| wit::Proposal {
        action: proposal.action.into(),
        effect: proposal.effect.into(),
    };
    wit::Reply {
        body,
        proposals: proposals.into_iter().map(lower).collect(),
    }
}

impl From<TurnReply> for wit::Reply {
    fn from(turn: TurnReply) -> Self {
        reply(
            text(&TurnBody {
                candidate: turn.candidate,
            }),
            turn.proposals,
        )
    }
}

impl From<Effect> for wit::Effect {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Suggest(words) => Self::Suggest(words),
            Effect::PutRow(name, row) => Self::PutRow(wit::Row {
                collection: name.into(),
                value: text(&row),
            }),
            Effect::RecordResult(report) => Self::RecordResult(text(&report)),
            Effect::OpenGate(request) => Self::OpenGate(text(&request)),
            Effect::DraftTodo(draft) => Self::DraftTodo(text(&draft)),
            Effect::MoveTodo(step) => Self::MoveTodo(text(&step)),
            Effect::CallProvider(call) => Self::CallProvider(text(&call)),
        }
    }
}

impl From<Failure> for wit::Failure {
    fn from(
        Failure {
            code,
            message,
            hint,
        }: Failure,
    ) -> Self {
        Self {
            code,
            message,
            hint,
        }
    }
}
