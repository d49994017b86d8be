//! Artifacts that are named by a glob.

use loopx_providers::Reading;
use serde_json::{Value, json};

use crate::jobs::ended;
use crate::support::{Project, says};

const SCRIPT: &str = r#"cd "$LOOPX_WORKSPACE"; mkdir -p logs/version_0 deep/er
printf one >logs/version_0/events.out.tfevents.17.host; touch a.csv b.csv deep/er/DONE
ln -s "$OLDPWD" linked; ln -s "$OLDPWD/secret" secret.txt"#;

#[test]
fn a_glob_names_one_regular_file_in_the_workspace() {
    let artifacts = json!({
        "events": "logs/*/events.out.tfevents.*", "done": "**/DONE", "tables": "?.csv",
        "shallow": "*/DONE", "folder": "log*", "link": "*.txt", "through_link": "*/secret",
    });
    let project = Project::new(json!({"kind": "process", "artifacts": artifacts,
        "operations": {"launch": {"command": ["sh", "-c", SCRIPT]}}}));
    let launch = loopx_kernel::provider::Operation::Launch;
    let job = project.start(&project.call(launch, "one", Value::Null));
    assert_eq!(
        ended(&project, &job).artifacts,
        ["done", "events", "tables"]
    );
    assert_eq!(
        project.fetch(&job, "events"),
        Ok(Reading::Bytes(b"one".into()))
    );
    says(project.fetch(&job, "tables"), &["several files"]);
    says(project.log(), &["a.csv", "b.csv"]);
    for name in ["shallow", "folder", "link", "through_link"] {
        says(project.fetch(&job, name), &["no file matches"]);
    }
}
