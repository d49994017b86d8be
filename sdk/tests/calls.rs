//! What a pack is called with, and how often.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use loopx_sdk::prelude::*;
use loopx_sdk::testing::{Answer, Harness};

#[derive(Deserialize, JsonSchema)]
struct Probe;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Bug,
    Chore,
}

fn all() -> Vec<Kind> {
    vec![Kind::Bug, Kind::Chore]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Command {
    List {
        #[serde(default = "all")]
        kinds: Vec<Kind>,
        others: Vec<Kind>,
    },
    Poll {
        times: usize,
    },
}

const WATCH: Action = Action::new("watch", "Polls.").calls(&[Operation::Poll]);

impl Pack for Probe {
    const NAME: &str = "probe";
    const VERSION: &str = "1.0.0";
    const ACTIONS: &[Action] = &[WATCH];
    type Command = Command;

    fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
        match command {
            Command::List { kinds, others } => {
                Reply::new(&json!({"got": format!("{kinds:?} {others:?}")}))
            }
            Command::Poll { times } => {
                let poll = (cx.observations.len() < times)
                    .then(|| WATCH.call(ProviderCall::new("p", Operation::Poll, "k")));
                Ok(Reply::new(&json!({}))?.with_all(poll))
            }
        }
    }
}

#[test]
fn a_lists_default_applies_though_its_items_cannot_be_serialised() {
    let mut harness = Harness::<Probe>::new();
    assert_eq!(
        harness.command("list", json!({})).unwrap().output["got"],
        "[Bug, Chore] []"
    );
    assert_eq!(
        harness
            .command("list", json!({"kinds": ["chore"]}))
            .unwrap()
            .output["got"],
        "[Chore] []"
    );
}

#[test]
fn a_whole_float_is_an_integer_argument() {
    let mut harness = Harness::<Probe>::new();
    assert!(harness.command("poll", json!({"times": 0.0})).is_ok());
    let failure = harness.command("poll", json!({"times": 0.5})).unwrap_err();
    assert!(failure.message.starts_with("--times: "), "{failure}");
}

#[test]
fn a_pack_is_called_again_as_often_as_the_limit_says() {
    let mut harness = Harness::<Probe>::new();
    harness
        .provider(json!({"name": "p", "operations": {"poll": {}}}))
        .unwrap()
        .on_call(|_| Answer::File(Vec::new()));
    assert_eq!(
        harness
            .command("poll", json!({"times": 16}))
            .unwrap()
            .proposals
            .len(),
        16
    );
    assert_eq!(
        harness
            .command("poll", json!({"times": 17}))
            .unwrap_err()
            .code,
        "pack_too_many_rounds"
    );
}
