//! Old files go, and those that something needs stay.

use super::*;

#[test]
fn logs_and_change_sets_go_once_their_todo_has_long_ended() {
    let site = Site::new("mkdir -p out; echo $LOOPX_TURN_ID | tee out/$LOOPX_TODO_ID");
    site.add_todo(PASSES);
    site.add_todo("--validation-command false");
    site.ok("turn run --turn-id done");
    site.ends_in("validation_failed", "turn run --turn-id failed");
    site.ok("gate open --todo-id todo-2 --question 'Go on?'");
    let has_diff = |id: &str| {
        site.call(&format!("turn diff --turn-id {id}"))
            .to_string()
            .contains(&format!("+{id}"))
    };
    let has_log =
        |id: &str| site.call(&format!("turn log --turn-id {id}"))["executor"] == format!("{id}\n");
    assert!(has_diff("done") && has_log("done"));

    for (days, is_kept) in [(15, &has_diff as &dyn Fn(&str) -> bool), (16, &has_log)] {
        assert!(has_log("done"));
        site.pass(days * DAY);
        let _worker = site.work("");
        eventually("it was deleted", || !is_kept("done"));
    }
    assert!(has_diff("failed") && has_log("failed"));
    assert_eq!(
        site.ok("turn run --turn-id done")["turn"]["result_kind"],
        "validated_completion"
    );
    site.ok("doctor");
}
