//! Reading rows and records, a page at a time.

use std::marker::PhantomData;

use serde::Serialize;

use crate::host::{self, Page};
use crate::json::{decode, parse, to_string};
use crate::row::{BY_AGE, VERSION_FIELD};
use crate::{Failure, Key, Object, Result, Row, Value, json};

const MAX_PAGE: usize = 1_000;

/// A query over the pack's rows of one type, from [`Context::rows`](crate::Context::rows).
///
/// A call reads one snapshot: it does not see the rows that it proposes.
///
/// ```
/// # use loopx_sdk::prelude::*;
/// # #[derive(Serialize, Deserialize, JsonSchema)]
/// # struct Run { arm: String, seed: u32, score: f64 }
/// # impl Row for Run {
/// #     const COLLECTION: &str = "runs";
/// #     const SCHEMA: &str = "run_v0";
/// #     const KEY: &[Key] = &[Key::field("arm"), Key::field("seed")];
/// #     const INDEXES: &[Index] = &[Index::new("by_score", &["/arm", "/score"])];
/// # }
/// # #[derive(Deserialize, JsonSchema)]
/// # struct Runs;
/// # impl Pack for Runs {
/// #     const NAME: &str = "runs";
/// #     const VERSION: &str = "1.0.0";
/// #     const ROWS: &[RowType] = &[RowType::of::<Run>()];
/// #     type Command = ();
/// # }
/// # let mut host = loopx_sdk::testing::Harness::<Runs>::new();
/// # host.put(&Run { arm: "wide".into(), seed: 1, score: 0.8 })?;
/// # host.put(&Run { arm: "wide".into(), seed: 2, score: 0.9 })?;
/// # host.inspect(|cx| {
/// let wide = cx.rows::<Run>().by("by_score").equal("wide");
/// assert_eq!(wide.count()?, 2);
/// assert_eq!(wide.descending().first()?.map(|best| best.seed), Some(2));
/// assert!(cx.rows::<Run>().get(json!({"arm": "wide", "seed": 3}))?.is_none());
/// # Ok::<(), Failure>(())
/// # })?;
/// # Ok::<(), Failure>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Rows<R> {
    query: Query,
    limit: usize,
    row: PhantomData<R>,
}

impl<R: Row> Rows<R> {
    pub(crate) fn new() -> Self {
        Self {
            query: Query::of(R::SCHEMA),
            limit: usize::MAX,
            row: PhantomData,
        }
    }

    /// The row with this key: an object of its key fields, or just the value where the key has one
    /// field. A row of another type under that key reads as `None`.
    pub fn get(&self, key: impl Into<Value>) -> Result<Option<R>> {
        get_row(R::COLLECTION, R::SCHEMA, R::KEY, key.into())?
            .map(decode_row)
            .transpose()
    }

    /// Reads in the order of one of [`Row::INDEXES`]. Without one, rows come in the order of their
    /// first write.
    pub fn by(mut self, index: &'static str) -> Self {
        self.query.index = index;
        self
    }

    /// Keeps the rows whose next index field equals `value`. Call it again for the field after
    /// that.
    #[inline(never)]
    pub fn equal(mut self, value: impl Into<Value>) -> Self {
        self.query.prefix.push(value.into());
        self
    }

    /// Reverses the order.
    pub fn descending(mut self) -> Self {
        self.query.descending = true;
        self
    }

    /// Reads at most this many rows.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// How many rows match, whatever the limit. It reads no rows.
    pub fn count(&self) -> Result<u64> {
        host::count_rows(R::COLLECTION, &to_string(&self.query.to_json()))
            .map_err(Failure::unreadable)
    }

    /// The matching rows, fetched a page at a time.
    pub fn iter(&self) -> Items<R> {
        let pages = Pages::new(
            host::list_rows,
            R::COLLECTION,
            self.query.to_json(),
            self.limit,
        );
        Items {
            pages,
            decode: decode_row,
        }
    }

    /// All the matching rows.
    #[inline(never)]
    pub fn all(&self) -> Result<Vec<R>> {
        self.iter().collect()
    }

    /// The first matching row.
    #[inline(never)]
    pub fn first(self) -> Result<Option<R>> {
        self.limit(1).iter().next().transpose()
    }
}

#[derive(Debug, Serialize)]
struct Query {
    index: &'static str,
    prefix: Vec<Value>,
    descending: bool,
}

impl Query {
    #[inline(never)]
    fn of(schema: &str) -> Self {
        Self {
            index: BY_AGE.name,
            prefix: vec![schema.into()],
            descending: false,
        }
    }

    #[inline(never)]
    fn to_json(&self) -> Value {
        json!(self)
    }
}

/// The key as an object. A key of one field may be given as just its value.
pub(crate) fn key_object(fields: &[Key], key: Value) -> Value {
    match fields {
        [only] if !key.is_object() => Object::from_iter([(only.name.into(), key)]).into(),
        _ => key,
    }
}

#[inline(never)]
fn get_row(collection: &str, schema: &str, fields: &[Key], key: Value) -> Result<Option<Value>> {
    let key = key_object(fields, key);
    let row = host::get_row(collection, &to_string(&key)).map_err(Failure::unreadable)?;
    Ok(row
        .as_deref()
        .map(parse)
        .transpose()?
        .filter(|row| row[VERSION_FIELD] == schema))
}

#[inline(never)]
pub(crate) fn decode_row<R: Row>(mut row: Value) -> Result<R> {
    row.as_object_mut()
        .and_then(|fields| fields.shift_remove(VERSION_FIELD));
    decode(&row).or_else(|error| {
        // Try again with `schema_version`, for a type that has that field itself.
        row.as_object_mut()
            .map(|fields| fields.insert(VERSION_FIELD.into(), R::SCHEMA.into()));
        decode(&row).map_err(|_| {
            Failure::bug(format!(
                "a stored `{}` row does not read: {error}",
                R::SCHEMA
            ))
        })
    })
}

/// Rows or records, fetched as they are needed. It ends after a page that cannot be fetched.
#[derive(Debug)]
#[must_use]
pub struct Items<T> {
    pub(crate) pages: Pages,
    pub(crate) decode: fn(Value) -> Result<T>,
}

impl<T> Iterator for Items<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        Some(self.pages.next_item().transpose()?.and_then(self.decode))
    }
}

type List = fn(&str, &str) -> Result<Page, String>;

#[derive(Debug)]
pub(crate) struct Pages {
    list: List,
    name: &'static str,
    /// The query for the next page; none after the last.
    query: Option<Value>,
    page: std::vec::IntoIter<String>,
    remaining: usize,
}

impl Pages {
    pub(crate) fn new(list: List, name: &'static str, query: Value, remaining: usize) -> Self {
        Self {
            list,
            name,
            query: Some(query),
            page: Vec::new().into_iter(),
            remaining,
        }
    }

    fn next_item(&mut self) -> Result<Option<Value>> {
        while self.remaining > 0 {
            if let Some(item) = self.page.next() {
                self.remaining -= 1;
                return parse(&item).map(Some);
            }
            let Some(mut query) = self.query.take() else {
                break;
            };
            query["limit"] = self.remaining.min(MAX_PAGE).into();
            let page = (self.list)(self.name, &to_string(&query)).map_err(Failure::unreadable)?;
            self.page = page.items.into_iter();
            self.query = page.next.map(|after| {
                query["after"] = after.into();
                query
            });
        }
        Ok(None)
    }
}
