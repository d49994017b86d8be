//! The harness's calls to a pack, and the rounds of provider calls between them.

use super::imports::State;
use super::{Harness, arguments, denial, policy};
use crate::action::Effect;
use crate::provider::{JobReport, JobState, Observation, ProviderCall};
use crate::records::Gate;
use crate::turn::{Candidate, Submission, TurnReply};
use crate::{
    Autonomy, Context, File, Pack, Proposal, Reply, Result, Signals, Value, dispatch, json,
};

/// The host's default for `limits.rounds`.
const ROUNDS: usize = 16;

/// What a provider says to a call, for [`Harness::on_call`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Answer {
    /// The write happened.
    Done,
    /// The write did not happen, or the read gave nothing, for this reason.
    Failed(String),
    /// The provider cannot say whether the write happened.
    Unknown,
    /// The write lost its authority before it was tried. Its grant gets the use back.
    Cancelled,
    /// The polled job is in this state, and has these artifacts.
    Job(JobState, Vec<String>),
    /// The fetch, or the poll of a URL, gave these bytes.
    File(Vec<u8>),
}

/// What the rounds of one command or turn gave.
struct Rounds<B> {
    /// The proposals of the replies that called providers. They are committed.
    earlier: Vec<Proposal>,
    /// The proposals of the last reply. They are not committed yet.
    last: Vec<Proposal>,
    /// The rest of the last reply.
    body: B,
}

impl<P: Pack> Harness<P> {
    /// Runs a command. `arguments` is an object keyed by field name, with a path for each file.
    ///
    /// The reply is the last round's, with the proposals of every round.
    pub fn command(&mut self, name: &str, arguments: Value) -> Result<Reply> {
        self.state.opened.clear();
        let arguments =
            arguments::prepare(&self.manifest.clone()?, name, &arguments, &mut self.state)?;
        let call = |pack: &P, cx: &Context| {
            let mut reply = pack.command(dispatch::command::<P>(name, arguments.clone())?, cx)?;
            Ok((std::mem::take(&mut reply.proposals), reply))
        };
        let cx = self.context.clone();
        let Rounds {
            earlier,
            last,
            body,
        } = self.rounds(&cx, call)?;
        self.commit(&cx, &last)?;
        Ok(body.with_all(earlier).with_all(last))
    }

    /// Runs `step` on a todo, and writes its candidate back. A todo that waits for a time, a todo
    /// or a job is taken to be due.
    pub fn step(&mut self, todo_id: &str) -> Result<TurnReply> {
        self.turn(todo_id, P::step, None)
    }

    /// Runs `validate` on an executor's candidate, and writes back the pack's verdict, or else that
    /// candidate. As in the host, the pack is asked only about progress and completion, and a claim
    /// that the pack passes on must name its evidence.
    pub fn validate(&mut self, todo_id: &str, candidate: Candidate) -> Result<TurnReply> {
        let submission = Submission {
            candidate,
            receipt: self.executor.clone(),
        };
        let claim = &submission.candidate;
        let validate = |pack: &P, cx: &Context| {
            if claim.result_kind.is_validated() {
                pack.validate(submission.clone(), cx)
            } else {
                Ok(TurnReply::pass())
            }
        };
        self.turn(todo_id, validate, Some(claim))
    }

    /// Runs `view`, and gives its JSON.
    pub fn view(&mut self) -> Result<Value> {
        let pack = self.pack()?;
        Ok(json!(self.call(&self.context.clone(), |cx| pack.view(cx))?))
    }

    /// Runs `detect`.
    pub fn detect(&mut self) -> Result<Option<Signals>> {
        self.call(&self.context.clone(), P::detect)
    }

    fn pack(&self) -> Result<P> {
        let known = &self.manifest.as_ref().map_err(Clone::clone)?["settings"]["properties"];
        if let Some((key, _)) = self
            .settings
            .as_object()
            .into_iter()
            .flatten()
            .find(|(key, _)| known[key].is_null())
        {
            return Err(denial(
                "registry_invalid",
                format!("the pack has no setting `{key}`"),
            ));
        }
        dispatch::pack(if self.context.contract.enabled {
            &self.settings
        } else {
            &Value::Null
        })
    }

    /// A pack that is not enabled sees its file arguments, and no state.
    fn call<T>(&mut self, cx: &Context, call: impl FnOnce(&Context) -> T) -> T {
        if cx.contract.enabled {
            return self.state.with_imports(|| call(cx));
        }
        let (opened, collections) = (self.state.opened.clone(), self.state.collections.clone());
        State {
            opened,
            collections,
            ..State::default()
        }
        .with_imports(|| call(cx))
    }

