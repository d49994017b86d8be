//! Whether a goal looks like an ML experiment, by phrases that other engineering does not use.

use loopx_sdk::{Confidence, Goal, Signals};

#[rustfmt::skip]
const ARTIFACTS: &[&str] = &[
    "experiment board", "metric board", "eval board", "evaluation artifact", "eval artifact",
    "trainer state json", "eval results json", "all results json", "eval summary", "eval metrics",
    "cv results", "tfevents", "mlruns", "wandb summary", "lightning logs", "dvclive",
    "confusion matrix",
];
#[rustfmt::skip]
const METRICS: &[&str] = &[
    "primary metric", "guardrail metric", "auc", "auroc", "aucpr", "gauc", "ndcg", "rmse",
    "logloss", "log loss", "bleu score", "rouge l", "rouge score", "f1 score", "macro f1",
    "micro f1", "eval f1", "val f1", "map50", "miou", "word error rate", "eval wer", "val loss",
    "validation loss", "eval loss", "training loss", "val acc", "val accuracy",
    "validation accuracy", "eval accuracy", "top 1 accuracy", "model accuracy",
    "classifier accuracy", "classification accuracy", "validation perplexity", "eval perplexity",
    "precision and recall", "主指标", "护栏指标",
];
const JOBS: &[&str] = &[
    "training job",
    "train job",
    "eval job",
    "finetune job",
    "wandb run",
    "mlflow run",
    "训练任务",
];
/// In a handle that a todo monitors, a system's name is enough.
#[rustfmt::skip]
const JOB_SYSTEMS: &[&str] = &[
    "slurm", "sbatch", "raysubmit", "rayjob", "ray job", "sagemaker", "pytorchjob", "tfjob", "volc",
    "wandb", "mlflow",
];
/// One todo with these proves little; several do.
#[rustfmt::skip]
const RESULT_WORK: &[&str] = &[
    "ablation", "hyperparameter", "learning rate", "holdout", "held out", "cross validation",
    "fine tune the model", "retrain the model", "train the model", "baseline model",
    "candidate model", "eval set", "validation set", "offline eval", "offline metric",
    "ingest metrics", "classify results", "classify the results",
];
#[rustfmt::skip]
const REQUESTS: &[&str] = &[
    "ml experiment", "machine learning experiment", "experiment advisory", "experiment delivery",
    "training experiment", "model experiment", "hyperparameter sweep", "hyperparameter search",
    "hyperparameter tuning", "tune hyperparameters", "ablation study", "training sweep",
    "消融实验", "超参数搜索",
];

pub fn signals(goal: &Goal) -> Option<Signals> {
    let objective = std::slice::from_ref(&goal.objective);
    let prose = |phrases| count(objective, phrases) + count(&goal.todo_texts, phrases) > 0;
    let signs = [
        (
            "experiment_board_reference",
            prose(ARTIFACTS) || count(&goal.artifact_refs, ARTIFACTS) > 0,
        ),
        ("primary_metric_label", prose(METRICS)),
        (
            "external_job_handle",
            prose(JOBS) || count(&goal.handles, &[JOBS, JOB_SYSTEMS].concat()) > 0,
        ),
        (
            "repeated_result_todos",
            count(&goal.todo_texts, &[RESULT_WORK, METRICS].concat()) > 1,
        ),
        ("owner_request", count(objective, REQUESTS) > 0),
    ];
    let reasons: Vec<&str> = signs
        .iter()
        .filter(|(_, seen)| *seen)
        .map(|(reason, _)| *reason)
        .collect();
    let confidence = match reasons.len() + usize::from(reasons.contains(&"owner_request")) {
        0 => return None,
        1 => Confidence::Low,
        2 => Confidence::Medium,
        _ => Confidence::High,
    };
    Some(Signals::new(confidence, reasons))
}

/// How many texts hold one of the phrases as whole words, or its plural.
fn count(texts: &[String], phrases: &[&str]) -> usize {
    let holds_one = |text: &&String| {
        let lower = text.to_lowercase();
        let words: Vec<&str> = lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty())
            .collect();
        let spaced = format!(" {} ", words.join(" "));
        let is_whole = |(start, phrase): (usize, &str)| {
            let after = &spaced[start + phrase.len()..];
            spaced[..start].ends_with(' ') && (after.starts_with(' ') || after.starts_with("s "))
        };
        phrases.iter().any(|it| {
            if it.is_ascii() {
                spaced.match_indices(it).any(is_whole)
            } else {
                lower.contains(it)
            }
        })
    };
    texts.iter().filter(holds_one).count()
}
