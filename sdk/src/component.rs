//! The WIT's exports, for [`export!`](crate::export) alone. Nothing here is public API.

use std::marker::PhantomData;

use bindings::loopx::pack::types as wit;

use crate::action::Effect;
use crate::rows::{decode, parse};
use crate::turn::TurnReply;
use crate::{Context, Failure, Object, Pack, Proposal, Result, Value, dispatch, json};

#[allow(missing_docs, unsafe_code, clippy::all, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "pack", pub_export_macro: true, export_macro_name: "export_bindings" });
}

pub struct Exports<P>(PhantomData<P>);

impl<P: Pack> bindings::Guest for Exports<P> {
    #[expect(clippy::panic, reason = "the export cannot fail, and the host shows a panic's message to the author")]
    fn manifest() -> String {
        crate::manifest::<P>().unwrap_or_else(|failure| panic!("{failure}")).to_string()
    }

    fn detect(context: String) -> Result<Option<String>, wit::Failure> {
        Ok(P::detect(&decode(parse(&context)?)?)?.map(|signals| json!(signals).to_string()))
    }

    fn command(name: String, arguments: String, context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        let answer = pack.command(dispatch::command::<P>(&name, parse(&arguments)?)?, &cx)?;
        let body = Object::from_iter([("output".into(), answer.output.into()), ("card".into(), json!(answer.card))]);
        Ok(reply(&body.into(), answer.proposals))
    }

    fn step(context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(pack.step(&cx)?.into())
    }

    fn validate(submission: String, context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(pack.validate(decode(parse(&submission)?)?, &cx)?.into())
    }

    fn view(context: String) -> Result<String, wit::Failure> {
        let (pack, cx) = open::<P>(&context)?;
        Ok(json!(pack.view(&cx)?).to_string())
    }
}

fn open<P: Pack>(context: &str) -> Result<(P, Context)> {
    let context = parse(context)?;
    Ok((dispatch::pack(&context["settings"])?, decode(context)?))
}

fn reply(body: &Value, proposals: Vec<Proposal>) -> wit::Reply {
    let lower = |proposal: Proposal| wit::Proposal { action: proposal.action.into(), effect: proposal.effect.into() };
    wit::Reply { body: body.to_string(), proposals: proposals.into_iter().map(lower).collect() }
}

impl From<TurnReply> for wit::Reply {
    fn from(turn: TurnReply) -> Self {
        reply(&json!({"candidate": turn.candidate}), turn.proposals)
    }
}

impl From<Effect> for wit::Effect {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Suggest(words) => Self::Suggest(words),
            Effect::PutRow(name, row) => Self::PutRow(wit::Row { collection: name.into(), value: row.to_string() }),
            Effect::RecordResult(report) => Self::RecordResult(json!(report).to_string()),
            Effect::OpenGate(request) => Self::OpenGate(json!(request).to_string()),
            Effect::DraftTodo(draft) => Self::DraftTodo(json!(draft).to_string()),
            Effect::MoveTodo(step) => Self::MoveTodo(json!(step).to_string()),
            Effect::CallProvider(call) => Self::CallProvider(json!(call).to_string()),
        }
    }
}

impl From<Failure> for wit::Failure {
    fn from(Failure { code, message, hint }: Failure) -> Self {
        Self { code, message, hint }
    }
}
