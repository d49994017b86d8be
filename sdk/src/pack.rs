//! The trait that a pack implements, and the answers of `command` and `detect`.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json::into_object;
use crate::turn::{Submission, TurnReply};
use crate::view::{Card, View};
use crate::{Action, Context, Failure, Migration, Need, Object, Proposal, Result, RowType};

/// A pack. [The crate's example](crate) is a whole one.
///
/// The implementing type holds the pack's **settings**: its fields are the pack's own keys in its
/// registry entry, and its doc comment is the pack's description. A pack without settings is a unit
/// struct. Give every setting a default, because a pack that is not enabled gets no settings and no
/// state.
///
/// Every call runs in a fresh instance and must give the same answer for the same input: the host
/// runs a call again after a crash, when what it read has changed, and in a replay.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// /// Watches the disk budget.
/// #[derive(Default, Deserialize, JsonSchema)]
/// #[serde(default)]
/// struct Budget {
///     /// The most that the goal may use.
///     gigabytes: u32,
/// }
///
/// impl Pack for Budget {
///     const NAME: &str = "budget";
///     const VERSION: &str = "1.0.0";
///     type Command = ();
///
///     fn view(&self, _: &Context) -> Result<View> {
///         let budget = format!("{} GB", self.gigabytes);
///         Ok(View::new().card(Card::new("Disk").fact("Budget", budget)))
///     }
/// }
///
/// let mut host = loopx_sdk::testing::Harness::<Budget>::new();
/// host.settings(json!({"gigabytes": 40}));
/// assert_eq!(host.view()?["card"]["blocks"][0]["facts"][0]["value"], "40 GB");
/// # Ok::<(), Failure>(())
/// ```
pub trait Pack: DeserializeOwned + JsonSchema {
    /// In snake case. The command line spells it with dashes.
    const NAME: &'static str;
    /// Usually `env!("CARGO_PKG_VERSION")`.
    const VERSION: &'static str;
    /// Every kind of row that the pack writes or reads.
    const ROWS: &'static [RowType] = &[];
    /// Every older kind of row that a project may still have. See [`Migrate`](crate::Migrate).
    const MIGRATIONS: &'static [Migration] = &[];
    /// The providers and files that the owner must supply.
    const NEEDS: &'static [Need] = &[];
    /// Every action that the pack proposes.
    const ACTIONS: &'static [Action] = &[];
    /// For a large pack: the JSON of [`manifest`](crate::manifest), saved in a file and given with
    /// `include_str!`. The code that derives it then stays out of the component, which compiles
    /// sooner on first use. Compare the two in a test.
    const SAVED_MANIFEST: Option<&'static str> = None;

    /// An enum with a variant for each command, or `()` for none. See
    /// [`arguments`](crate::arguments).
    type Command: DeserializeOwned + JsonSchema;

    /// Runs `loopx PACK COMMAND`.
    fn command(&self, command: Self::Command, cx: &Context) -> Result<Reply> {
        let _ = (command, cx);
        Err(Failure::bug(format!(
            "pack `{}` does not implement `command`",
            Self::NAME
        )))
    }

    /// Takes one step on [`Context::todo`]. By default the caller's executor does the work. See
    /// [`turn`](crate::turn).
    fn step(&self, cx: &Context) -> Result<TurnReply> {
        let _ = cx;
        Ok(TurnReply::pass())
    }

    /// Judges what an executor made of [`Context::todo`]. By default the pack has no opinion.
    fn validate(&self, submission: Submission, cx: &Context) -> Result<TurnReply> {
        let _ = (submission, cx);
        Ok(TurnReply::pass())
    }

    /// What `status`, `handoff` and the dashboard show. By default, nothing.
    fn view(&self, cx: &Context) -> Result<View> {
        let _ = cx;
        Ok(View::new())
    }

    /// Whether [`Context::goal`] looks like this pack's domain. It is asked of packs that are not
    /// enabled.
    fn detect(cx: &Context) -> Result<Option<Signals>> {
        let _ = cx;
        Ok(None)
    }
}

/// A command's answer.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// let reply = Reply::new(&json!({"open": 3}))?.card(Card::new("Issues").fact("Open", 3));
/// assert_eq!(reply.output["open"], 3);
/// # Ok::<(), Failure>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The fields of the JSON reply. The host owns `ok`, `error`, `error_code`, `hint`,
    /// `ledger_write`, `proposals`, `suggestions` and `warnings`.
    pub output: Object,
    /// Drawn for people in place of `output`.
    pub card: Option<Card>,
    /// Admitted together or not at all.
    pub proposals: Vec<Proposal>,
}

impl Reply {
    /// A reply whose output is a struct, a map or a `json!` object.
    #[inline(never)]
    pub fn new(output: &impl Serialize) -> Result<Self> {
        Ok(Self {
            output: into_object(serde_json::to_value(output), "a command's output")?,
            ..Self::default()
        })
    }

    /// Sets the card.
    #[must_use]
    #[inline(never)]
    pub fn card(self, card: Card) -> Self {
        Self {
            card: Some(card),
            ..self
        }
    }

    /// Adds a proposal.
    #[must_use]
    #[inline(never)]
    pub fn with(mut self, proposal: Proposal) -> Self {
        self.proposals.push(proposal);
        self
    }

    /// Adds proposals.
    #[must_use]
    #[inline(never)]
    pub fn with_all(mut self, proposals: impl IntoIterator<Item = Proposal>) -> Self {
        self.proposals.extend(proposals);
        self
    }
}

/// Why a goal looks like a pack's domain. It enables nothing: the host only tells the owner.
///
/// ```
/// use loopx_sdk::{Confidence, Signals};
///
/// assert_eq!(Signals::new(Confidence::Low, ["objective_names_a_report"]).reason_codes.len(), 1);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Signals {
    /// How sure the pack is.
    pub confidence: Confidence,
    /// Its reasons, in snake case.
    pub reason_codes: Vec<String>,
}

impl Signals {
    /// Signals with these reasons.
    pub fn new(
        confidence: Confidence,
        reason_codes: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            confidence,
            reason_codes: reason_codes.into_iter().map(Into::into).collect(),
        }
    }
}

/// How sure [`Signals`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Confidence {
    /// One weak sign.
    Low,
    /// Several signs, or a strong one.
    Medium,
    /// Hardly any doubt.
    High,
}
