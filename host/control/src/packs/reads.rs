//! Answers a pack's imports from one snapshot, and remembers what it was told.

use loopx_kernel::gate::{Gate, PackGate};
use loopx_kernel::intent::Intent;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::{Page, RecordQuery, RowQuery, page_size};
use loopx_kernel::pack::limits::{Limit, Limits, MIB};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use loopx_kernel::safety::Secrets;
use loopx_kernel::todo::Todo;
use loopx_kernel::{Code, Error, GoalId, Result, Time, TodoId};
use loopx_sandbox::{Imports, Request, Response};
use loopx_store::{Ledger, LedgerName, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::Files;
use super::trace;

/// The imports of a pack that may read no state: every answer is empty.
pub(crate) struct NoState;

impl Imports for NoState {
    fn answer(&mut self, request: &Request) -> Result<Response> {
        Ok(match request {
            Request::GetRow { .. } => Response::Row(None),
            Request::CountRows { .. } => Response::Count(0),
            Request::ListRows { .. } | Request::ListRecords { .. } => {
                Response::Page(Page::default())
            }
            Request::FindFiles { .. } => Response::Paths(Vec::new()),
            _ => Response::Refused("there are no files".into()),
        })
    }
}

/// One pack's state in one goal.
#[derive(Clone, Copy)]
pub(crate) struct State<'a> {
    pub store: &'a Store,
    pub registry: &'a Registry,
    pub manifest: &'a Manifest,
    pub goal_id: &'a GoalId,
    pub now: Time,
}

/// The questions that a pack asked of the store, each with a digest of its answer.
#[derive(Default)]
pub(crate) struct ReadSet(Vec<(Request, u64)>);

fn fingerprint(response: &Response) -> u64 {
    use std::hash::{Hash, Hasher};
    let mut hash = std::hash::DefaultHasher::new();
    match response {
        Response::Row(row) => row.hash(&mut hash),
        Response::Page(page) => (&page.items, &page.next).hash(&mut hash),
        other => format!("{other:?}").hash(&mut hash),
    }
    hash.finish()
}

impl ReadSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn still_holds(&self, state: State<'_>) -> Result<bool> {
        for (request, seen) in &self.0 {
            if fingerprint(&or_refused(state.answer(request))?) != *seen {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub(crate) struct Reads<'a> {
    pub pack: &'a str,
    pub limits: &'a Limits,
    pub secrets: &'a Secrets,
    /// None for a pack that is not enabled, or has no goal.
    pub state: Option<State<'a>>,
    pub files: &'a mut Files,
    pub read_set: ReadSet,
    pub host_bytes: u64,
}

/// The most queries in one call. A pack that needs more should page through rows.
const MAX_QUESTIONS: usize = 200_000;

/// Turns an error that the pack caused into a refusal that it can handle. Others end the call.
fn or_refused(answer: Result<Response>) -> Result<Response> {
    match answer {
        Err(error)
            if matches!(
                error.code,
                Code::InvalidArgument
                    | Code::NotFound
                    | Code::OutOfScope
                    | Code::IoFailed
                    | Code::LimitExceeded
            ) =>
        {
            Ok(Response::Refused(format!("{error}. {}", error.hint)))
        }
        other => other,
    }
}

impl Imports for Reads<'_> {
    fn answer(&mut self, request: &Request) -> Result<Response> {
        let response = self.serve(request)?;
        trace::read(self.secrets, request, &response);
        Ok(response)
    }
}

impl Reads<'_> {
    fn serve(&mut self, request: &Request) -> Result<Response> {
        let answer = match request {
            Request::FindFiles { pattern } => self.files.find(pattern).map(Response::Paths),
            Request::OpenFile { .. } if self.files.handles.len() as u64 >= self.limits.handles => {
                Err(self.limits.overrun(self.pack, Limit::Handles))
            }
            Request::OpenFile { path } => self
                .files
                .open_scoped(&self.files.read_scope.clone(), path)
                .map(Response::File),
            Request::ReadFile {
                handle,
                offset,
                length,
            } => self
                .files
                .read(*handle, *offset, (*length).into())
                .map(Response::Bytes),
            Request::DigestFile { handle } => self.digest(*handle),
            _ if self.read_set.0.len() >= MAX_QUESTIONS => {
                let message = format!(
                    "pack `{}` made more than {MAX_QUESTIONS} queries in one call",
                    self.pack
                );
                let hint = "The pack's author can page through rows instead.";
                Err(Error::new(Code::PackReadExceeded, message, hint))
            }
            _ => {
                let response = or_refused(
                    self.state
                        .map_or_else(|| NoState.answer(request), |state| state.answer(request)),
                )?;
                self.host_bytes += request.size() as u64;
                self.check_read_limit()?;
                self.read_set
                    .0
                    .push((request.clone(), fingerprint(&response)));
                Ok(response)
            }
        };
        match (request, &answer) {
            (_, Ok(Response::Paths(found))) => self.files.note_lookup(found),
            (Request::OpenFile { path }, Err(_)) => {
                self.files.note_lookup(std::slice::from_ref(path))
            }
            _ => {}
        }
        or_refused(answer)
    }
    /// The sandbox counts what the pack receives; this counts what the host reads or keeps for it.
    fn check_read_limit(&self) -> Result<()> {
        if self.host_bytes > self.limits.read_mib.saturating_mul(MIB) {
            return Err(self.limits.overrun(self.pack, Limit::Read));
        }
        Ok(())
    }

    fn digest(&mut self, handle: u32) -> Result<Response> {
        self.host_bytes = self
            .host_bytes
            .saturating_add(self.files.handle(handle)?.facts.size);
        self.check_read_limit()?;
        self.files.digest(handle).map(Response::Digest)
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| {
        let message = format!("the key or query is malformed: {cause}");
        let hint = "See the pack reference.";
        Error::invalid(message, hint)
    })
}

