//! The pack's commands: their arguments, their JSON and their cards.

mod compare;
mod hypothesis;
mod ingest;
mod plans;
mod report;
mod rounds;
mod runs;
mod window;

use loopx_sdk::prelude::*;

use crate::board::{Board, Direction};
use crate::compact::{self, apart};
use crate::run::Params;
use crate::study::{Rules, Study};
use crate::verdict::{Blocker, Code};
use crate::{MlExperiment, front, ledger, metrics, sweep, words};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Metrics(metrics::command::Arguments),
    /// Record runs from metric files.
    Ingest(ingest::Arguments),
    /// Poll the sweep's jobs or a tracker's runs, and record their metrics.
    Observe(sweep::observe::Arguments),
    /// Let a sweep try a failed run once more.
    Rerun(sweep::rerun::Arguments),
    /// List and rank an experiment's arms, or one arm's runs.
    Runs(runs::Arguments),
    /// Test candidates against the baseline, from recorded runs or from values.
    Compare(compare::Arguments),
    /// Show the best route, whether it is a winner, and what is pending.
    Card {
        /// The experiment; the latest unless given.
        experiment_id: Option<Token>,
    },
    /// Say what was learned, as a card, Markdown, CSV or LaTeX.
    Report(report::Arguments),
    /// List the experiments, each with its verdict and the owner's decision.
    Experiments(rounds::ListArguments),
    /// Judge an experiment by the board as it is now.
    AdoptBoard(rounds::AdoptArguments),
    /// Ask the owner to promote an arm or to reject them all, which closes the experiment.
    Decide(rounds::DecideArguments),
    /// Start an experiment whose baseline is an earlier one's champion.
    NextRound(rounds::NextArguments),
    /// Check data windows for coverage, overlap and fairness.
    Window(window::Arguments),
    /// List, add, change or review hypotheses.
    Hypothesis(hypothesis::Arguments),
    /// Draft the next batch of runs.
    Replan(plans::Arguments),
    /// Draft untried combinations and directions, and what to archive.
    Dream(plans::Arguments),
    /// Judge one typed value against another, and write nothing.
    #[schemars(extend("last_flag_wins" = true))]
    Preview(ledger::preview::Arguments),
    /// Record the facts about one external training task.
    #[schemars(extend("last_flag_wins" = true))]
    VolcTaskPacket(ledger::task::Arguments),
    /// Record the verdict on one external training task.
    #[schemars(extend("last_flag_wins" = true))]
    VolcResultLedger(ledger::result::Arguments),
}

impl Command {
    pub fn run(self, settings: &MlExperiment, cx: &Context) -> Result<Reply> {
        let board = settings.board.as_ref();
        match self {
            Self::Metrics(given) => apart(|| metrics::command::run(given)),
            Self::Ingest(given) => apart(|| ingest::run(given, board, cx)),
            Self::Observe(given) => {
                apart(|| sweep::observe::run(&given, settings.sweep.as_ref(), board, cx))
            }
            Self::Rerun(given) => {
                apart(|| sweep::rerun::run(&given, settings.sweep.as_ref(), board, cx))
            }
            Self::Runs(given) => apart(|| runs::run(&given, board, cx)),
            Self::Compare(given) => apart(|| compare::run(&given, board, cx)),
            Self::Card { experiment_id } => {
                apart(|| front::card(experiment_id.as_deref(), board, cx))
            }
            Self::Report(given) => apart(|| report::run(given, board, cx)),
            Self::Experiments(given) => apart(|| rounds::list(&given, board, cx)),
            Self::AdoptBoard(given) => apart(|| rounds::adopt_board(&given, board, cx)),
            Self::Decide(given) => apart(|| rounds::decide(&given, board, cx)),
            Self::NextRound(given) => apart(|| rounds::next_round(&given, board, cx)),
            Self::Window(given) => apart(|| window::run(&given, board)),
            Self::Hypothesis(given) => apart(|| hypothesis::run(given, board, cx)),
            Self::Replan(given) => apart(|| plans::replan(&given, board, cx)),
            Self::Dream(given) => apart(|| plans::dream(&given, board, cx)),
            Self::Preview(given) => apart(|| ledger::preview::run(given, board, cx)),
            Self::VolcTaskPacket(given) => apart(|| ledger::task::run(&given, cx)),
            Self::VolcResultLedger(given) => apart(|| ledger::result::run(given, board, cx)),
        }
    }
}

