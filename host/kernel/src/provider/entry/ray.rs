//! What an operation of a `ray` provider asks of the cluster.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::{Checked, require};
use super::{OperationEntry, ProviderKind};
use crate::safety::clip;

/// Ray counts resources in these steps.
const LEAST_AMOUNT: f64 = 0.0001;
const MAX_MEMORY_MIB: u64 = 1 << 30;

/// What Ray reserves for a job. A job that reserves nothing runs on the head node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mib: Option<u64>,
    /// Amounts of the resources that nodes declare with `ray start --resources`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub custom: BTreeMap<String, f64>,
}

pub(super) fn check_ray_keys(at: &str, kind: ProviderKind, entry: &OperationEntry) -> Checked {
    for (key, is_given) in [
        ("resources", entry.resources.is_some()),
        ("runtime_env", !entry.runtime_env.is_empty()),
    ] {
        require(
            !is_given || kind == ProviderKind::Ray,
            &format!("{at}/{key}"),
            format!("only a `ray` provider's operation has `{key}`"),
            "Remove it. A `slurm` provider asks for resources in `sbatch_options`.",
        )?;
    }
    require(
        !entry.runtime_env.contains_key("working_dir"),
        &format!("{at}/runtime_env/working_dir"),
        "a job runs in the project's root, not in a `working_dir`",
        "Remove it. The nodes read the code from the shared file system.",
    )?;
    let are_texts = |variables: &Value| {
        (variables.as_object()).is_some_and(|variables| variables.values().all(Value::is_string))
    };
    require(
        entry.runtime_env.get("env_vars").is_none_or(are_texts),
        &format!("{at}/runtime_env/env_vars"),
        "`env_vars` must map names to texts",
        "Put each value in quotes, as in `{OMP_NUM_THREADS: \"1\"}`.",
    )?;
    let resources = entry.resources.as_ref();
    resources.map_or(Ok(()), |it| it.check(&format!("{at}/resources")))
}

impl Resources {
    fn check(&self, at: &str) -> Checked {
        let own = [("cpus", self.cpus), ("gpus", self.gpus)];
        let own = own.into_iter().filter_map(|(name, it)| Some((name, it?)));
        let custom = self.custom.iter().map(|(name, it)| (name.as_str(), *it));
        for (name, amount) in own.chain(custom) {
            let is_fraction = amount == 0.0 || (LEAST_AMOUNT..1.0).contains(&amount);
            let is_many = amount >= 1.0 && amount.is_finite();
            require(
                is_fraction || (is_many && (name == "cpus" || amount.fract() == 0.0)),
                at,
                format!("Ray cannot reserve {amount} of `{}`", clip(name, 60)),
                "Give a whole number, or a fraction from 0.0001 to 1.",
            )?;
        }
        let is_built_in = |name: &String| matches!(name.as_str(), "CPU" | "GPU" | "memory");
        require(
            !self.custom.keys().any(is_built_in),
            &format!("{at}/custom"),
            "`CPU`, `GPU` and `memory` are not custom resources",
            "Use `cpus`, `gpus` and `memory_mib`.",
        )?;
        require(
            self.memory_mib.is_none_or(|mib| mib <= MAX_MEMORY_MIB),
            &format!("{at}/memory_mib"),
            "`memory_mib` is out of range",
            "Give it in MiB, not in bytes.",
        )
    }
}
