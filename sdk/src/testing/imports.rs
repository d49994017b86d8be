//! The `host` interface in memory, over the state of the harness that is calling on this thread.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::denial;
use crate::flags::list;
use crate::provider::Receipt;
use crate::records::{Gate, Todo};
use crate::row::VERSION_FIELD;
use crate::turn::Resume;
use crate::{Object, Result, Value, json};

thread_local! {
    static ACTIVE: RefCell<State> = RefCell::default();
}

#[derive(Clone, Debug)]
pub(super) struct StoredRow {
    pub collection: String,
    pub key: Value,
    pub value: Value,
}

/// What the host would keep for one pack in one goal.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct State {
    /// The pack's todos, oldest first.
    pub todos: Vec<Todo>,
    /// The gates, oldest first. The pack does not see those that the host opened for
    /// [`Candidate::ask_owner`](crate::turn::Candidate::ask_owner).
    pub gates: Vec<Gate>,
    /// The receipts of its provider writes, oldest first.
    pub receipts: Vec<Receipt>,
    /// The results that it recorded.
    pub results: Vec<crate::effects::ResultReport>,
    /// The quota slots that its turns, and the writes of its commands, spent.
    pub spent: u32,
    /// Its log.
    pub log: Vec<String>,
    pub(super) rows: Vec<StoredRow>,
    pub(super) files: BTreeMap<String, Rc<[u8]>>,
    /// The name and bytes of each file that the current call has opened, by handle.
    pub(super) opened: Vec<(String, Rc<[u8]>)>,
    pub(super) collections: Value,
    /// What each todo was last deferred until.
    pub(super) resumes: BTreeMap<String, Resume>,
    /// The ids of the gates that the host opened for `Candidate::ask_owner`.
    pub(super) host_gates: Vec<String>,
}

impl State {
    /// Makes this the state that the pack's imports read, while `call` runs.
    pub(super) fn with_imports<T>(&mut self, call: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a mut State);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                ACTIVE.with_borrow_mut(|active| std::mem::swap(active, self.0));
            }
        }
        ACTIVE.with_borrow_mut(|active| std::mem::swap(active, self));
        let _restore = Restore(self);
        call()
    }

    pub(super) fn new_handle(&mut self, name: &str, bytes: Rc<[u8]>) -> File {
        let file = File {
            handle: self.opened.len() as u32,
            name: name.into(),
            size: bytes.len() as u64,
        };
        self.opened.push((name.into(), bytes));
        file
    }

    pub(super) fn open(&mut self, path: &str) -> Result<File, String> {
        let bytes = self
            .files
            .get(path)
            .ok_or_else(|| format!("there is no file `{path}` inside `read_scope`"))?;
        Ok(self.new_handle(path, bytes.clone()))
    }

    pub(super) fn by_handle(&self, handle: u32) -> Result<&(String, Rc<[u8]>), String> {
        self.opened
            .get(handle as usize)
            .ok_or_else(|| format!("no file has the handle {handle}"))
    }

    pub(super) fn collection(&self, name: &str) -> Result<&Value, String> {
        find_by_name(&self.collections, name)
            .ok_or_else(|| format!("`Pack::ROWS` has no collection `{name}`"))
    }

    pub(super) fn put_row(&mut self, collection: &str, value: Value) -> Result<()> {
        let schemas = &self
            .collection(collection)
            .map_err(|why| denial("schema_invalid", why))?["schemas"];
        let id = &value[VERSION_FIELD];
        let schema = list(schemas).iter().find(|schema| schema["id"] == *id);
        let schema = schema
            .ok_or_else(|| denial("schema_invalid", format!("`Pack::ROWS` does not list {id}")))?;
        let field = |key: &Value| {
            (
                key["name"].as_str().unwrap_or_default().into(),
                field_at(&value, &key["pointer"]).clone(),
            )
        };
        let key = Value::Object(list(&schema["key"]).iter().map(field).collect::<Object>());
        match self
            .rows
            .iter_mut()
            .find(|row| row.collection == collection && row.key == key)
        {
            Some(row) => row.value = value,
            None => self.rows.push(StoredRow {
                collection: collection.into(),
                key,
                value,
            }),
        }
        Ok(())
    }

    pub(super) fn delete_row(&mut self, collection: &str, key: &Value) -> Result<()> {
        let invalid = |why| denial("schema_invalid", why);
        let is_its_key = |schema: &Value| {
            let fields = list(&schema["key"]);
            key.as_object().is_some_and(|key| {
                key.len() == fields.len()
                    && key
                        .keys()
                        .all(|name| fields.iter().any(|it| it["name"] == **name))
            })
        };
        if !list(&self.collection(collection).map_err(invalid)?["schemas"])
            .iter()
            .any(is_its_key)
        {
            return Err(invalid(format!("{key} is not a key of `{collection}`")));
        }
        self.rows
            .retain(|row| row.collection != collection || row.key != *key);
        Ok(())
    }

    fn select(&self, collection: &str, query: &Value) -> Result<Vec<&Value>, String> {
        let name = query["index"].as_str().unwrap_or_default();
        let index = find_by_name(&self.collection(collection)?["indexes"], name);
        let fields =
            list(&index.ok_or_else(|| format!("`{collection}` has no index `{name}`"))?["fields"]);
        let prefix = list(&query["prefix"]);
        if prefix.len() > fields.len() {
            return Err(format!(
                "the query has more values than index `{name}` has fields"
            ));
        }
        let values = |row| fields.iter().map(move |field| field_at(row, field));
        let rows = self
            .rows
            .iter()
            .filter(|row| row.collection == collection)
            .map(|row| &row.value);
        let mut rows: Vec<_> = rows
            .filter(|row| compare(values(row), prefix.iter()).is_eq())
            .collect();
        rows.sort_by(|a, b| compare(values(a), values(b)));
        if query["descending"] == true {
            rows.reverse();
        }
        Ok(rows)
    }
}

