//! `--verbose` and `LOOPX_LOG`.

use crate::support::{Project, reply};

const SECRET: &str = "plum-orchard-4417";

fn trace_of(project: &Project, line: &str, level: &str) -> String {
    let mut command = project.command(line);
    let output = command
        .env("LOOPX_LOG", level)
        .env("TOKEN", SECRET)
        .output()
        .unwrap();
    assert_eq!(reply(&output)["ok"], true);
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_trace_times_requests_phases_packs_and_providers_and_holds_no_text() {
    let project = Project::with(
        "goals: [{id: g, domain_packs: {document_delivery: {enabled: true}}}]\n\
         providers: {outbox: {kind: directory, path: outbox}}\n\
         executors: {worker: {command: [sh, -c, 'echo $TOKEN'], credential: {env: TOKEN}}}\n",
    );
    project.install("outbox");
    project.ok("provider install worker --as-owner");
    project.ok("todo add --text 'Private words' --validation-command true");

    let turn = trace_of(
        &project,
        "turn run --executor worker --turn-id t1 --verbose",
        "",
    );
    let closed = |trace: &str, span: &str| {
        trace
            .lines()
            .any(|line| line.contains(span) && line.contains("time.busy="))
    };
    assert!(
        closed(&turn, r#"request{verb="turn run" caller=operator}"#),
        "{turn}"
    );
    assert!(
        closed(&turn, "turn_phase{turn=t1 phase=host_execute}"),
        "{turn}"
    );
    assert!(
        !turn.contains(SECRET) && !turn.contains("Private words"),
        "{turn}"
    );

    let status = trace_of(&project, "status", "loopx_sandbox=info");
    assert!(
        closed(
            &status,
            r#"pack_call{pack="document_delivery" export="view"}"#
        ),
        "{status}"
    );
    assert!(!status.contains("request{"), "{status}");

    let providers = trace_of(&project, "provider list", "info");
    assert!(
        closed(&providers, r#"probe{provider="outbox"}"#),
        "{providers}"
    );
    assert_eq!(trace_of(&project, "provider list", ""), "");
}