    fn turn(
        &mut self,
        todo_id: &str,
        export: impl Fn(&P, &Context) -> Result<TurnReply>,
        submitted: Option<&Candidate>,
    ) -> Result<TurnReply> {
        policy::check_autonomy(&self.context.contract, Autonomy::Advisory)?;
        let cx = Context {
            todo: Some(self.state.start_turn(todo_id)?),
            ..self.context.clone()
        };
        self.state.opened.clear();
        let receipts_before = self.state.receipts.clone();
        let Rounds {
            earlier,
            last,
            body: candidate,
        } = self.rounds(&cx, |pack, cx| {
            export(pack, cx).map(|reply| (reply.proposals, reply.candidate))
        })?;
        let lacks_evidence =
            |it: &Candidate| it.result_kind.is_validated() && it.evidence.is_none();
        if candidate.is_none() && submitted.is_some_and(lacks_evidence) {
            let message = "the pack gave no verdict, and the executor named no evidence";
            return Err(denial("validation_failed", message));
        }
        let verdict = candidate.as_ref().or(submitted).filter(|_| cx.writes);
        // A gate from an earlier round holds validated work back, unless this reply asks it again.
        let is_asked_again =
            |gate: &Gate| policy::gate_requests(&last).any(|it| it.key == gate.key);
        if verdict.is_some_and(|it| it.result_kind.is_validated())
            && !self
                .state
                .blocking_gate(todo_id)
                .is_some_and(is_asked_again)
        {
            self.state.check_unblocked(todo_id)?;
        }
        self.commit(&cx, &last)?;
        if let Some(verdict) = verdict {
            self.state
                .write_back(todo_id, verdict, &receipts_before, &cx.now)?;
        }
        Ok(TurnReply {
            candidate,
            proposals: [earlier, last].concat(),
        })
    }

    /// Calls the pack until a reply has no provider calls, and commits every reply before that one.
    fn rounds<B>(
        &mut self,
        cx: &Context,
        export: impl Fn(&P, &Context) -> Result<(Vec<Proposal>, B)>,
    ) -> Result<Rounds<B>> {
        let (mut cx, mut earlier) = (cx.clone(), Vec::new());
        for round in 0..=ROUNDS {
            let pack = self.pack()?;
            let (last, body) = self.call(&cx, |cx| export(&pack, cx))?;
            let calls = last.iter().filter_map(|proposal| match &proposal.effect {
                Effect::CallProvider(call) => Some(call),
                _ => None,
            });
            if !cx.writes || calls.clone().next().is_none() {
                return Ok(Rounds {
                    earlier,
                    last,
                    body,
                });
            }
            if round < ROUNDS {
                self.commit(&cx, &last)?;
                cx.observations.extend(calls.map(|call| self.observe(call)));
                earlier.extend(last);
            }
        }
        let message = format!("the pack still calls providers after {ROUNDS} rounds");
        Err(denial("pack_too_many_rounds", message))
    }

    fn commit(&mut self, cx: &Context, proposals: &[Proposal]) -> Result<()> {
        if cx.writes {
            self.state = policy::admit(&self.state, cx, P::ACTIONS, proposals)?;
        }
        Ok(())
    }

    fn observe(&mut self, call: &ProviderCall) -> Observation {
        let mut seen = Observation {
            provider: call.provider.clone(),
            key: call.key.clone(),
            operation: call.operation,
            ..Observation::default()
        };
        if call.operation.is_write() {
            seen.receipt = self.state.dispatch(call, || (self.providers)(call));
            return seen;
        }
        match (self.providers)(call) {
            Answer::Job(state, artifacts) => {
                for receipt in &mut self.state.receipts {
                    // The host remembers how a job ended, whatever its provider says later.
                    let has_ended = matches!(
                        receipt.job_state,
                        Some(JobState::Succeeded | JobState::Failed | JobState::Stopped)
                    );
                    if call.job_id.as_ref() == Some(&receipt.effect_ref) && !has_ended {
                        receipt.job_state = Some(state);
                    }
                }
                seen.job = Some(JobReport {
                    state,
                    artifacts,
                    workspace_created: true,
                    ..JobReport::default()
                });
            }
            Answer::File(bytes) => {
                let file = self
                    .state
                    .new_handle(call.artifact.as_ref().unwrap_or(&call.key), bytes.into());
                seen.file = Some(File::new(file.handle, file.name, file.size));
            }
            Answer::Failed(why) => seen.error = Some(why),
            Answer::Done | Answer::Unknown | Answer::Cancelled => {
                seen.error = Some("the read gave nothing".into())
            }
        }
        seen
    }
}
