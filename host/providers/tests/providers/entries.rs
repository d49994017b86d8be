//! Each bad entry beside the place and the words of its error.

use loopx_kernel::provider::ProviderEntry;
use loopx_kernel::schema::Violation;
use serde_json::{Value, json};

use crate::support::says;

fn check(entry: &Value) -> Result<(), Violation> {
    serde_json::from_value::<ProviderEntry>(entry.clone())
        .unwrap()
        .check()
}

fn launching(command: Value) -> Value {
    json!({"kind": "process", "operations": {"launch": {"command": command, "params": {"seed": {"type": "text"}}}}})
}

fn job_provider(kind: &str, key: &str, value: Value) -> Value {
    json!({"kind": kind, key: value, "operations": {"sync": {"command": ["true"]}}})
}

fn taking(param: Value) -> Value {
    json!({"kind": "process", "operations": {"launch": {"command": ["train"], "params": {"p": param}}}})
}

fn polling(url: &str) -> Value {
    json!({"kind": "http", "operations": {"poll": {"url": url, "params": {"run": {"type": "token"}}}}})
}

fn mailing(key: &str, value: Value) -> Value {
    let mut entry = json!({"kind": "smtp", "url": "smtp://mail", "from": "a@example.com", "targets": {"b": "b@example.com"}});
    entry[key] = value;
    entry
}

fn hook(key: &str, value: Value) -> Value {
    json!({"kind": "webhook", "url": "https://example.com/", key: value})
}

fn on_ray(key: &str, value: Value) -> Value {
    let launch = json!({"command": ["train"], key: value});
    json!({"kind": "ray", "url": "http://head", "operations": {"launch": launch}})
}

#[test]
fn bad_headers_resources_and_globs_name_the_place_and_the_fix() {
    let headers = |value| hook("headers", value);
    let resources = |value| on_ray("resources", value);
    let mut on_slurm = job_provider("slurm", "path", json!("runs"));
    on_slurm["operations"]["sync"]["resources"] = json!({"gpus": 1});
    let glob = job_provider("process", "artifacts", json!({"a": "[*.csv"}));
    for (entry, place, words) in [
        (
            headers(json!({"X-Api-Key": "hunter2"})),
            "/X-Api-Key",
            "holds a credential",
        ),
        (
            headers(json!({"Cookie": "hunter2"})),
            "/Cookie",
            "holds a credential",
        ),
        (headers(json!({"A": "b\r\nC: d"})), "/A", "one line"),
        (headers(json!({"A b": "c"})), "/A b", "well-formed"),
        (headers(json!({"A": "1", "a": "2"})), "/a", "twice"),
        (headers(json!({"Idempotency-Key": "1"})), "-Key", "itself"),
        (
            headers(json!({"A": "{credential}"})),
            "",
            "has no `credential`",
        ),
        (
            hook("url", json!("{credential}")),
            "",
            "has no `credential`",
        ),
        (
            job_provider("ray", "url", json!("{credential}")),
            "/url",
            "malformed",
        ),
        (
            resources(json!({"gpus": 1.5})),
            "/resources",
            "1.5 of `gpus`",
        ),
        (resources(json!({"cpus": -1})), "/resources", "-1 of `cpus`"),
        (
            resources(json!({"custom": {"GPU": 1}})),
            "/custom",
            "`gpus`",
        ),
        (
            resources(json!({"memory_mib": 1u64 << 33})),
            "_mib",
            "not in bytes",
        ),
        (
            on_ray("runtime_env", json!({"working_dir": "."})),
            "_dir",
            "root",
        ),
        (
            on_ray("runtime_env", json!({"env_vars": {"A": 1}})),
            "_vars",
            "quotes",
        ),
        (on_slurm, "/resources", "sbatch_options"),
        (glob, "/artifacts/a", "malformed"),
        (
            mailing("helo_name", json!("a\r\nRSET")),
            "/helo_name",
            "host name",
        ),
    ] {
        let violation = check(&entry).expect_err(words);
        assert!(violation.pointer.ends_with(place), "{violation:?}");
        says(&violation, &[words]);
        assert!(!format!("{violation:?}").contains("hunter2"));
    }
}

#[test]
fn good_entries_pass() {
    for entry in [
        json!({"kind": "directory", "path": "/srv/outbox"}),
        job_provider("process", "path", json!(".loopx/local/runs")),
        job_provider(
            "slurm",
            "sbatch_options",
            json!(["--time=5", "--wait-all-nodes=1"]),
        ),
        job_provider("ray", "url", json!("http://[::1]:8265/")),
        launching(json!([
            "sh",
            "-ec",
            "seed=$1; echo ${seed} {other}",
            "job",
            "{seed}",
            "{workspace}"
        ])),
        launching(json!(["bash", "train.sh", "-c", "{seed}"])),
        launching(json!([
            "bash", "-o", "pipefail", "-c", "train $1", "bash", "{seed}"
        ])),
        launching(json!(["train", "--shell", "bash", "--seed", "{seed}"])),
        polling("https://example.com/runs/{run}?page_token={run}&key=score"),
        mailing("username", Value::Null),
        on_ray(
            "resources",
            json!({"cpus": 1.5, "gpus": 0.25, "custom": {"tpu": 2}}),
        ),
        job_provider("process", "artifacts", json!({"a": "[.csv"})),
    ] {
        assert_eq!(check(&entry), Ok(()), "{entry}");
    }
}

#[test]
fn a_provider_has_the_capabilities_of_what_it_offers() {
    let exec =
        |operation: &str| json!({"kind": "exec", "command": ["x"], "operations": {operation: {}}});
    for (entry, capability) in [
        (exec("deliver"), "channel_delivery"),
        (exec("launch"), "external_evidence_poll"),
        (exec("fetch"), "external_evidence_poll"),
        (
            mailing("capabilities", json!(["channel_delivery"])),
            "channel_delivery",
        ),
    ] {
        assert_eq!(
            serde_json::from_value::<ProviderEntry>(entry)
                .unwrap()
                .all_capabilities(),
            [capability]
        );
    }
}