pub(super) fn find_by_name<'a>(items: &'a Value, name: &str) -> Option<&'a Value> {
    list(items).iter().find(|item| item["name"] == name)
}

pub(super) fn field_at<'a>(row: &'a Value, pointer: &Value) -> &'a Value {
    pointer
        .as_str()
        .and_then(|pointer| row.pointer(pointer))
        .unwrap_or(&Value::Null)
}

/// Compares two index keys, over the length of the shorter.
fn compare<'a>(a: impl Iterator<Item = &'a Value>, b: impl Iterator<Item = &'a Value>) -> Ordering {
    // As floats, different integers above 2^53 can be equal.
    let exact = |value: &Value| {
        value
            .as_number()?
            .as_i128()
            .or(value.as_f64().map(|float| float as i128))
    };
    let rank = |value: &'a Value| {
        (
            value.as_str(),
            value.as_f64(),
            exact(value),
            value.as_bool(),
        )
    };
    a.zip(b)
        .filter_map(|(a, b)| rank(a).partial_cmp(&rank(b)))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// The SHA-256 of `bytes` in lower-case hex, as [`File::digest`](crate::File::digest) gives it.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub(crate) struct Page {
    pub items: Vec<String>,
    pub next: Option<String>,
}

pub(crate) struct File {
    pub handle: u32,
    pub name: String,
    pub size: u64,
}

fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn page(all: &[&Value], query: &Value) -> Page {
    let start = query["after"]
        .as_str()
        .and_then(|after| after.parse().ok())
        .unwrap_or(0);
    let limit = query["limit"].as_u64().unwrap_or(100) as usize;
    let items: Vec<_> = all
        .iter()
        .skip(start)
        .take(limit)
        .map(ToString::to_string)
        .collect();
    let end = start + items.len();
    Page {
        items,
        next: (end < all.len()).then(|| end.to_string()),
    }
}

pub(crate) fn get_row(collection: &str, key: &str) -> Result<Option<String>, String> {
    let key = parse(key)?;
    ACTIVE.with_borrow(|state| {
        state.collection(collection)?;
        let row = state
            .rows
            .iter()
            .find(|row| row.collection == collection && row.key == key);
        Ok(row.map(|row| row.value.to_string()))
    })
}

pub(crate) fn count_rows(collection: &str, query: &str) -> Result<u64, String> {
    ACTIVE.with_borrow(|state| Ok(state.select(collection, &parse(query)?)?.len() as u64))
}

pub(crate) fn list_rows(collection: &str, query: &str) -> Result<Page, String> {
    let query = parse(query)?;
    ACTIVE.with_borrow(|state| Ok(page(&state.select(collection, &query)?, &query)))
}

pub(crate) fn list_records(kind: &str, query: &str) -> Result<Page, String> {
    let query = parse(query)?;
    let records = ACTIVE.with_borrow(|state| match kind {
        "todos" => json!(state.todos),
        "gates" => json!(state.pack_gates().collect::<Vec<_>>()),
        _ => json!(state.receipts),
    });
    let matches = |record: &&Value| {
        let has_prefix = |prefix| {
            record["key"]
                .as_str()
                .is_some_and(|key| key.starts_with(prefix))
        };
        query["key_prefix"].as_str().is_none_or(has_prefix)
            && query
                .get("todo_id")
                .is_none_or(|todo_id| record["todo_id"] == *todo_id)
    };
    Ok(page(
        &list(&records).iter().filter(matches).collect::<Vec<_>>(),
        &query,
    ))
}

pub(crate) fn find_files(pattern: &str) -> Result<Vec<String>, String> {
    let glob = globset::GlobBuilder::new(pattern)
        .literal_separator(true)
        .build()
        .map_err(|error| error.to_string())?;
    let glob = glob.compile_matcher();
    Ok(ACTIVE.with_borrow(|state| {
        state
            .files
            .keys()
            .filter(|path| glob.is_match(path))
            .cloned()
            .collect()
    }))
}

pub(crate) fn open_file(path: &str) -> Result<File, String> {
    ACTIVE.with_borrow_mut(|state| state.open(path))
}

pub(crate) fn read_file(handle: u32, offset: u64, length: u32) -> Result<Vec<u8>, String> {
    ACTIVE.with_borrow(|state| {
        let (_, bytes) = state.by_handle(handle)?;
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|offset| bytes.get(offset..))
            .unwrap_or_default();
        Ok(rest.get(..length as usize).unwrap_or(rest).to_vec())
    })
}

pub(crate) fn digest_file(handle: u32) -> Result<String, String> {
    ACTIVE.with_borrow(|state| Ok(digest(&state.by_handle(handle)?.1)))
}

pub(crate) fn redact(text: &str) -> String {
    text.into()
}

pub(crate) fn log(message: &str) {
    ACTIVE.with_borrow_mut(|state| state.log.push(message.into()));
}
