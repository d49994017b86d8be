//! stdout and stderr go to the log, which is never full.

use bytes::Bytes;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::cli::{stderr, stdout};
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamResult};

use crate::guest::Guest;
use crate::log::Log;

const WRITE_PERMIT: usize = 64 << 10;

struct LogStream {
    log: Log,
    write: fn(&Log, &[u8]),
}

#[wasmtime_wasi::async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        (self.write)(&self.log, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_PERMIT)
    }
}

impl Guest {
    fn open_stream(&mut self, write: fn(&Log, &[u8])) -> Result<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(LogStream {
            log: self.log.clone(),
            write,
        });
        Ok(self.table.push(stream)?)
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.open_stream(Log::write)
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.open_stream(Log::write_stderr)
    }
}
