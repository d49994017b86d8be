//! A project in which the `misbehaving` pack may launch jobs through a provider that counts them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value;

use crate::common::each;
use crate::support::{PLAIN, Project, packs};

pub const YARD: &str = "{kind: exec, command: [sh, yard.sh], operations: {launch: {}}}";
pub const RUN: &str = "turn run --turn-id launch";

static PIN: LazyLock<String> = LazyLock::new(|| {
    let path = packs::component("misbehaving");
    let digest = loopx_kernel::digest::of_bytes(std::fs::read(&path).unwrap());
    format!(
        "packs:\n  misbehaving: {{source: {}, sha256: \"{digest}\"}}\n",
        Value::from(path.to_str().unwrap())
    )
});

/// The provider, named `yard`, is only declared.
pub fn declared(provider: &str) -> Project {
    let entry = "    domain_packs:
      misbehaving:
        enabled: true
        autonomy: delivery
        allowed_actions: [ask, operate, observe, just_look, plan, record]
        providers: [yard]
";
    let project = Project::with(&format!(
        "{PLAIN}{entry}{}providers:\n  yard: {provider}\n",
        *PIN
    ));
    project.write("yard.sh", include_str!("yard.sh"));
    project
}

/// [`RUN`] launches what the todo's `inputs` ask for.
pub fn granted(provider: &str, inputs: &str) -> Project {
    let project = declared(provider);
    project.install("yard");
    project.add_todo(&format!("--pack misbehaving {inputs}"));
    project.ends_in("user_action_required", "turn run");
    project.approve();
    project
}

impl Project {
    /// How many jobs the provider has started, none of them twice.
    #[track_caller]
    pub fn launched(&self) -> usize {
        let jobs = self.read("../yard/jobs");
        assert_eq!(
            jobs.lines().count(),
            jobs.lines().collect::<BTreeSet<_>>().len(),
            "{jobs}"
        );
        jobs.lines().count()
    }

    /// An empty script restores the usual answer.
    pub fn yard_on(&self, request: &str, script: &str) {
        self.write(&format!("../yard/on_{request}"), script);
    }

    /// One field of each receipt, oldest first.
    pub fn receipts(&self, field: &str) -> Vec<String> {
        each(&self.ok("job list")["jobs"], field)
            .into_iter()
            .rev()
            .map(Into::into)
            .collect()
    }

    /// The command line with which the pack proposes this list.
    pub fn proposing(&self, proposals: Value) -> String {
        self.write("in/proposals.json", proposals.to_string());
        "misbehaving propose --goal-id g --file in/proposals.json".into()
    }
}
