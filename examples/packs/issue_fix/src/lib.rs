//! Follows issues from patching, through local tests, to CI review.

use std::io::BufRead;

use loopx_sdk::prelude::*;
use loopx_sdk::records::TodoStatus;

const TRACK: Action =
    Action::new("track_fix", "Record how far a fix is").writes(&[Fix::COLLECTION]);
const PLAN: Action = Action::new("plan_rework", "Draft a todo when a check fails")
    .drafts_todos()
    .moves_todos();

/// Follows issues from patching to CI review.
#[derive(Deserialize, JsonSchema)]
struct IssueFix {
    /// The most lines that one patch may add and remove.
    max_changed_lines: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Command {
    /// Starts to follow an issue.
    Track {
        /// The issue's id, such as GH-42.
        issue: Token,
        /// What is wrong.
        title: Text,
    },
    /// Records a patch, which then waits for local tests.
    Patch {
        /// The issue that it fixes.
        issue: Token,
        /// The output of `git diff`.
        diff: File,
    },
    /// Records the check that a patch waits for: local tests first, then CI.
    Check {
        /// The issue whose patch was checked.
        issue: Token,
        /// How the check ended.
        outcome: Switch<CheckOutcome>,
        /// Where to see it, such as a CI run's id.
        evidence: Ref,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CheckOutcome {
    Passed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Patching,
    LocalTests,
    CiReview,
    ReadyToMerge,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Fix {
    issue: Token,
    title: Text,
    stage: Stage,
    /// The SHA-256 of the latest patch.
    patch: Option<String>,
    /// Of the latest check of that patch.
    evidence: Option<Ref>,
}

impl Row for Fix {
    const COLLECTION: &str = "fixes";
    const SCHEMA: &str = "issue_fix_v0";
    const KEY: &[Key] = &[Key::field("issue")];
    const INDEXES: &[Index] = &[Index::new("by_stage", &["/stage"])];
}

impl Pack for IssueFix {
    const NAME: &str = "issue_fix";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROWS: &[RowType] = &[RowType::of::<Fix>()];
    const ACTIONS: &[Action] = &[TRACK, PLAN];
    type Command = Command;

    fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
        let mut rework = Vec::new();
        let fix = match command {
            Command::Track { issue, title } => match cx.rows::<Fix>().get(issue.as_str())? {
                Some(fix) => Fix { title, ..fix },
                None => Fix {
                    issue,
                    title,
                    stage: Stage::Patching,
                    patch: None,
                    evidence: None,
                },
            },
            Command::Patch { issue, diff } => {
                self.check_size(&diff)?;
                if cx.allows(PLAN) {
                    let todos = cx
                        .todos()
                        .key_prefix(&format!("{issue}/"))
                        .all()?
                        .into_iter();
                    let drafts = todos.filter(|todo| todo.status == TodoStatus::Draft);
                    rework.extend(drafts.map(|todo| {
                        PLAN.move_todo(TodoMove::supersede(todo.todo_id, "A new patch came"))
                    }));
                }
                Fix {
                    stage: Stage::LocalTests,
                    patch: Some(diff.digest()?),
                    evidence: None,
                    ..tracked(&issue, cx)?
                }
            }
            Command::Check {
                issue,
                outcome,
                evidence,
            } => {
                let fix = tracked(&issue, cx)?;
                let stage = match (fix.stage, outcome.0) {
                    (Stage::LocalTests, CheckOutcome::Passed) => Stage::CiReview,
                    (Stage::CiReview, CheckOutcome::Passed) => Stage::ReadyToMerge,
                    (Stage::LocalTests | Stage::CiReview, CheckOutcome::Failed) => Stage::Patching,
                    _ => {
                        return Err(Failure::invalid(
                            format!("{issue} waits for no check"),
                            "Record a patch first.",
                        ));
                    }
                };
                if stage == Stage::Patching && cx.allows(PLAN) {
                    let key = format!("{issue}/{}", fix.patch.as_deref().unwrap_or_default());
                    let text = format!("Rework the patch for {issue}: see {evidence}");
                    rework.push(PLAN.draft(TodoDraft::new(key, text)));
                }
                Fix {
                    stage,
                    evidence: Some(evidence),
                    ..fix
                }
            }
        };
        Ok(Reply::new(&fix)?.with(TRACK.put(&fix)?).with_all(rework))
    }

    fn view(&self, cx: &Context) -> Result<View> {
        let mut view = View::new();
        for stage in [
            Stage::Patching,
            Stage::LocalTests,
            Stage::CiReview,
            Stage::ReadyToMerge,
        ] {
            let name = json!(stage);
            let fixes = cx.rows::<Fix>().by("by_stage").equal(name.clone()).limit(5);
            let issues = fixes.all()?.into_iter().map(|fix| fix.issue);
            view = view
                .lane(Lane::new(name.as_str().unwrap_or_default(), fixes.count()?).items(issues));
        }
        Ok(view)
    }
}

impl IssueFix {
    fn check_size(&self, diff: &File) -> Result<()> {
        // Before a file's first hunk, `---` and `+++` name the file.
        let (mut in_hunk, mut changed) = (false, 0);
        for line in diff.reader().split(b'\n') {
            match line?.first() {
                Some(b'@') => in_hunk = true,
                Some(b'd') => in_hunk = false,
                Some(b'+' | b'-') if in_hunk => changed += 1,
                _ => {}
            }
        }
        match self.max_changed_lines {
            _ if changed == 0 => Err(Failure::invalid(
                format!("{} changes no line", diff.name()),
                "Pass a `git diff`.",
            )),
            Some(most) if changed > most => Err(Failure::invalid(
                format!(
                    "{} changes {changed} lines, and `max_changed_lines` is {most}",
                    diff.name()
                ),
                "Split the patch.",
            )),
            _ => Ok(()),
        }
    }
}

fn tracked(issue: &str, cx: &Context) -> Result<Fix> {
    let untracked = || {
        Failure::invalid(
            format!("{issue} is not tracked"),
            "Run `loopx issue-fix track` with --goal-id.",
        )
    };
    cx.rows().get(issue)?.ok_or_else(untracked)
}

loopx_sdk::export!(IssueFix);

#[cfg(test)]
mod tests;
