//! Write loopx packs in Rust.
//!
//! A pack is a deterministic function in a WebAssembly sandbox. It can read a little and propose;
//! only the host acts. Implement [`Pack`], name the type in [`export!`], and build a `cdylib` for
//! `wasm32-wasip2`. The crate also needs `serde` and `schemars`, for their derives.
//!
//! ```
//! use loopx_sdk::prelude::*;
//!
//! /// Keeps notes on a goal.
//! #[derive(Deserialize, JsonSchema)]
//! struct Notes;
//!
//! #[derive(Deserialize, JsonSchema)]
//! #[serde(rename_all = "kebab-case")]
//! enum Command {
//!     /// Saves a note.
//!     Add(Note),
//!     /// Counts the notes.
//!     Count,
//! }
//!
//! #[derive(Serialize, Deserialize, JsonSchema)]
//! struct Note {
//!     /// A later note on the same topic replaces this one.
//!     topic: Token,
//!     /// What to remember.
//!     text: Text,
//! }
//!
//! impl Row for Note {
//!     const COLLECTION: &str = "notes";
//!     const SCHEMA: &str = "note_v0";
//!     const KEY: &[Key] = &[Key::field("topic")];
//! }
//!
//! const SAVE: Action = Action::new("save_note", "Save a note").writes(&[Note::COLLECTION]);
//!
//! impl Pack for Notes {
//!     const NAME: &str = "notes";
//!     const VERSION: &str = env!("CARGO_PKG_VERSION");
//!     const ROWS: &[RowType] = &[RowType::of::<Note>()];
//!     const ACTIONS: &[Action] = &[SAVE];
//!     type Command = Command;
//!
//!     fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
//!         match command {
//!             Command::Add(note) => Ok(Reply::new(&note)?.with(SAVE.put(&note)?)),
//!             Command::Count => Reply::new(&json!({"notes": cx.rows::<Note>().count()?})),
//!         }
//!     }
//! }
//!
//! loopx_sdk::export!(Notes);
//!
//! // Under plain `cargo test`:
//! let mut host = loopx_sdk::testing::Harness::<Notes>::new();
//! host.command("add", json!({"topic": "ci", "text": "The cache is cold on Mondays"}))?;
//! assert_eq!(host.command("count", json!({}))?.output["notes"], 1);
//! # Ok::<(), Failure>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | take arguments | [`arguments`] |
//! | keep and read state | [`Row`], [`Rows`] |
//! | change a row's shape | [`Migrate`] |
//! | say what the owner must supply | [`Need`] |
//! | read files, todos, gates and receipts | [`Context`], [`File`], [`records`] |
//! | ask the host to act | [`Action`], [`effects`] |
//! | use jobs and channels | [`provider`] |
//! | take part in turns | [`turn`] |
//! | show things | [`view`] |
//! | test | [`testing`] |

// Functions that packs call in many places are `#[inline(never)]`. That makes a component smaller,
// so it compiles sooner.

mod action;
pub mod arguments;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod component;
mod context;
mod dispatch;
pub mod effects;
mod failure;
mod file;
mod flags;
mod host;
mod json;
mod manifest;
mod migration;
mod need;
mod pack;
pub mod provider;
pub mod records;
mod row;
mod rows;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod turn;
pub mod view;

pub use action::{Action, Proposal};
pub use context::{Autonomy, Context, Contract, Goal, log, redact};
pub use failure::{Failure, Result};
pub use file::File;
pub use manifest::manifest;
pub use migration::{Migrate, Migration};
pub use need::Need;
pub use pack::{Confidence, Pack, Reply, Signals};
pub use row::{Index, Key, Row, RowType};
pub use rows::{Items, Rows};
pub use serde_json::{Value, json};

/// A JSON object. It keeps its fields in the order of their insertion.
pub type Object = serde_json::Map<String, Value>;

/// What nearly every pack needs: `use loopx_sdk::prelude::*;`.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::arguments::{Ref, Switch, Text, Token};
    pub use crate::effects::{
        GateRequest, GrantRequest, Outcome, ResultReport, TerminalState, TodoDraft, TodoMove,
    };
    pub use crate::provider::{Operation, ProviderCall};
    pub use crate::turn::{Candidate, Resume, Submission, TurnReply};
    pub use crate::view::{Card, Lane, View};
    pub use crate::{
        Action, Confidence, Context, Failure, File, Index, Key, Migrate, Migration, Need, Pack,
        Proposal, Reply, Result, Row, RowType, Signals, Value, json,
    };
}

/// Makes a [`Pack`] the component's exports. Use it once in a crate; [the crate's example](crate)
/// shows how.
///
/// On other targets than `wasm32` it exports nothing, so the same crate links for native tests.
#[macro_export]
macro_rules! export {
    ($pack:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exports = $crate::component::Exports<$pack>;
            $crate::component::bindings::export_bindings!(
                Exports with_types_in $crate::component::bindings
            );
        };
        // Keeps a private pack from reading as dead code.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> $crate::Result<$crate::Value> = $crate::manifest::<$pack>;
    };
}
