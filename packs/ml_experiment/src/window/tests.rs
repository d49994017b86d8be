use loopx_sdk::json;
use proptest::prelude::*;

use super::*;

fn window(label: &str) -> Window {
    Window::parse(label).unwrap_or_else(|why| panic!("{label}: {why}"))
}

fn ranges(label: &str) -> String {
    window(label).describe()["ranges"]
        .as_str()
        .unwrap_or("opaque")
        .into()
}

#[test]
fn one_week_has_many_spellings() {
    for label in [
        "20270301-20270308",
        "20270301_20270308",
        "2027-03-01..2027-03-08",
        "2027-03-01-2027-03-08",
        "2027-03-01/2027-03-08",
        "2027/03/01 - 2027/03/08",
        "2027.3.1~2027.3.8",
        "from 2027-03-01 to 2027-03-08",
        "eval_20270301_to_20270308",
        "2027-03-01 through 2027-03-07",
        "2027-03-01..=2027-03-07",
        "[2027-03-01, 2027-03-08)",
        "[2027-03-01, 2027-03-07]",
        "(2027-02-28, 2027-03-07]",
        "between 2027-03-01 and 2027-03-07",
        "eval (2027-03-01..2027-03-08)",
        "2027030100-2027030800",
        "2027-03-01T00:00:00Z/2027-03-08T00:00:00Z",
        "2027-03-01T08:00+08:00..2027-03-07 24:00",
        "2027-03-01T08:00:00+0800..2027-03-07T19:00-0500",
        "2027-02-28 19:00:00-05:00 to 2027-03-07T19:00-05:00",
        "2027-03-01T00:00-2027-03-08T00:00",
        "20270301-20270304, 20270304-20270308",
        "2027年3月1日至2027年3月8日",
        "2027-W09",
        "train_2027w9",
        "2027w09-w10",
    ] {
        assert_eq!(ranges(label), "2027-03-01..2027-03-08", "{label}");
        assert!(window(label).matches(&window("2027w09")), "{label}");
    }
}

#[test]
fn a_lone_moment_covers_itself() {
    assert_eq!(ranges("2028-02-29"), "2028-02-29..2028-03-01");
    assert_eq!(ranges("2028-02"), "2028-02-01..2028-03-01");
    assert_eq!(ranges("dt=20280229/23"), "2028-02-29T23..2028-03-01T00");
    assert_eq!(ranges("2026w53"), "2026-12-28..2027-01-04");
}

#[test]
fn impossible_windows_are_refused() {
    for label in [
        "20270229",
        "2027-13-01",
        "2027w53",
        "2027w00",
        "2027-03-08..2027-03-01",
        "20270301-20270301",
        "20270301-2027038",
        "2027-03-01T25",
        "2027-03-01T10:30",
        "20270301-20270308 except 20270401",
        "20270301 except 20270301",
        "(2027-03-01, 2027-03-08)",
        "between 2027-03-01 and 2027-03-08, 2027-04-01",
    ] {
        assert!(Window::parse(label).is_err(), "{label}");
    }
}

#[test]
fn what_is_not_clearly_dates_is_a_label() {
    for label in [
        "fold_3",
        "rows_20000000",
        "since 2027-03-01",
        "2027-03-01..",
        "20270301-0308",
        "2027-03-01 10:00-12:00",
        "a20991399f",
        "2027",
        "2027-24",
    ] {
        assert_eq!(ranges(label), "opaque", "{label}");
    }
    assert!(
        window("fold_3").matches(&window("fold_3")) && !window("fold_3").matches(&window("fold 3"))
    );
}

#[test]
fn fairness_names_what_differs() {
    let arm = |train: &str, eval: &str| Windows {
        train: Some(window(train)),
        eval: Some(window(eval)),
    };
    let baseline = arm("2027w01-2027w09", "2027w09");
    for (train, eval, want) in [
        ("20270104-20270301", "20270301-20270308", Fairness::Matched),
        (
            "2027w02-2027w09",
            "2027w09",
            Fairness::DifferentTrainWindows,
        ),
        (
            "2027w01-2027w09",
            "2027w09 except 2027-03-02T04",
            Fairness::DifferentMissingHours,
        ),
        (
            "2027w01-2027w09",
            "20270305-20270312",
            Fairness::PartlyMatched,
        ),
        ("2027w01-2027w09", "eu_2027w09", Fairness::Unmatched),
        ("2027w01-2027w09", "week nine", Fairness::Unmatched),
        ("20270104-20270302", "2027w09", Fairness::EvalOverlapsTrain),
    ] {
        assert_eq!(
            baseline.fairness_to(&arm(train, eval)),
            want,
            "{train} {eval}"
        );
    }
}

fn hour_ranges() -> impl Strategy<Value = Vec<(i64, i64)>> {
    prop::collection::vec((500_000..500_300_i64, 1..60_i64), 1..5)
}

fn spelled(spans: &[(i64, i64)]) -> Window {
    let one = |(start, length): &(i64, i64)| {
        format!(
            "{}..{}",
            moment::spell(*start, true),
            moment::spell(start + length, true)
        )
    };
    window(&spans.iter().map(one).collect::<Vec<_>>().join(", "))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused_and_what_is_read_reads_back(
        label in "(20[0-9]{2}|20[2-3][0-9]0[1-9][0-2][1-8]|0[0-9]|[0-9]{1,3}|[-/._ ,:+wtTz\\[\\]]|\\.\\.| except |[年月İé]|\\PC){0,14}"
    ) {
        if let Ok(found) = Window::parse(&label) {
            prop_assert!(found.matches(&found) && found.overlaps(&found));
            if let Some(coverage) = found.coverage.filter(|it| it.present.start() > Some(0)
                && !it.present.spelling().contains("2100-")) {
                prop_assert_eq!(window(&coverage.present.spelling()).coverage.unwrap().present, coverage.present);
            }
        }
    }

    #[test]
    fn intersections_agree_with_counting_hours(ours in hour_ranges(), theirs in hour_ranges()) {
        let holds = |spans: &[(i64, i64)], hour: &i64| spans.iter().any(|(start, length)| (*start..start + length).contains(hour));
        let shared = (500_000..500_400).filter(|hour| holds(&ours, hour) && holds(&theirs, hour)).count();
        prop_assert_eq!(&spelled(&ours).intersection(&spelled(&theirs))["hours"], &json!(shared));
    }
}
