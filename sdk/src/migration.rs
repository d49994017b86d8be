//! How stored rows of an old shape become rows of a new one.

use crate::rows::decode_row;
use crate::{Result, Row, Value};

/// A kind of row that an earlier version of the pack wrote.
///
/// Take it out of [`Pack::ROWS`](crate::Pack::ROWS), and list it in
/// [`Pack::MIGRATIONS`](crate::Pack::MIGRATIONS). In an upgrade, the host rewrites all such rows or
/// none. The new kind may have a migration of its own, and the host then takes both steps.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// #[derive(Serialize, Deserialize, JsonSchema)]
/// struct OldNote { topic: String, text: String }
///
/// #[derive(Serialize, Deserialize, JsonSchema)]
/// struct Note { topic: String, lines: Vec<String> }
///
/// impl Row for OldNote {
///     const COLLECTION: &str = "notes";
///     const SCHEMA: &str = "note_v0";
///     const KEY: &[Key] = &[Key::field("topic")];
/// }
///
/// impl Row for Note {
///     const COLLECTION: &str = "notes";
///     const SCHEMA: &str = "note_v1";
///     const KEY: &[Key] = &[Key::field("topic")];
/// }
///
/// impl Migrate for OldNote {
///     type To = Note;
///
///     fn migrate(self) -> Result<Note> {
///         Ok(Note { topic: self.topic, lines: vec![self.text] })
///     }
/// }
///
/// const MIGRATIONS: &[Migration] = &[Migration::of::<OldNote>()];
///
/// let old = OldNote { topic: "ci".into(), text: "The cache is cold".into() };
/// assert_eq!(old.migrate()?.lines, ["The cache is cold"]);
/// # Ok::<(), Failure>(())
/// ```
pub trait Migrate: Row {
    /// A kind of row in the same collection. Its key may differ, as long as no two rows share one.
    type To: Row;

    /// This row in its next shape. It can read no state and no files.
    fn migrate(self) -> Result<Self::To>;
}

/// An entry of [`Pack::MIGRATIONS`](crate::Pack::MIGRATIONS).
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub(crate) collection: &'static str,
    pub(crate) to_collection: &'static str,
    pub(crate) id: &'static str,
    #[cfg_attr(
        not(target_arch = "wasm32"),
        expect(dead_code, reason = "only the export runs it")
    )]
    pub(crate) run: fn(Value) -> Result<Value>,
}

impl Migration {
    /// Declares the migration from `Old`.
    pub const fn of<Old: Migrate>() -> Self {
        Self {
            collection: Old::COLLECTION,
            to_collection: Old::To::COLLECTION,
            id: Old::SCHEMA,
            run: |row| decode_row::<Old>(row)?.migrate()?.to_json(),
        }
    }
}
