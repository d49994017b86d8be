//! Each bad entry beside the place and the words of its error.

use loopx_kernel::provider::ProviderEntry;
use loopx_kernel::schema::Violation;
use serde_json::{Value, json};

use crate::support::says;

fn check(entry: &Value) -> Result<(), Violation> {
    serde_json::from_value::<ProviderEntry>(entry.clone()).unwrap().check()
}

fn launching(command: Value) -> Value {
    json!({"kind": "process", "operations": {"launch": {"command": command, "params": {"seed": {"type": "text"}}}}})
}

fn taking(param: Value) -> Value {
    json!({"kind": "process", "operations": {"launch": {"command": ["train"], "params": {"p": param}}}})
}

fn polling(url: &str) -> Value {
    json!({"kind": "http", "operations": {"poll": {"url": url, "params": {"run": {"type": "token"}}}}})
}

fn mailing(key: &str, value: Value) -> Value {
    let mut entry =
        json!({"kind": "smtp", "url": "smtp://mail", "from": "a@example.com", "targets": {"b": "b@example.com"}});
    entry[key] = value;
    entry
}

#[test]
fn good_entries_pass() {
    for entry in [
        json!({"kind": "process"}),
        json!({"kind": "directory", "path": "/srv/outbox"}),
        json!({"kind": "slurm", "path": ".loopx/local/runs", "sbatch_options": ["--time=5", "--wait-all-nodes=1"]}),
        json!({"kind": "ray", "url": "http://[::1]:8265/"}),
        launching(json!(["sh", "-ec", "seed=$1; echo ${seed} {other}", "job", "{seed}", "{workspace}"])),
        launching(json!(["bash", "train.sh", "-c", "{seed}"])),
        polling("https://example.com/runs/{run}?page_token={run}&key=score"),
        mailing("username", Value::Null),
    ] {
        assert_eq!(check(&entry), Ok(()), "{entry}");
    }
}

#[test]
fn bad_entries_name_the_place_and_the_fix() {
    let (command, url) = ("/operations/launch/command", "/operations/poll/url");
    for (entry, pointer, words) in [
        (json!({"kind": "directory"}), "", "needs `path`"),
        (json!({"kind": "process", "url": "http://a"}), "/url", "takes no `url`"),
        (json!({"kind": "process", "timeout_seconds": 0}), "/timeout_seconds", "1 to 3600"),
        (json!({"kind": "process", "capabilities": ["a b"]}), "/capabilities/0", "well-formed"),
        (json!({"kind": "process", "credential": {"env": "hunter2!"}}), "/credential", "where the secret is"),
        (json!({"kind": "process", "artifacts": {"a": "x/../../y"}}), "/artifacts/a", "workspace"),
        (json!({"kind": "process", "artifacts": {"a": "/etc/y"}}), "/artifacts/a", "workspace"),
        (json!({"kind": "process", "operations": {"stop": {}}}), "/operations/stop", "come with"),
        (json!({"kind": "directory", "path": "../out"}), "/path", "leaves the project"),
        (json!({"kind": "directory", "path": "./.git/hooks"}), "/path", "git or loopx"),
        (json!({"kind": "directory", "path": "out", "targets": {"a": ".."}}), "/targets/a", "subfolder"),
        (json!({"kind": "exec", "command": ["x"], "targets": {"a": "b"}}), "/targets", "deliver"),
        (json!({"kind": "webhook", "url": "https://ann:hunter2@a/"}), "/url", "holds a credential"),
        (json!({"kind": "webhook", "url": "https://a/", "readback": "https://a/x"}), "/readback", "{effect_ref}"),
        (json!({"kind": "slurm", "sbatch_options": ["--arr=1-9"]}), "/sbatch_options/0", "could not track"),
        (json!({"kind": "slurm", "sbatch_options": ["-a1-9"]}), "/sbatch_options/0", "long form"),
        (launching(json!([])), "/operations/launch", "needs `command`"),
        (launching(json!(["train", "{sede}"])), &format!("{command}/1"), "Did you mean `seed`"),
        (launching(json!(["train", "--seed={seed}"])), &format!("{command}/1"), "only part"),
        (launching(json!(["train", "{workspace}/out"])), &format!("{command}/1"), "only part"),
        (launching(json!(["{seed}"])), &format!("{command}/0"), "choose what runs"),
        (launching(json!(["env", "/bin/sh", "-c", "--", "{seed}"])), &format!("{command}/4"), "choose what runs"),
        (taking(json!({"type": "token", "min": 1})), "/operations/launch/params/p", "only a number"),
        (taking(json!({"type": "number", "min": 2, "max": 1})), "/operations/launch/params/p", "not a range"),
        (taking(json!({"type": "integer", "values": [1, "x"]})), "/operations/launch/params/p/values/1", "an integer"),
        (polling("https://{run}.example.com/"), url, "choose the server"),
        (polling("https://a/run-{run}"), url, "only part"),
        (polling("https://a/?{run}=1"), url, "query's key"),
        (polling("https://a/{rnu}"), url, "Did you mean `run`"),
        (polling("https://a/?api_key=hunter2"), url, "holds a credential"),
        (polling("file:///etc/hosts"), url, "malformed"),
        (polling("http://a:99999/"), url, "malformed"),
        (mailing("from", json!("a@example.com\r\nBcc: b@example.com")), "/from", "mail address"),
        (mailing("targets", json!({"b": "b@example.com, c@example.com"})), "/targets/b", "one bare mail address"),
        (mailing("username", json!("ann")), "/username", "both"),
    ] {
        let violation = check(&entry).expect_err(words);
        assert_eq!(violation.pointer, pointer, "{entry}");
        says(&violation, &[words]);
        assert!(!format!("{violation:?}").contains("hunter2"));
    }
}
