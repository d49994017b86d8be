//! The SDK and the kernel each declare the JSON that crosses the interface. This keeps the two
//! alike.

use loopx_kernel as kernel;
use loopx_sdk::effects::ValidationKind;
use loopx_sdk::prelude::*;
use loopx_sdk::provider::{self, Bounds};
use loopx_sdk::records::{self, Priority};
use loopx_sdk::turn::ResultKind;
use loopx_sdk::view::{Interval, Mark, Series};
use serde::de::DeserializeOwned;

/// Every field that the SDK wrote must come back from the kernel's type.
#[track_caller]
fn arrives<K: Serialize + DeserializeOwned>(sent: impl Serialize) {
    fn holds(read: &Value, sent: &Value) -> bool {
        match sent {
            Value::Object(fields) => fields.iter().all(|(name, value)| holds(&read[name], value)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .all(|(index, item)| holds(&read[index], item)),
            _ => read == sent,
        }
    }
    let sent = json!(sent);
    let read = json!(K::deserialize(&sent).unwrap_or_else(|cause| panic!("{sent}: {cause}")));
    assert!(holds(&read, &sent), "{sent} was read as {read}");
}

fn resumes() -> [Resume; 5] {
    let id = || "id-1".to_owned();
    let at = Resume::At("2030-01-01T00:00:00.000Z".into());
    [
        at,
        Resume::AfterSeconds(5),
        Resume::Todo(id()),
        Resume::Gate(id()),
        Resume::Jobs(vec![id()]),
    ]
}

#[test]
fn the_kernel_reads_every_effect_that_the_sdk_builds() {
    use kernel::pack::proposal as wire;
    let moves = [
        TodoMove::claim("t"),
        TodoMove::monitor("t", vec!["j".into()]),
        TodoMove::complete("t", "e"),
        TodoMove::supersede("t", "r"),
    ];
    moves
        .into_iter()
        .chain(resumes().map(|until| TodoMove::defer("t", until)))
        .for_each(arrives::<wire::TodoMove>);
    for state in [
        TerminalState::Done,
        TerminalState::InProgress,
        TerminalState::Blocked,
        TerminalState::Failed,
    ] {
        for outcome in [
            Outcome::Progress,
            Outcome::NoProgress,
            Outcome::Inconclusive,
        ] {
            let report = ResultReport::new(state, outcome, "s")
                .evidence("e")
                .next_action("n");
            arrives::<wire::ResultReport>(report.extension("k", &json!({"a": 1})).unwrap());
        }
    }
    let grant = GrantRequest::new("p", [Operation::Launch], "t")
        .uses(2)
        .param("rate", Bounds::range(0.5, 1.5));
    let grant = grant.param("size", Bounds::one_of(["s"]));
    arrives::<wire::GateRequest>(GateRequest::new("k", "q").blocking("t").grant(grant));
    use ValidationKind::*;
    for kind in [
        CodeTests,
        DocumentScan,
        ExternalEvidence,
        ReviewPacket,
        BlockerWriteback,
    ] {
        arrives::<wire::TodoDraft>(
            TodoDraft::new("k", "t")
                .priority(Priority::P0)
                .validation(kind)
                .input("a", 1),
        );
    }
    let call = ProviderCall::new("p", Operation::Fetch, "k")
        .param("a", 1)
        .target("t")
        .job("j")
        .artifact("a");
    arrives::<wire::ProviderCall>(call);
}

#[test]
fn the_kernel_reads_every_candidate_and_block_that_the_sdk_builds() {
    let plain = [
        Candidate::progress,
        Candidate::ask_owner,
        Candidate::replan,
        Candidate::repair,
        Candidate::invalid,
    ];
    let full = Candidate::completion("s")
        .evidence("e")
        .next_action("n")
        .successor_text("t")
        .data("a", 1);
    let waits = resumes().map(|resume| Candidate::wait("s", resume));
    let all = plain
        .map(|make| make("s"))
        .into_iter()
        .chain(waits)
        .chain([full, Candidate::failed("s")]);
    all.for_each(arrives::<kernel::turn::Candidate>);
    let card = Card::new("c")
        .text("t")
        .fact("l", 1)
        .table("t", ["a"], [["b"]]);
    let card = card.intervals(
        "i",
        [Interval::new("l", 1.0, 0.0, 2.0).note("n")],
        [Mark::new("m", 0.0)],
    );
    let card = card.lines("l", "x", "y", [Series::new("s", [[0.0, 1.0]])]);
    arrives::<kernel::pack::view::View>(
        View::new()
            .lane(Lane::new("l", 1).items(["i"]))
            .card(card)
            .handoff("a", 1),
    );
}

/// The SDK reads a name that it lacks as `Unknown`, so each must come out as the kernel's variant
/// of that name.
#[track_caller]
fn knows<
    K: JsonSchema + DeserializeOwned + std::fmt::Debug,
    S: DeserializeOwned + std::fmt::Debug,
>() {
    let schema = schemars::schema_for!(K).to_value();
    let forms = schema["oneOf"].as_array().cloned().unwrap_or(vec![schema]);
    let names = forms.iter().flat_map(|form| {
        form["enum"]
            .as_array()
            .cloned()
            .unwrap_or(vec![form["const"].clone()])
    });
    // A pack is never told that one of the host's own phases failed.
    let is_sent = |name: &Value| {
        !kernel::turn::ResultKind::deserialize(name).is_ok_and(|kind| kind.is_host_only())
    };
    for name in names.filter(is_sent) {
        assert_eq!(
            format!("{:?}", S::deserialize(&name).unwrap()),
            format!("{:?}", K::deserialize(&name).unwrap())
        );
    }
}

#[test]
fn the_sdk_knows_every_name_that_the_kernel_sends() {
    knows::<kernel::todo::TodoStatus, records::TodoStatus>();
    knows::<kernel::todo::Priority, Priority>();
    knows::<kernel::gate::GateStatus, records::GateStatus>();
    knows::<kernel::intent::IntentState, provider::ReceiptState>();
    knows::<kernel::provider::JobState, provider::JobState>();
    knows::<kernel::provider::Operation, Operation>();
    knows::<kernel::registry::Autonomy, loopx_sdk::Autonomy>();
    knows::<kernel::turn::ResultKind, ResultKind>();
}
