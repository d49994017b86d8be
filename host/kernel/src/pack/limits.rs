//! What a pack may use: in one call, to be compiled, and over time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// The resources that a pack may use. The first ten are for one call.
// Grants hold a digest of this, so the later keys serialise to nothing at their defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// WebAssembly instructions, roughly.
    pub fuel: u64,
    /// Seconds of wall time. Time that the pack asks to sleep is skipped.
    pub wall_seconds: u64,
    /// All memories and tables together.
    pub memory_mib: u64,
    pub reply_mib: u64,
    pub proposals: u64,
    /// Rows, records and files together.
    pub read_mib: u64,
    /// How much of the end of the log is kept.
    pub log_kib: u64,
    pub component_mib: u64,
    /// Open files and WASI resources.
    pub handles: u64,
    /// How often one command or turn may call the pack again with observations.
    pub rounds: u64,
    /// Seconds of processor time for compiling its component; 120 unless given.
    #[serde(skip_serializing_if = "is::<120>")]
    pub compile_seconds: u64,
    /// Memory for compiling its component; 4,096 unless given.
    #[serde(skip_serializing_if = "is::<4096>")]
    pub compile_mib: u64,
    /// Its rows in one goal, with their history; 4,096 unless given.
    #[serde(skip_serializing_if = "is::<4096>")]
    pub stored_mib: u64,
    /// Its polls and fetches in one goal; 6,000 unless given.
    #[serde(skip_serializing_if = "is::<6000>")]
    pub polls_per_minute: u64,
    /// Its gates that wait in one goal; 200 unless given.
    #[serde(skip_serializing_if = "is::<200>")]
    pub open_gates: u64,
    /// Its drafts that wait in one goal; 2,000 unless given.
    #[serde(skip_serializing_if = "is::<2000>")]
    pub open_drafts: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 20_000_000_000,
            wall_seconds: 30,
            memory_mib: 512,
            reply_mib: 4,
            proposals: 1_000,
            read_mib: 256,
            log_kib: 64,
            component_mib: 64,
            handles: 10_000,
            rounds: 16,
            compile_seconds: 120,
            compile_mib: 4_096,
            stored_mib: 4_096,
            polls_per_minute: 6_000,
            open_gates: 200,
            open_drafts: 2_000,
        }
    }
}

fn is<const DEFAULT: u64>(value: &u64) -> bool {
    *value == DEFAULT
}

/// The functions that treat every limit alike.
macro_rules! for_all_limits {
    ($($name:ident)*) => {
        impl Limits {
            /// Each limit with its key.
            pub fn by_name(self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name)),*]
            }

            /// The lower of each limit.
            #[must_use]
            pub fn min(self, other: Self) -> Self {
                Self { $($name: self.$name.min(other.$name)),* }
            }

            /// The higher of each limit.
            #[must_use]
            pub fn max(self, other: Self) -> Self {
                Self { $($name: self.$name.max(other.$name)),* }
            }
        }
    };
}

for_all_limits!(
    fuel wall_seconds memory_mib reply_mib proposals read_mib log_kib component_mib handles rounds
    compile_seconds compile_mib stored_mib polls_per_minute open_gates open_drafts
);

/// One of the [`Limits`] that a pack can exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Fuel,
    WallTime,
    Memory,
    Reply,
    Proposals,
    Read,
    Component,
    Handles,
    Rounds,
    CompileTime,
    CompileMemory,
    Stored,
    Polls,
    OpenGates,
    OpenDrafts,
}

impl Limits {
    /// The error for exceeding `limit`. It names the pack, the limit and the setting.
    pub fn overrun(&self, pack: &str, limit: Limit) -> Error {
        let (code, setting, value, what) = match limit {
            Limit::Fuel => (Code::PackFuelExhausted, "fuel", self.fuel, "units of fuel"),
            Limit::WallTime => (
                Code::PackTimedOut,
                "wall_seconds",
                self.wall_seconds,
                "s of wall time",
            ),
            Limit::Memory => (
                Code::PackMemoryExceeded,
                "memory_mib",
                self.memory_mib,
                "MiB of memory",
            ),
            Limit::Reply => (
                Code::PackReplyTooLarge,
                "reply_mib",
                self.reply_mib,
                "MiB for a reply",
            ),
            Limit::Proposals => (
                Code::PackTooManyProposals,
                "proposals",
                self.proposals,
                "proposals",
            ),
            Limit::Read => (
                Code::PackReadExceeded,
                "read_mib",
                self.read_mib,
                "MiB read",
            ),
            Limit::Component => (
                Code::PackTooLarge,
                "component_mib",
                self.component_mib,
                "MiB for a component",
            ),
            Limit::Handles => (
                Code::PackTooManyHandles,
                "handles",
                self.handles,
                "open handles",
            ),
            Limit::Rounds => (Code::PackTooManyRounds, "rounds", self.rounds, "rounds"),
            Limit::CompileTime => (
                Code::PackTimedOut,
                "compile_seconds",
                self.compile_seconds,
                "s for compiling",
            ),
            Limit::CompileMemory => (
                Code::PackMemoryExceeded,
                "compile_mib",
                self.compile_mib,
                "MiB for compiling",
            ),
            Limit::Stored => (
                Code::LimitExceeded,
                "stored_mib",
                self.stored_mib,
                "MiB of rows",
            ),
            Limit::Polls => (
                Code::LimitExceeded,
                "polls_per_minute",
                self.polls_per_minute,
                "polls a minute",
            ),
            Limit::OpenGates => (Code::LimitExceeded, "open_gates", self.open_gates, "gates"),
            Limit::OpenDrafts => (
                Code::LimitExceeded,
                "open_drafts",
                self.open_drafts,
                "drafts",
            ),
        };
        Error::new(
            code,
            format!("pack `{pack}` passed its limit of {value} {what} (`limits.{setting}`)"),
            format!(
                "If it needs more, the owner can raise `domain_packs.{pack}.limits.{setting}` in \
                 the registry."
            ),
        )
    }
}
