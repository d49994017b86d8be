//! What one call to a pack may use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// The resources that one call to a pack may use.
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
        }
    }
}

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