/// The flags with which a caller can look at something other than the board.
#[derive(Default)]
struct Overrides<'a> {
    metric: Option<&'a str>,
    direction: Option<Direction>,
    min_effect: Option<f64>,
    baseline: Option<&'a str>,
}

impl Overrides<'_> {
    /// The board with these flags applied. If they change it, or there is none, nothing promotes.
    fn rules(&self, official: Option<&Board>) -> Result<Rules> {
        let metric = self
            .metric
            .or(official.map(|board| board.primary_metric.as_str()))
            .unwrap_or("value");
        let same_metric = official.filter(|board| board.primary_metric == metric);
        let guardrail =
            official.and_then(|board| board.guardrails.iter().find(|rule| rule.metric == metric));
        let known = same_metric
            .map(|board| board.direction)
            .or(guardrail.map(|rule| rule.direction));
        let Some(direction) = self.direction.or(known) else {
            let hint = "Give --higher-is-better or --lower-is-better. \
                        A direction is never guessed from a name.";
            return Err(Failure::invalid("no board says which way is better", hint));
        };
        let mut board = same_metric
            .filter(|board| board.direction == direction)
            .cloned()
            .unwrap_or_else(|| Board {
                baseline: official.and_then(|board| board.baseline.clone()),
                train_only: official
                    .map(|board| board.train_only.clone())
                    .unwrap_or_default(),
                ..Board::of_metric(metric, direction)
            });
        board.min_effect = self.min_effect.unwrap_or(board.min_effect);
        if board.min_effect < 0.0 {
            return Err(Failure::invalid(
                "--min-effect is negative",
                "Give its size; the direction has its own flags.",
            ));
        }
        if let Some(baseline) = self
            .baseline
            .filter(|baseline| *baseline != board.baseline())
        {
            board.baseline = Some(baseline.into());
        }
        let caveat = match official {
            None => Some(Blocker::new(Code::NoBoard, front::NO_BOARD)),
            Some(official) if *official == board => None,
            Some(_) => Some(Blocker::new(
                Code::NotTheBoard,
                "the flags depart from the board, which alone can promote",
            )),
        };
        Ok(Rules { board, caveat })
    }
}

fn required_board(board: Option<&Board>) -> Result<&Board> {
    let hint = "Add `board: {primary_metric: NAME, direction: higher_is_better}` \
                to the pack's entry in the registry.";
    board.ok_or_else(|| Failure::new("no_board", "this goal has no board to judge by", hint))
}

fn params(pairs: &[Text]) -> Result<Params> {
    let read = |pair: &Text| {
        let parts = pair
            .split_once('=')
            .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
        let invalid = || {
            Failure::invalid(
                format!("--param `{pair}` is not NAME=VALUE"),
                "For example: --param lr=0.01",
            )
        };
        parts
            .filter(|(name, value)| !name.is_empty() && !value.is_empty())
            .ok_or_else(invalid)
    };
    let mut params = Params::new();
    for pair in pairs {
        params.extend([read(pair)?]);
    }
    Ok(params)
}

/// Says so when a command that would write only rendered.
fn reply(mut output: Value, card: Card, proposals: Vec<Proposal>, cx: &Context) -> Result<Reply> {
    if !cx.writes && !proposals.is_empty() {
        output["recorded"] = false.into();
    }
    Ok(compact::reply(output, card).with_all(proposals))
}

/// The rules for recorded runs, whose metric must be named by the board or by a flag.
fn rules_for(study: &Study, overrides: &Overrides, official: Option<&Board>) -> Result<Rules> {
    let known: Vec<String> = study
        .runs
        .iter()
        .flat_map(|run| run.metrics.keys().cloned())
        .collect();
    match overrides.metric {
        None if official.is_none() => {
            let hint = format!(
                "Add a `board` to the registry, or give --metric. {}",
                words::choices("", &known)
            );
            Err(Failure::new(
                "no_board",
                "no board names the primary metric",
                hint,
            ))
        }
        Some(metric) if study.runs.iter().all(|run| run.reading(metric).is_none()) => {
            Err(Failure::new(
                "unknown_metric",
                format!("no run has `{metric}`"),
                words::choices(metric, &known),
            ))
        }
        _ => {
            let own = official.map(|board| study.rules(board));
            let mut rules = overrides.rules(own.as_ref().map(|own| &own.board))?;
            rules.caveat = rules.caveat.or(own.and_then(|own| own.caveat));
            Ok(rules)
        }
    }
}
