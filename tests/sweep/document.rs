//! examples/document-delivery, as its README runs it.

use super::*;

#[test]
#[ignore = "needs python3"]
fn the_example_goes_from_draft_to_closeout() {
    let project = Project::with(&example_file("document-delivery/registry.yaml"));
    project.write(
        "write_report.py",
        example_file("document-delivery/write_report.py"),
    );
    project.install("writer");
    project.install("outbox");
    let todo = project.add_todo("--pack document_delivery");
    says(
        &project.ok("turn run --executor writer")["turn"]["summary"],
        "draft_ready",
    );
    assert_eq!(project.approve()["gate_id"], "gate-1");
    assert_eq!(project.names_in("outbox/team"), [""; 0]);

    says(
        &project.ok("turn run")["turn"]["summary"],
        "delivery_completed",
    );
    let sent: Vec<String> = project.names_in("outbox/team");
    assert_eq!(sent.len(), 1);
    assert_eq!(
        project.read(&format!("outbox/team/{}", sent[0])),
        project.read("out/report.md")
    );
    assert!(
        project
            .read("out/report.md")
            .starts_with("# Write the report\n")
    );
    assert_eq!(
        (text(&project.todo(&todo)["status"]), project.spent()),
        ("done", 2)
    );
}

#[test]
#[ignore = "needs python3"]
fn an_approval_holds_for_approval_hours() {
    let registry = example_file("document-delivery/registry.yaml");
    let project = Project::with(&edited(
        &registry,
        "autonomy: delivery",
        "autonomy: delivery\n        approval_hours: 2",
    ));
    project.write(
        "write_report.py",
        example_file("document-delivery/write_report.py"),
    );
    project.install("writer");
    project.install("outbox");
    project.add_todo("--pack document_delivery");
    project.ok("turn run --executor writer");
    assert_eq!(project.approve()["grant"]["valid_seconds"], 7_200);
}
