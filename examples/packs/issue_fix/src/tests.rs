use loopx_sdk::testing::Harness;

use super::*;

const DIFF: &str = "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n-old\n+new\n";

fn patched(settings: Value) -> Result<Harness<IssueFix>> {
    let mut host = Harness::new();
    host.settings(settings).file("fix.diff", DIFF);
    host.command(
        "track",
        json!({"issue": "GH-42", "title": "Crash on empty input"}),
    )?;
    host.command("patch", json!({"issue": "GH-42", "diff": "fix.diff"}))?;
    Ok(host)
}

fn check(host: &mut Harness<IssueFix>, outcome: &str) -> Result<Value> {
    let reply = host.command(
        "check",
        json!({"issue": "GH-42", "outcome": outcome, "evidence": "run-7"}),
    )?;
    Ok(reply.output["stage"].clone())
}

#[test]
fn a_fix_moves_from_patching_to_ci_review() -> Result<()> {
    let mut host = patched(json!({}))?;
    check(&mut host, "passed")?;
    assert_eq!(
        host.view()?["lanes"][2],
        json!({"name": "ci_review", "count": 1, "items": ["GH-42"]})
    );
    assert_eq!(check(&mut host, "passed")?, "ready_to_merge");
    Ok(())
}

#[test]
fn a_failed_check_drafts_rework_and_needs_a_new_patch() -> Result<()> {
    let mut host = patched(json!({}))?;
    assert_eq!(check(&mut host, "failed")?, "patching");
    assert_eq!(
        host.state.todos[0].text,
        "Rework the patch for GH-42: see run-7"
    );
    assert!(check(&mut host, "passed").is_err());
    Ok(())
}

#[test]
fn a_large_patch_is_refused() {
    assert!(patched(json!({"max_changed_lines": 2})).is_ok());
    assert!(
        patched(json!({"max_changed_lines": 1}))
            .is_err_and(|failure| failure.message.contains("changes 2 lines"))
    );
}
