//! Runs a component's `view` on a scratch copy of the store, to learn what it shows.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use loopx_kernel::pack::context::Context;
use loopx_kernel::pack::view::{Block, View};
use loopx_kernel::{GoalId, Result, Time};
use loopx_registry::RegistryFile;
use loopx_store::{LedgerName, Store};

use super::Pack;
use super::invocation::{PackRunner, Question, Target};

/// The rows of one schema in one ledger.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowKind {
    pub goal_id: GoalId,
    pub collection: String,
    pub schema: String,
}

/// The brief view of a goal and the detailed one, or why one of them failed.
#[derive(PartialEq)]
pub(super) struct Shown(pub Result<[View; 2]>);

impl Shown {
    /// The brief view's lanes and facts, or the error.
    pub fn summary(&self) -> Vec<String> {
        let view = match &self.0 {
            Ok([brief, _]) => brief,
            Err(error) => return vec![format!("error: {error}")],
        };
        let lanes = view
            .lanes
            .iter()
            .map(|lane| format!("{}: {}", lane.name, lane.count));
        let blocks = view.card.iter().flat_map(|card| &card.blocks);
        let facts = blocks.flat_map(|block| match block {
            Block::Facts { facts } => facts.as_slice(),
            _ => &[],
        });
        lanes
            .chain(facts.map(|fact| format!("{}: {}", fact.label, fact.value)))
            .collect()
    }
}

/// One component's views of the copy. The clock stands still, so that they can be compared.
pub(super) struct ViewProbe<'a> {
    runner: &'a PackRunner<'a>,
    copy: &'a Store,
    pack: Arc<Pack>,
    registry: Rc<RegistryFile>,
    now: Time,
    /// As they were when the probe was made.
    pub shown: BTreeMap<GoalId, Shown>,
}

impl<'a> ViewProbe<'a> {
    /// Gives the copy the component's indexes, and views each goal.
    pub fn new(
        runner: &'a PackRunner<'a>,
        copy: &'a Store,
        pack: Arc<Pack>,
        registry: Rc<RegistryFile>,
        goals: &BTreeSet<GoalId>,
    ) -> Result<Self> {
        let (now, shown) = (runner.context.now(), BTreeMap::new());
        let mut probe = Self {
            runner,
            copy,
            pack,
            registry,
            now,
            shown,
        };
        for goal_id in goals {
            runner.context.check_not_cancelled()?;
            let manifest = &probe.pack.manifest;
            drop(copy.indexed_snapshot(goal_id, &manifest.name, &manifest.collections)?);
            probe.shown.insert(goal_id.clone(), probe.view(goal_id));
        }
        Ok(probe)
    }

    fn view(&self, goal_id: &GoalId) -> Shown {
        let look = |detailed| -> Result<View> {
            let (pack, store) = (self.pack.clone(), Some(self.copy));
            let mut call =
                self.runner
                    .invocation(pack, Question::View, Some(goal_id), Target::Nowhere);
            let context = Context {
                now: self.now,
                seed: 0,
                detailed,
                ..call.call_context(&self.registry, store)?
            };
            let reply = call.ask_with(context, self.registry.clone(), store)?;
            Ok(reply
                .parse::<Option<View>>(self.pack.name())?
                .unwrap_or_default()
                .capped())
        };
        Shown(look(false).and_then(|brief| Ok([brief, look(true)?])))
    }

    /// Whether the view would be different without these rows.
    pub fn shows(&self, kind: &RowKind) -> Result<bool> {
        let RowKind {
            goal_id,
            collection,
            schema,
        } = kind;
        let name = LedgerName {
            goal_id,
            pack: self.pack.name(),
            collection,
        };
        let (Some(ledger), Some(shown)) = (self.copy.ledger(name)?, self.shown.get(goal_id)) else {
            return Ok(false);
        };
        self.copy.try_out(|tx| {
            let mut rewrite = tx.rewrite(&ledger);
            for version in tx.row_versions(&ledger)? {
                let version = version?;
                if version
                    .row
                    .as_ref()
                    .is_some_and(|row| row.schema_id == *schema)
                {
                    rewrite.set(&version, None)?;
                }
            }
            Ok(self.view(goal_id) != *shown)
        })
    }
}
