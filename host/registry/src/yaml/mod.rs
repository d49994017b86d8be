//! YAML as people write it: read with line numbers, and edited without disturbing the rest of the
//! file.
//!
//! The parser is serde-saphyr's. The tree is our own, because serde's data model loses what we
//! need: how a scalar was spelt (`1234e5` may be a commit), and which values share an anchor.

mod assignment;
mod coerce;
mod draft;
mod edit;
#[cfg(test)]
mod edit_tests;
mod node;
mod reader;
mod scalar;
mod source;
mod splice;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use loopx_kernel::schema::Violation;
use serde_json::Value;

pub use self::assignment::assign;
pub use self::edit::{Edit, Step, edit};
use self::node::Node;
pub use self::source::decode;

/// The largest file that is read.
pub const MAX_BYTES: usize = 1 << 20;
/// The deepest nesting, with aliases expanded.
pub const MAX_DEPTH: usize = 64;
/// The most keys and values, with aliases expanded.
pub const MAX_NODES: usize = 100_000;
/// The most text, with aliases expanded.
pub const MAX_EXPANDED_BYTES: usize = 8 << 20;

/// A parsed file. It knows the line and the spelling of every value.
#[derive(Clone, Debug)]
pub struct Document {
    /// Null for an empty or comment-only file.
    pub value: Value,
    root: Arc<Node>,
}

/// What is wrong with a file, where, and how to correct it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct YamlError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    pub hint: String,
}

impl YamlError {
    fn new(line: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
            hint: hint.into(),
        }
    }
}

/// Reads one document by YAML 1.2's core schema, with merge keys.
pub fn parse(text: &str) -> Result<Document, YamlError> {
    let root = reader::read(source::split_bom(text).1)?;
    Ok(Document {
        value: root.to_value(),
        root,
    })
}

impl Document {
    /// The line of the key or item at `pointer`, or of its nearest ancestor that exists.
    pub fn line_of(&self, pointer: &str) -> usize {
        self.root
            .along(pointer)
            .last()
            .map_or(self.root.line, |entry| entry.line)
    }

    /// The violation, with the line that its pointer leads to.
    pub fn locate(&self, violation: Violation) -> YamlError {
        YamlError::new(
            self.line_of(&violation.pointer),
            violation.message,
            violation.hint,
        )
    }

    /// Takes out the value at `pointer`, and says whether there was one. The others keep their
    /// lines.
    pub fn remove(&mut self, pointer: &str) -> bool {
        let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
        let path: Vec<String> = pointer.split('/').skip(1).map(unescape).collect();
        let exists = !path.is_empty() && self.value.pointer(pointer).is_some();
        if exists {
            self.root = self.root.without(&path);
            self.value = self.root.to_value();
        }
        exists
    }

    /// Reads the scalars under `pointer` as their author meant them, given the JSON Schema for that
    /// place.
    pub fn coerce(&mut self, pointer: &str, schema: &Value) {
        let node = self
            .root
            .along(pointer)
            .fold(&self.root, |_, entry| &entry.node);
        let exists = self.root.along(pointer).count() == pointer.matches('/').count();
        if let Some(value) = self.value.pointer_mut(pointer).filter(|_| exists) {
            coerce::coerce(value, node, schema, vec![schema]);
        }
    }
}
