//! One instance's state, and its side of the `host` interface.
//!
//! The caller's `Imports` may borrow, and a store may not. So an import leaves its request in a
//! mailbox and suspends the pack; the caller answers, and resumes it.

use std::future::poll_fn;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Poll;

use loopx_kernel::{Error, safety};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::WasiCtx;

use crate::bindings::{host, types};
use crate::limiter::{Deadline, MemoryBudget, mib, to_usize};
use crate::log::Log;
use crate::wasi::{self, Clock, Random};
use crate::{Call, MAX_READ_BYTES, Request, Response};

pub struct Guest {
    pub deadline: Deadline,
    pub memory: MemoryBudget,
    pub log: Log,
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub clock: Clock,
    pub random: Random,
    requests: Sender<Request>,
    responses: Receiver<Response>,
}

/// The caller's end of the request and response channels.
pub struct Mailbox {
    pub requests: Receiver<Request>,
    pub responses: Sender<Response>,
}

impl Guest {
    pub fn new(call: &Call<'_>) -> (Self, Mailbox) {
        let ((ask, asked), (answer, answered)) = (channel(), channel());
        let mut table = ResourceTable::new();
        table.set_max_capacity(to_usize(call.limits.handles));
        let guest = Self {
            deadline: Deadline::after(call.limits.wall_seconds),
            memory: MemoryBudget::new(mib(call.limits.memory_mib)),
            log: Log::new(to_usize(call.limits.log_kib.saturating_mul(1024))),
            wasi: wasi::empty_context(),
            table,
            clock: Clock::starting_at(call.now),
            random: Random::seeded(call.seed),
            requests: ask,
            responses: answered,
        };
        (
            guest,
            Mailbox {
                requests: asked,
                responses: answer,
            },
        )
    }

    /// `expected` picks out the one kind of response that fits the request.
    async fn ask<T>(&mut self, request: Request, expected: fn(Response) -> Option<T>) -> Asked<T> {
        self.requests.send(request)?;
        let responses = &mut self.responses;
        let response =
            poll_fn(move |_| responses.try_recv().map_or(Poll::Pending, Poll::Ready)).await;
        self.deadline.check()?;
        match response {
            Response::Refused(why) => Ok(Err(why)),
            other => Ok(Ok(expected(other).ok_or_else(|| {
                Error::internal("an import got the wrong kind of response")
            })?)),
        }
    }
}

type Asked<T> = wasmtime::Result<Result<T, String>>;

macro_rules! only {
    ($pattern:pat => $value:expr) => {
        |response| {
            if let $pattern = response {
                Some($value)
            } else {
                None
            }
        }
    };
}

const PAGE: fn(Response) -> Option<host::Page> =
    only!(Response::Page(page) => host::Page { items: page.items, next: page.next });

impl types::Host for Guest {}

impl host::Host for Guest {
    async fn get_row(&mut self, collection: String, key: String) -> Asked<Option<String>> {
        self.ask(
            Request::GetRow { collection, key },
            only!(Response::Row(row) => row),
        )
        .await
    }

    async fn count_rows(&mut self, collection: String, query: String) -> Asked<u64> {
        self.ask(
            Request::CountRows { collection, query },
            only!(Response::Count(count) => count),
        )
        .await
    }

    async fn list_rows(&mut self, collection: String, query: String) -> Asked<host::Page> {
        self.ask(Request::ListRows { collection, query }, PAGE)
            .await
    }

    async fn list_records(&mut self, kind: String, query: String) -> Asked<host::Page> {
        self.ask(Request::ListRecords { kind, query }, PAGE).await
    }

    async fn find_files(&mut self, pattern: String) -> Asked<Vec<String>> {
        self.ask(
            Request::FindFiles { pattern },
            only!(Response::Paths(paths) => paths),
        )
        .await
    }

    async fn open_file(&mut self, path: String) -> Asked<host::File> {
        let file = only!(Response::File(file) => host::File {
            handle: file.handle, name: file.name, size: file.size
        });
        self.ask(Request::OpenFile { path }, file).await
    }

    async fn read_file(&mut self, handle: u32, offset: u64, length: u32) -> Asked<Vec<u8>> {
        let request = Request::ReadFile {
            handle,
            offset,
            length: length.min(MAX_READ_BYTES),
        };
        self.ask(request, only!(Response::Bytes(bytes) => bytes))
            .await
    }

    async fn digest_file(&mut self, handle: u32) -> Asked<String> {
        self.ask(
            Request::DigestFile { handle },
            only!(Response::Digest(digest) => digest),
        )
        .await
    }

    async fn redact(&mut self, text: String) -> wasmtime::Result<String> {
        self.deadline.check()?;
        Ok(safety::redact(&text))
    }

    async fn log(&mut self, message: String) -> wasmtime::Result<()> {
        self.log.write(message.as_bytes());
        self.log.write(b"\n");
        Ok(self.deadline.check()?)
    }
}
