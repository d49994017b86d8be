//! The harness's calls to a pack, and the rounds of provider calls between them.

use super::commit::{authorise, denial};
use super::imports::State;
use super::{Harness, arguments};
use crate::action::Effect;
use crate::provider::{JobReport, JobState, Observation, Operation, ProviderCall, ReceiptState};
use crate::records::TodoStatus;
use crate::turn::{Candidate, Submission, TurnReply};
use crate::{Context, File, Pack, Proposal, Reply, Result, Signals, Value, dispatch, json};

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
    /// The write lost its authority before it was tried.
    Cancelled,
    /// The polled job is in this state, and has these artifacts.
    Job(JobState, Vec<String>),
    /// The fetch, or the poll of a URL, gave these bytes.
    File(Vec<u8>),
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
        let (proposals, reply) = self.rounds(self.context.clone(), call, |_, _| Ok(()))?;
        Ok(reply.with_all(proposals))
    }

    /// Runs `step` on a todo, and writes its candidate back. A waiting todo is taken to be due.
    pub fn step(&mut self, todo_id: &str) -> Result<TurnReply> {
        self.turn(todo_id, P::step, None)
    }

    /// Runs `validate` on an executor's candidate, and writes back the pack's verdict, or else that candidate.
    pub fn validate(&mut self, todo_id: &str, candidate: Candidate) -> Result<TurnReply> {
        let submission = Submission {
            candidate,
            receipt: self.executor.clone(),
        };
        self.turn(
            todo_id,
            |pack, cx| pack.validate(submission.clone(), cx),
            Some(&submission.candidate),
        )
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
            return self.state.lend(|| call(cx));
        }
        let (opened, collections) = (self.state.opened.clone(), self.state.collections.clone());
        State {
            opened,
            collections,
            ..State::default()
        }
        .lend(|| call(cx))
    }

    fn turn(
        &mut self,
        todo_id: &str,
        export: impl Fn(&P, &Context) -> Result<TurnReply>,
        submitted: Option<&Candidate>,
    ) -> Result<TurnReply> {
        let todo = self.todo(todo_id)?.clone();
        if !matches!(
            todo.status,
            TodoStatus::Open | TodoStatus::Deferred | TodoStatus::Monitoring
        ) {
            return Err(denial(
                "illegal_transition",
                format!("{todo_id} is not runnable: it is {:?}", todo.status),
            ));
        }
        if self.state.is_blocked(todo_id) {
            return Err(denial(
                "owner_gate_required",
                format!("an open gate blocks {todo_id}"),
            ));
        }
        self.state.opened.clear();
        let cx = Context {
            todo: Some(todo),
            ..self.context.clone()
        };
        let now = cx.now.clone();
        let call = |pack: &P, cx: &Context| {
            export(pack, cx).map(|reply| (reply.proposals, reply.candidate))
        };
        let (proposals, candidate) = self.rounds(cx, call, |state, candidate| {
            candidate
                .as_ref()
                .or(submitted)
                .map_or(Ok(()), |candidate| {
                    state.write_back(todo_id, candidate, &now)
                })
        })?;
        Ok(TurnReply {
            candidate,
            proposals,
        })
    }

    /// `finish` commits with the last reply's proposals.
    fn rounds<B>(
        &mut self,
        mut cx: Context,
        export: impl Fn(&P, &Context) -> Result<(Vec<Proposal>, B)>,
        finish: impl Fn(&mut State, &B) -> Result<()>,
    ) -> Result<(Vec<Proposal>, B)> {
        let mut all = Vec::new();
        for round in 1.. {
            let pack = self.pack()?;
            let (proposals, body) = self.call(&cx, |cx| export(&pack, cx))?;
            if !cx.writes {
                return Ok((proposals, body));
            }
            if round > ROUNDS
                && proposals
                    .iter()
                    .any(|proposal| matches!(proposal.effect, Effect::CallProvider(_)))
            {
                break;
            }
            let (mut next, mut calls) = (self.state.clone(), Vec::new());
            for proposal in &proposals {
                authorise(proposal, P::ACTIONS, &cx.contract)?;
                if let Effect::CallProvider(call) = &proposal.effect {
                    if !cx
                        .provider(&call.provider)
                        .is_some_and(|provider| provider.offers(call.operation))
                    {
                        let why = format!(
                            "no listed provider `{}` offers {:?}",
                            call.provider, call.operation
                        );
                        return Err(denial("capability_not_ready", why));
                    }
                    calls.push(call.clone());
                }
                next.apply(
                    &proposal.effect,
                    cx.todo.as_ref().map(|todo| todo.todo_id.as_str()),
                    &cx.now,
                )?;
            }
            all.extend(proposals);
            if calls.is_empty() {
                finish(&mut next, &body)?;
                self.state = next;
                return Ok((all, body));
            }
            self.state = next;
            cx.observations
                .extend(calls.iter().map(|call| self.observe(call)));
        }
        Err(denial(
            "pack_too_many_rounds",
            format!("the pack still calls providers after {ROUNDS} rounds"),
        ))
    }

    fn observe(&mut self, call: &ProviderCall) -> Observation {
        let (provider, key) = (call.provider.clone(), call.key.clone());
        let mut seen = Observation {
            provider,
            key,
            operation: call.operation,
            ..Observation::default()
        };
        if let Some(receipt) = self.state.receipt_mut(call) {
            if receipt.state == ReceiptState::Pending {
                (receipt.state, receipt.error) = match (self.providers)(call) {
                    Answer::Failed(why) => (ReceiptState::Failed, Some(why)),
                    Answer::Unknown => (
                        ReceiptState::Unknown,
                        Some("the provider cannot say".into()),
                    ),
                    Answer::Cancelled => (ReceiptState::Cancelled, Some("its grant lapsed".into())),
                    Answer::Done | Answer::Job(..) | Answer::File(_) => (ReceiptState::Done, None),
                };
                if receipt.state == ReceiptState::Done {
                    receipt.external_id = Some(format!("external-{}", receipt.effect_ref));
                    if matches!(
                        call.operation,
                        Operation::Launch | Operation::Restart | Operation::Sync
                    ) {
                        (receipt.job_id, receipt.job_state) =
                            (Some(receipt.effect_ref.clone()), Some(JobState::Queued));
                    }
                }
            }
            seen.receipt = Some(receipt.clone());
            return seen;
        }
        match (self.providers)(call) {
            Answer::Job(state, artifacts) => {
                let started = self
                    .state
                    .receipts
                    .iter_mut()
                    .filter(|it| call.job_id.as_ref() == Some(&it.effect_ref));
                started.for_each(|receipt| receipt.job_state = Some(state));
                seen.job = Some(JobReport {
                    state,
                    artifacts,
                    workspace_created: true,
                    exit_code: None,
                });
            }
            Answer::File(bytes) => {
                let file = self
                    .state
                    .issue(call.artifact.as_ref().unwrap_or(&call.key), bytes.into());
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
