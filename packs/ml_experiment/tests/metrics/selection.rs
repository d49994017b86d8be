//! Guardrails are read at the step chosen for the primary metric.

use super::*;

fn chosen(text: &str, best: bool) -> (Option<Point>, Option<Point>) {
    let file = try_read(text, &selecting("acc", best)).unwrap();
    (file.metric("acc").unwrap().selected, file.metric("cost").unwrap().selected)
}

#[test]
fn a_guardrail_may_sit_on_any_line_of_the_step() {
    for text in [
        "step,acc,cost\n1,0.5,10\n2,0.75,20\n3,0.25,30\n",
        "step,acc,cost\n1,,10\n1,0.5,\n2,,20\n2,0.75,\n3,,30\n3,0.25,\n",
        "step,acc,cost\n1,0.5,\n1,,10\n2,0.75,\n2,,20\n3,0.25,\n3,,30\n",
        "step,acc,cost\n1,,10\n2,,20\n3,,30\n1,0.5,\n2,0.75,\n3,0.25,\n",
    ] {
        assert_eq!(chosen(text, true), (at(2, 0.75), at(2, 20.0)), "{text}");
        assert_eq!(chosen(text, false), (at(3, 0.25), at(3, 30.0)), "{text}");
    }
}

#[test]
fn a_guardrail_is_never_borrowed_from_another_step_or_run() {
    assert_eq!(chosen("step,acc,cost\n1,0.5,10\n2,0.75,\n3,0.25,30\n", true), (at(2, 0.75), None));
    assert_eq!(chosen("step,acc,cost\n1,0.5,10\n2,0.75,nan\n", true), (at(2, 0.75), None));
    assert_eq!(chosen("step,acc,cost\n1,0.5,10\n2,0.5,20\n1,0.75,\n", true), (at(1, 0.75), None));
    assert_eq!(chosen("step,acc,cost\n1,0.75,10\n1,0.5,20\n", true), (at(1, 0.75), at(1, 10.0)));
}

#[test]
fn a_diverged_run_has_a_best_step_but_no_last_one() {
    let text = "step,acc,cost\n1,0.5,10\n2,inf,20\n";
    assert_eq!(chosen(text, true), (at(1, 0.5), at(1, 10.0)));
    assert_eq!(chosen(text, false), (None, None));
}

#[test]
fn of_equal_values_the_earliest_is_best() {
    assert_eq!(chosen("step,acc,cost\n1,0.5,10\n2,0.5,20\n", true), (at(1, 0.5), at(1, 10.0)));
}
