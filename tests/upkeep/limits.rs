//! Past each main limit of docs/reference/limits.md comes a refusal, in 1 GiB of address space and
//! of data.

use super::*;

/// Larger than the cap, so that whoever reads it whole dies. The files are sparse.
const HUGE: u64 = 2 << 30;

impl Project {
    /// `reply` insists on one JSON object and an exit status, so an abort fails the test.
    fn capped(&self, line: &str) -> Value {
        let script =
            "ulimit -v 1048576 && ulimit -d 1048576 && exec \"$LOOPX\" --format json \"$@\"";
        reply(
            &self
                .program("sh")
                .args(["-c", script, "sh"])
                .args(words(line))
                .output()
                .unwrap(),
        )
    }

    #[track_caller]
    fn capped_refusal(&self, line: &str, code: &str, saying: &str) {
        let reply = self.capped(line);
        assert!(
            reply["error_code"] == code && text(&reply["error"]).contains(saying),
            "`{line:.80}` gave {reply}"
        );
    }

    fn write_huge(&self, path: &str) {
        fs::File::create(self.write(path, ""))
            .unwrap()
            .set_len(HUGE)
            .unwrap();
    }
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn a_registry_that_is_too_large_deep_or_repetitive() {
    let doubling = |first: &str, levels| {
        let level = |n: usize| {
            format!(
                "a{}: &a{} [{}]\n",
                n + 1,
                n + 1,
                vec![format!("*a{n}"); 10].join(", ")
            )
        };
        format!("a0: &a0 {first}\n") + &(0..levels).map(level).collect::<String>()
    };
    let indented: String = (0..1_000)
        .map(|depth| format!("{}a:\n", " ".repeat(depth)))
        .collect();
    let chained: String = (0..1_000)
        .map(|n| format!("a{}: &a{} [*a{n}]\n", n + 1, n + 1))
        .collect();
    let project = Project::empty();
    for (registry, saying) in [
        (doubling("x", 30), "alias"),
        (doubling(&"x".repeat(500_000), 4), "alias"),
        (format!("a0: &a0 x\n{chained}"), "64"),
        (format!("goals: {}", nested(400_000)), "64"),
        (indented, "64"),
        (format!("goals: [{}]", "0,".repeat(200_000)), "100"),
    ] {
        project.set_registry(&registry);
        project.capped_refusal("status", "registry_invalid", saying);
    }
    project.write_huge(".loopx/registry.yaml");
    project.capped_refusal("status", "registry_invalid", "1 MiB");
}

#[test]
fn packs_compile_and_run_under_the_cap_and_are_stopped_inside_it() {
    let project = Project::with_pack();
    assert_eq!(
        project.capped("misbehaving put --goal-id g --key k")["ok"],
        true
    );
    assert_eq!(project.capped("status")["ok"], true);
    assert_eq!(
        project.capped("misbehaving deep-reply --depth 125")["ok"],
        true
    );
    for (command, code, saying) in [
        ("memory-bomb", "pack_memory_exceeded", "memory_mib"),
        ("huge-reply --mib 100", "pack_reply_too_large", "reply_mib"),
        (
            "many-proposals --count 1001",
            "pack_too_many_proposals",
            "proposals",
        ),
        ("deep-reply", "pack_reply_invalid", "recursion limit"),
        ("recurse", "pack_stack_overflow", "misbehaving"),
    ] {
        project.capped_refusal(&format!("misbehaving {command}"), code, saying);
    }
    project.write_huge("huge.wasm");
    project.capped_refusal("pack add huge.wasm --as-owner", "pack_too_large", "64 MiB");
}

#[test]
fn arguments_that_are_too_long_or_too_many() {
    let (project, long) = (Project::with_pack(), "word ".repeat(20_000));
    project.capped_refusal(
        &format!("misbehaving echo --text '{long}'"),
        "limit_exceeded",
        "160",
    );
    project.capped_refusal(
        &format!("todo add --text x --input k='{long}'"),
        "limit_exceeded",
        "2000",
    );
    project.capped_refusal(
        &format!("todo list --goal-id {}", "g".repeat(97)),
        "invalid_argument",
        "goal id",
    );
}

#[test]
fn a_ledger_or_a_backup_with_a_long_or_deep_line() {
    let (project, import) = (
        Project::with_pack(),
        "state import --pack misbehaving --file rows --as-owner",
    );
    let row =
        |value: &str| format!(r#"{{"schema_version": "note_v0", "key": "k", "value": {value}}}"#);
    project.write("rows", row(&nested(400_000)));
    project.capped_refusal(import, "import_invalid", "line 1");
    project.write("rows", row(&format!("\"{}\"", "a ".repeat(150_000))));
    project.capped_refusal(import, "schema_invalid", "256 KiB");
    project.write_huge("rows");
    project.capped_refusal(import, "import_invalid", "longer than 1 MiB");
    project.capped_refusal(
        "misbehaving put --goal-id g --key k --ledger-path rows",
        "import_invalid",
        "longer than 1 MiB",
    );
    project.capped_refusal(
        "state import --file rows --as-owner",
        "import_invalid",
        "does not begin",
    );
}

#[test]
fn an_executor_that_prints_too_much_or_too_deep() {
    let project = Project::with(PLAIN);
    let candidate =
        |data: &str| format!(r#"{{"result_kind": "validated_progress", "data": {{"a": {data}}}}}"#);
    project.write("deep", candidate(&nested(30_000)));
    project.write("large", candidate(&format!("\"{}\"", "a ".repeat(40_000))));
    for (executor, saying) in [
        ("cat deep", "JSON"),
        ("cat large", "64 KiB"),
        ("cat /dev/zero", "output limit"),
    ] {
        let todo = project.add_todo("--validation-command true");
        project.capped_refusal(
            &format!("turn run --todo-id {todo} -- {executor}"),
            "turn_failed",
            saying,
        );
    }
    assert_eq!(project.spent(), 0);
}

/// A value that only just parses would be stored inside a record that does not.
#[test]
fn whatever_depth_is_accepted_can_be_read_again() {
    let project = Project::with_pack();
    for depth in [60, 65, 123, 124, 125, 126, 127] {
        let deep = nested(depth);
        let todo = project.add_todo("--validation-command true");
        project.write(
            "in/said",
            format!(r#"{{"result_kind": "validated_progress", "data": {{"a": {deep}}}}}"#),
        );
        project.write(
            "in/rows",
            format!(r#"{{"schema_version": "note_v0", "key": "k", "value": {deep}}}"#),
        );
        let mut lines = vec![
            format!("turn run --todo-id {todo} -- cat in/said"),
            "state import --pack misbehaving --file in/rows --as-owner".into(),
        ];
        for (name, action, effect) in [
            (
                "row",
                "write_note",
                format!(
                    r#""put_row": {{"collection": "notes", "row": {}}}"#,
                    project.read("in/rows")
                ),
            ),
            (
                "todo",
                "plan",
                format!(
                    r#""draft_todo": {{"key": "k{depth}", "text": "Deep", "input": {{"a": {deep}}}}}"#
                ),
            ),
        ] {
            project.write(
                &format!("in/{name}"),
                format!(r#"[{{"action": "{action}", {effect}}}]"#),
            );
            lines.push(format!("misbehaving propose --goal-id g --file in/{name}"));
        }
        for line in lines {
            let reply = project.capped(&line);
            assert_eq!(reply["ok"], depth <= 60, "{depth}: `{line}` gave {reply}");
        }
        for line in [
            "status",
            "todo list",
            "turn list",
            "state list --rows 9",
            "misbehaving read --goal-id g",
            "doctor",
            "log",
        ] {
            project.ok(line);
        }
    }
}

#[test]
fn a_refusal_names_the_limit_that_was_passed_and_the_entry_that_sets_it() {
    let project = Project::with(&format!(
        "{PLAIN}#{}\n",
        "-".repeat((1 << 20) - PLAIN.len() - 9)
    ));
    let refusal = project.refused(
        "goal add --goal-id h --objective More --as-owner",
        "registry_invalid",
    );
    assert!(
        text(&refusal["error"]).contains("larger than 1 MiB"),
        "{refusal}"
    );

    let entry = "    domain_packs: {ml_experiment: {enabled: true, limits: {fuel: 1}}}\n";
    project.set_registry(&format!("{PLAIN}{entry}"));
    let refusal = project.refused("ml-experiment card --goal-id g", "pack_fuel_exhausted");
    assert!(
        text(&refusal["hint"]).contains("`goals[g].domain_packs.ml_experiment.limits.fuel`"),
        "{refusal}"
    );
}
