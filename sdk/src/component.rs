//! The WIT's exports, for [`export!`](crate::export) alone. Nothing here is public API.

use std::marker::PhantomData;

use bindings::loopx::pack::types as wit;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::action::Effect;
use crate::json::{decode, parse, to_string};
use crate::row::VERSION_FIELD;
use crate::turn::{Candidate, TurnReply};
use crate::view::Card;
use crate::{Context, Failure, Object, Pack, Proposal, Result, Value, dispatch, json};

#[allow(missing_docs, unsafe_code, clippy::all, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "migrating-pack",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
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
        to_string(&crate::manifest::<P>().unwrap_or_else(|failure| panic!("{failure}")))
    }

    fn detect(context: String) -> Result<Option<String>, wit::Failure> {
        Ok(P::detect(&read(&context)?)?.map(|signals| to_string(&signals)))
    }

    fn command(
        name: String,
        arguments: String,
        context: String,
    ) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = read_context::<P>(&context)?;
        let answer = pack.command(dispatch::command::<P>(&name, parse(&arguments)?)?, &cx)?;
        Ok(reply(
            to_string(&CommandBody {
                output: answer.output,
                card: answer.card,
            }),
            answer.proposals,
        ))
    }

    fn step(context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = read_context::<P>(&context)?;
        Ok(pack.step(&cx)?.into())
    }

    fn validate(submission: String, context: String) -> Result<wit::Reply, wit::Failure> {
        let (pack, cx) = read_context::<P>(&context)?;
        Ok(pack.validate(read(&submission)?, &cx)?.into())
    }

    fn view(context: String) -> Result<String, wit::Failure> {
        let (pack, cx) = read_context::<P>(&context)?;
        Ok(to_string(&pack.view(&cx)?))
    }

    fn migrate(collection: String, rows: String) -> Result<String, wit::Failure> {
        let migrate = |row: Value| {
            let mut all = P::MIGRATIONS.iter();
            let found = all.find(|it| it.collection == collection && row[VERSION_FIELD] == it.id);
            let found = found.ok_or_else(|| Failure::bug("a row has no migration".into()))?;
            (found.run)(row)
        };
        let rows = read::<Vec<Value>>(&rows)?.into_iter().map(migrate);
        Ok(to_string(&rows.collect::<Result<Value>>()?))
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
fn read_context<P: Pack>(context: &str) -> Result<(P, Context)> {
    let context = parse(context)?;
    Ok((dispatch::pack(&context["settings"])?, decode(&context)?))
}

fn reply(body: String, proposals: Vec<Proposal>) -> wit::Reply {
    let to_wit = |proposal: Proposal| wit::Proposal {
        action: proposal.action.into(),
        effect: proposal.effect.into(),
    };
    wit::Reply {
        body,
        proposals: proposals.into_iter().map(to_wit).collect(),
    }
}

impl From<TurnReply> for wit::Reply {
    fn from(turn: TurnReply) -> Self {
        reply(
            to_string(&TurnBody {
                candidate: turn.candidate,
            }),
            turn.proposals,
        )
    }
}

impl From<Effect> for wit::Effect {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Suggest(suggestion) => Self::Suggest(suggestion),
            Effect::PutRow(name, row) => Self::PutRow(wit::Row {
                collection: name.into(),
                value: to_string(&row),
            }),
            Effect::DeleteRow(name, key) => Self::Other(wit::OtherEffect {
                kind: "delete_row".into(),
                body: to_string(&json!({"collection": name, "key": key})),
            }),
            Effect::RecordResult(report) => Self::RecordResult(to_string(&report)),
            Effect::OpenGate(request) => Self::OpenGate(to_string(&request)),
            Effect::DraftTodo(draft) => Self::DraftTodo(to_string(&draft)),
            Effect::MoveTodo(step) => Self::MoveTodo(to_string(&step)),
            Effect::CallProvider(call) => Self::CallProvider(to_string(&call)),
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