#[test]
fn bad_entries_name_the_place_and_the_fix() {
    let (command, url) = ("/operations/launch/command", "/operations/poll/url");
    for (entry, pointer, words) in [
        (json!({"kind": "directory"}), "", "needs `path`"),
        (
            job_provider("process", "url", json!("http://a")),
            "/url",
            "takes no `url`",
        ),
        (
            job_provider("process", "timeout_seconds", json!(0)),
            "/timeout_seconds",
            "1 to 3600",
        ),
        (
            job_provider("process", "capabilities", json!(["a b"])),
            "/capabilities/0",
            "well-formed",
        ),
        (
            job_provider("process", "credential", json!({"env": "hunter2!"})),
            "/credential",
            "where the secret is",
        ),
        (
            job_provider("process", "artifacts", json!({"a": "x/../../y"})),
            "/artifacts/a",
            "workspace",
        ),
        (
            job_provider("process", "artifacts", json!({"a": "/etc/y"})),
            "/artifacts/a",
            "workspace",
        ),
        (
            json!({"kind": "process", "operations": {"stop": {}}}),
            "/operations/stop",
            "come with",
        ),
        (json!({"kind": "slurm"}), "", "needs `operations`"),
        (
            json!({"kind": "exec", "command": ["x"], "operations": {"restart": {}}}),
            "/operations/restart",
            "come with",
        ),
        (
            json!({"kind": "exec", "command": ["x"], "artifacts": {"a": "b"}}),
            "/artifacts",
            "`launch`",
        ),
        (
            json!({"kind": "directory", "path": "../out"}),
            "/path",
            "leaves the project",
        ),
        (
            json!({"kind": "directory", "path": "./.git/hooks"}),
            "/path",
            "git or loopx",
        ),
        (
            json!({"kind": "directory", "path": "out", "targets": {"a": ".."}}),
            "/targets/a",
            "subfolder",
        ),
        (
            json!({"kind": "exec", "command": ["x"], "targets": {"a": "b"}}),
            "/targets",
            "deliver",
        ),
        (
            json!({"kind": "webhook", "url": "https://ann:hunter2@a/"}),
            "/url",
            "holds a credential",
        ),
        (
            json!({"kind": "webhook", "url": "https://a/", "readback": "https://a/x"}),
            "/readback",
            "{effect_ref}",
        ),
        (
            job_provider("slurm", "sbatch_options", json!(["--arr=1-9"])),
            "/sbatch_options/0",
            "could not track",
        ),
        (
            job_provider("slurm", "sbatch_options", json!(["-a1-9"])),
            "/sbatch_options/0",
            "long form",
        ),
        (
            launching(json!([])),
            "/operations/launch",
            "needs `command`",
        ),
        (
            launching(json!(["train", "{sede}"])),
            &format!("{command}/1"),
            "Did you mean `seed`",
        ),
        (
            launching(json!(["train", "--seed={seed}"])),
            &format!("{command}/1"),
            "only part",
        ),
        (
            launching(json!(["train", "{workspace}/out"])),
            &format!("{command}/1"),
            "only part",
        ),
        (
            launching(json!(["{seed}"])),
            &format!("{command}/0"),
            "choose what runs",
        ),
        (
            launching(json!(["env", "/bin/sh", "-c", "--", "{seed}"])),
            &format!("{command}/4"),
            "choose what runs",
        ),
        (
            launching(json!(["bash", "-euo", "pipefail", "-c", "{seed}"])),
            &format!("{command}/4"),
            "choose what runs",
        ),
        (
            launching(json!(["sh", "-e", "{seed}"])),
            &format!("{command}/2"),
            "choose what runs",
        ),
        (
            launching(json!(["train"])),
            "/operations/launch/params/seed",
            "has no effect",
        ),
        (
            polling("https://a/runs"),
            "/operations/poll/params/run",
            "has no effect",
        ),
        (
            taking(json!({"type": "token", "values": [1.5]})),
            "/operations/launch/params/p/values/0",
            "in quotes",
        ),
        (
            taking(json!({"type": "token", "min": 1})),
            "/operations/launch/params/p",
            "only a number",
        ),
        (
            taking(json!({"type": "number", "min": 2, "max": 1})),
            "/operations/launch/params/p",
            "not a range",
        ),
        (
            taking(json!({"type": "integer", "values": [1, "x"]})),
            "/operations/launch/params/p/values/1",
            "an integer",
        ),
        (
            polling("https://{run}.example.com/"),
            url,
            "choose the server",
        ),
        (polling("https://a/run-{run}"), url, "only part"),
        (polling("https://a/?{run}=1"), url, "query's key"),
        (polling("https://a/{rnu}"), url, "Did you mean `run`"),
        (
            polling("https://a/?api_key=hunter2"),
            url,
            "holds a credential",
        ),
        (polling("file:///etc/hosts"), url, "malformed"),
        (polling("http://a:99999/"), url, "malformed"),
        (
            mailing("from", json!("a@example.com\r\nBcc: b@example.com")),
            "/from",
            "mail address",
        ),
        (
            mailing("targets", json!({"b": "b@example.com, c@example.com"})),
            "/targets/b",
            "one bare mail address",
        ),
        (mailing("username", json!("ann")), "/username", "both"),
    ] {
        let violation = check(&entry).expect_err(words);
        assert_eq!(violation.pointer, pointer, "{entry}");
        says(&violation, &[words]);
        assert!(!format!("{violation:?}").contains("hunter2"));
    }
}
