//! The document as it is written: with aliases, merge keys and the place of everything.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::scalar;

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    /// Byte offsets, the anchor and the tag included. They are equal where nothing is written.
    pub start: usize,
    pub end: usize,
    pub line: usize,
    pub size: Size,
}

#[derive(Debug)]
pub enum Kind {
    Scalar { text: String, plain: bool },
    List { flow: bool, entries: Vec<Entry> },
    Map { flow: bool, entries: Vec<Entry> },
    Alias(Arc<Node>),
}

/// A key of a map with its value, or an item of a list.
#[derive(Debug)]
pub struct Entry {
    /// Empty in a list.
    pub key: String,
    /// Whether this is `<<`, which brings in the keys of other maps.
    pub merges: bool,
    /// The offset of the key or the dash.
    pub start: usize,
    /// The offset after the colon or the dash.
    pub slot: usize,
    pub line: usize,
    pub node: Arc<Node>,
}

/// How large a node is with its aliases written out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub nodes: usize,
    pub bytes: usize,
    pub depth: usize,
}

impl Node {
    /// A copy without the entry at the end of `path`, with aliases and merges on the way written
    /// out.
    pub fn without(&self, path: &[String]) -> Arc<Self> {
        let mut entries = Vec::new();
        for (index, entry) in self.entries().into_iter().enumerate() {
            let step = if self.is_list() {
                index.to_string()
            } else {
                entry.key.clone()
            };
            let node = match path {
                [last] if *last == step => continue,
                [next, rest @ ..] if *next == step => entry.node.without(rest),
                _ => entry.node.clone(),
            };
            entries.push(Entry {
                key: entry.key.clone(),
                node,
                ..*entry
            });
        }
        let flow = self.target().is_flow();
        let kind = if self.is_list() {
            Kind::List { flow, entries }
        } else {
            Kind::Map { flow, entries }
        };
        Arc::new(Self { kind, ..*self })
    }
    /// The node itself, or the one that it is an alias of.
    pub fn target(&self) -> &Self {
        if let Kind::Alias(target) = &self.kind {
            target
        } else {
            self
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.target().kind, Kind::Map { .. })
    }

    pub fn is_list(&self) -> bool {
        matches!(self.target().kind, Kind::List { .. })
    }

    pub fn is_flow(&self) -> bool {
        matches!(
            self.kind,
            Kind::List { flow: true, .. } | Kind::Map { flow: true, .. }
        )
    }

    /// The entries written right here.
    pub fn written(&self) -> &[Entry] {
        match &self.kind {
            Kind::List { entries, .. } | Kind::Map { entries, .. } => entries,
            _ => &[],
        }
    }

    /// What a `<<` with this value brings in: one map, or a list of them.
    pub fn merge_sources(&self) -> Vec<&Self> {
        if self.is_list() {
            self.target()
                .written()
                .iter()
                .map(|item| &*item.node)
                .collect()
        } else {
            vec![self]
        }
    }

    /// The entries that count, through aliases and merges. A map's own keys win, then the earliest
    /// merged.
    pub fn entries(&self) -> Vec<&Entry> {
        let written = self.target().written();
        if !written.iter().any(|entry| entry.merges) {
            return written.iter().collect();
        }
        let mut taken: HashSet<&str> = written
            .iter()
            .filter(|entry| !entry.merges)
            .map(|entry| &*entry.key)
            .collect();
        let mut entries = Vec::new();
        for entry in written {
            if entry.merges {
                let inherited = entry
                    .node
                    .merge_sources()
                    .into_iter()
                    .flat_map(Self::entries);
                entries.extend(inherited.filter(|entry| taken.insert(&entry.key)));
            } else {
                entries.push(entry);
            }
        }
        entries
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries()
            .into_iter()
            .find(|entry| entry.key == key)
            .filter(|_| self.is_map())
    }

    /// The entries on the way to a JSON pointer, as far as they exist.
    pub fn along(&self, pointer: &str) -> impl Iterator<Item = &Entry> {
        pointer.split('/').skip(1).scan(self, |node, step| {
            let entry = if node.is_list() {
                node.target().written().get(step.parse::<usize>().ok()?)?
            } else {
                node.entry(&step.replace("~1", "/").replace("~0", "~"))?
            };
            *node = &entry.node;
            Some(entry)
        })
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar { text, plain: true } => scalar::resolve(text),
            Kind::Scalar { text, plain: false } => text.as_str().into(),
            Kind::List { entries, .. } => entries.iter().map(|item| item.node.to_value()).collect(),
            Kind::Map { .. } => self
                .entries()
                .into_iter()
                .map(|entry| (entry.key.clone(), entry.node.to_value()))
                .collect(),
            Kind::Alias(target) => target.to_value(),
        }
    }
}
