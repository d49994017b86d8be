//! What a pack writes to its log, stdout and stderr. Only the end is kept, so writing never fails.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use loopx_kernel::safety;

/// What Rust's panic hook prints before the place and the message.
const PANIC_MARK: &str = "panicked at ";
const MAX_PANIC_BYTES: usize = 2_048;

#[derive(Clone)]
pub struct Log(Arc<Mutex<Buffer>>);

struct Buffer {
    tail: VecDeque<u8>,
    capacity: usize,
    /// The start of the last panic report. A long report would push its own start out of the tail.
    panic: Option<Vec<u8>>,
}

impl Log {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(Buffer {
            tail: VecDeque::new(),
            capacity,
            panic: None,
        })))
    }

    pub fn write(&self, bytes: &[u8]) {
        let Buffer { tail, capacity, .. } = &mut *self.buffer();
        tail.extend(&bytes[bytes.len().saturating_sub(*capacity)..]);
        tail.drain(..tail.len().saturating_sub(*capacity));
    }

    pub fn write_stderr(&self, bytes: &[u8]) {
        self.write(bytes);
        let (text, panic) = (String::from_utf8_lossy(bytes), &mut self.buffer().panic);
        let (report, more) = match (text.split_once(PANIC_MARK), panic) {
            (Some((_, rest)), panic) => (panic.insert(Vec::new()), rest.as_bytes()),
            (None, Some(report)) => (report, bytes),
            (None, None) => return,
        };
        report.extend(
            more.iter()
                .take(MAX_PANIC_BYTES.saturating_sub(report.len())),
        );
    }

    pub fn text(&self) -> String {
        let Buffer { tail, capacity, .. } = &mut *self.buffer();
        let text = String::from_utf8_lossy(tail.make_contiguous());
        // Truncate again: lossy decoding turns each invalid byte into three.
        safety::printable(&text[text.ceil_char_boundary(text.len().saturating_sub(*capacity))..])
    }

    /// The place, a line break and the message.
    pub fn panic_report(&self) -> Option<String> {
        self.buffer()
            .panic
            .as_deref()
            .map(|report| String::from_utf8_lossy(report).into_owned())
    }

    fn buffer(&self) -> MutexGuard<'_, Buffer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
