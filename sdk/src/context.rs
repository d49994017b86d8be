//! `pack_context_v0`: what the host tells a pack, and the methods that read its state.

use serde::{Deserialize, Serialize};

use crate::provider::{Observation, Provider, Receipt};
use crate::records::{Gate, Records, Todo};
use crate::{Action, Failure, File, Result, Row, Rows, host};

/// What the host tells one call. Its methods read one snapshot of the pack's state in the goal.
///
/// A pack that is not enabled, or a command without `--goal-id`, has no state to read.
/// [`Rows`], [`Records`] and [`File`] have examples.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Context {
    /// The time of the call, in RFC 3339 and UTC.
    pub now: String,
    /// The only source of randomness. It also seeds WASI's randomness.
    pub seed: u64,
    /// The goal, unless the call names none.
    pub goal: Option<Goal>,
    /// What the registry allows.
    pub contract: Contract,
    /// False when the call only renders, and its proposals are dropped.
    pub writes: bool,
    /// Free quota slots, not counting the one that this turn holds. `None` without a quota.
    pub remaining_slots: Option<u32>,
    /// The providers that the pack's registry entry lists.
    pub providers: Vec<Provider>,
    /// In `step` and `validate`: the turn's todo.
    pub todo: Option<Todo>,
    /// What came of the provider calls in earlier rounds of this command or turn, oldest first.
    pub observations: Vec<Observation>,
    /// In `view`: true when there is room for plots and tables, false for a few lines in `status`.
    pub detailed: bool,
}

impl Context {
    /// The pack's rows of one type.
    pub fn rows<R: Row>(&self) -> Rows<R> {
        Rows::new()
    }

    /// The todos that are assigned to the pack, its drafts included.
    pub fn todos(&self) -> Records<Todo> {
        Records::new("todos")
    }

    /// The gates that the pack opened.
    pub fn gates(&self) -> Records<Gate> {
        Records::new("gates")
    }

    /// The receipts of the pack's provider writes.
    pub fn receipts(&self) -> Records<Receipt> {
        Records::new("receipts")
    }

    /// The paths inside `read_scope` that match a glob, sorted.
    pub fn find_files(&self, pattern: &str) -> Result<Vec<String>> {
        host::find_files(pattern).map_err(Failure::unreadable)
    }

    /// Opens a file inside `read_scope`, by its path from the project's root.
    pub fn open_file(&self, path: &str) -> Result<File> {
        let file = host::open_file(path).map_err(Failure::unreadable)?;
        Ok(File::new(file.handle, file.name, file.size))
    }

    /// The turn's todo, or a failure outside a turn.
    pub fn todo(&self) -> Result<&Todo> {
        self.todo
            .as_ref()
            .ok_or_else(|| Failure::bug("only `step` and `validate` have a todo".into()))
    }

    /// The listed provider of this name.
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name == name)
    }

    /// The latest observation of the provider call with this key.
    pub fn observation(&self, key: &str) -> Option<&Observation> {
        self.observations
            .iter()
            .rfind(|observation| observation.key == key)
    }

    /// Whether the registry allows all that `action` declares. One denied proposal denies the whole
    /// reply, so ask before adding an optional one. The host still decides: grants, quota and
    /// providers are not looked at here.
    pub fn allows(&self, action: Action) -> bool {
        let contract = &self.contract;
        let listed = contract.enabled
            && contract
                .allowed_actions
                .iter()
                .any(|name| name == action.name());
        action.autonomy() == Autonomy::SuggestOnly
            || (listed
                && contract.autonomy != Autonomy::Unknown
                && contract.autonomy >= action.autonomy())
    }
}

/// Writes a line to the pack's log, of which the host keeps the end. The log is never a result.
///
/// ```
/// loopx_sdk::log(format!("skipped {} rows", 3));
/// ```
pub fn log(message: impl AsRef<str>) {
    host::log(message.as_ref());
}

/// The text with each private path, link and credential replaced by `redacted:` and a digest.
///
/// The host denies a whole reply if one row, draft or gate holds such a thing, so pass text from
/// outside through this first. It is the host's own filter; the native harness changes nothing.
///
/// ```
/// let title = loopx_sdk::redact("Symlink attack in /tmp");
/// assert!(title.starts_with("Symlink attack in "));
/// ```
pub fn redact(text: impl AsRef<str>) -> String {
    host::redact(text.as_ref())
}

/// Public-safe goal metadata.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Goal {
    /// Its id in the registry.
    pub id: String,
    /// What it is for.
    pub objective: String,
    /// In `detect`: the texts of recent todos.
    pub todo_texts: Vec<String>,
    /// In `detect`: the handles that todos monitor.
    pub handles: Vec<String>,
    /// In `detect`: artifact and evidence references on todos.
    pub artifact_refs: Vec<String>,
}

/// What the registry allows this pack in this goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Contract {
    /// Whether the owner has turned the pack on.
    pub enabled: bool,
    /// How far it may go.
    pub autonomy: Autonomy,
    /// The actions that it may propose.
    pub allowed_actions: Vec<String>,
    /// What a ready provider must offer before the pack may call any.
    pub capability_requirements: Vec<String>,
}

/// How far a pack may go. The effect of a proposal decides what it needs, never the action's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Autonomy {
    /// Only suggestions.
    #[default]
    SuggestOnly,
    /// Also rows, results, gates, todos and provider reads.
    Advisory,
    /// Also provider writes, under a grant.
    Delivery,
    /// A level from a newer host. It sorts last, so ask [`Context::allows`] rather than compare
    /// levels.
    #[serde(other)]
    Unknown,
}