impl State<'_> {
    fn answer(&self, request: &Request) -> Result<Response> {
        let (Request::GetRow { collection, .. }
        | Request::CountRows { collection, .. }
        | Request::ListRows { collection, .. }) = request
        else {
            return match request {
                Request::ListRecords { kind, query } => {
                    self.records(kind, &parse(query)?).map(Response::Page)
                }
                other => NoState.answer(other),
            };
        };
        match (self.ledger(collection)?, request) {
            (Some(ledger), Request::GetRow { key, .. }) => {
                self.store.row(&ledger, &parse(key)?).map(Response::Row)
            }
            (Some(ledger), Request::CountRows { query, .. }) => self
                .store
                .count_rows(&ledger, &parse::<RowQuery>(query)?)
                .map(Response::Count),
            (Some(ledger), Request::ListRows { query, .. }) => self
                .store
                .page_of_rows(&ledger, &parse::<RowQuery>(query)?)
                .map(Response::Page),
            _ => NoState.answer(request),
        }
    }

    fn ledger(&self, collection: &str) -> Result<Option<Ledger>> {
        if self.manifest.collection(collection).is_none() {
            return Err(not_found(
                "collection",
                collection,
                self.manifest
                    .collections
                    .iter()
                    .map(|collection| &collection.name),
            ));
        }
        self.store.ledger(LedgerName {
            goal_id: self.goal_id,
            pack: &self.manifest.name,
            collection,
        })
    }

    fn records(&self, kind: &str, query: &RecordQuery) -> Result<Page> {
        let pack = self.manifest.name.as_str();
        let wanted = |key: Option<&str>, todo_id: Option<&TodoId>| {
            query
                .key_prefix
                .as_ref()
                .is_none_or(|prefix| key.is_some_and(|key| key.starts_with(prefix)))
                && query
                    .todo_id
                    .as_ref()
                    .is_none_or(|wanted| todo_id == Some(wanted))
        };
        match kind {
            "todos" => {
                let board = self.store.board(self.goal_id, self.now)?;
                let todos = self.store.of_pack::<Todo>(self.goal_id, pack)?;
                let current = todos
                    .iter()
                    .map(|todo| board.todo(&todo.todo_id).unwrap_or(todo));
                page(
                    current.filter(|todo| wanted(todo.key.as_deref(), Some(&todo.todo_id))),
                    query,
                )
            }
            "gates" => {
                let pack_digest = self.registry.authority(pack, Some(self.goal_id)).digest();
                let board = self.store.board(self.goal_id, self.now)?;
                let void = |gate: &Gate| {
                    let provider_digest = self
                        .registry
                        .provider_digest(&gate.grant.as_ref()?.provider);
                    gate.void(&pack_digest, provider_digest.as_deref(), &board)
                };
                let gates = self.store.of_pack::<Gate>(self.goal_id, pack)?.into_iter();
                page(
                    gates
                        .filter(|gate| wanted(gate.key.as_deref(), gate.todo_id.as_ref()))
                        .map(|gate| PackGate {
                            void: void(&gate),
                            gate,
                        }),
                    query,
                )
            }
            "receipts" => {
                let receipts = self
                    .store
                    .of_pack::<Intent>(self.goal_id, pack)?
                    .into_iter()
                    .map(|intent| intent.receipt);
                page(
                    receipts.filter(|receipt| wanted(Some(&receipt.key), receipt.todo_id.as_ref())),
                    query,
                )
            }
            other => Err(not_found(
                "kind of record",
                other,
                ["todos", "gates", "receipts"],
            )),
        }
    }
}

fn page(records: impl Iterator<Item = impl Serialize>, query: &RecordQuery) -> Result<Page> {
    let skip = query.after.as_deref().map_or(Ok(0), parse::<usize>)?;
    let size = page_size(query.limit);
    let mut rest = records
        .skip(skip)
        .map(|record| serde_json::to_string(&record).map_err(Error::internal));
    let items = rest.by_ref().take(size).collect::<Result<_>>()?;
    Ok(Page {
        items,
        next: rest.next().map(|_| (skip + size).to_string()),
    })
}
