use proptest::prelude::*;
use serde_json::json;

use super::*;

const ORDINARY: &[&str] = &[
    "runs:/3f2a9c/model",
    "DB_AUTH=scram-sha-256 LOW_PASS=butterworth",
    "models:/ranker/1",
    "Owner:alice2024@mail.example.com",
    "FORWARD_PASS=flash_attention_2 TESTS_PASS=0.93 USE_AUTH=false",
    "secretary_desk",
    "password_reset_rate=0.31",
    "tokens_per_step",
    "token=$CI_TOKEN",
    "token=${CI_TOKEN}",
    "api_key=<your key>",
    "api_key: SERVICE_API_KEY",
    "password=****",
    "password: required",
    "token: expired",
    "max_tokens=4096",
    "eos_token=50256",
    "cost_per_token=1.5e-05",
    "pad_token=eos_token",
    "sort_key=created2026",
    "Bearer authentication",
    "Authorization: basic checks first",
    "Use --token instead",
    "token=redacted:0123456789abcdef",
    "2027-01-02..2027-01-09",
    "wait...",
    "wait.../maybe",
    "src/.../mod.rs",
    "1..10",
    "train/eval",
    "a / b",
    "a // b",
    "and/or",
    "metrics/mAP50-95(B)",
    "(a+b)/c",
    "team/wide@9f8e7d6",
    "team/wide:v2@9f8e7d6",
    "team/wide@9f8e7d6:src/a.py",
    "image@sha256:0a1b2c",
    "recall@10:0.5",
    "board:main",
    "~5%",
    "~5/s",
    "sk-learn",
    "sk-learn-baseline-20260502-v2",
    "task-0123456789abcdef0123456789",
    "hf_transformers_baseline_experiment_two",
    "<b>x</b>",
    "<data>1</data>",
    "<br />",
    "<script>alert(1)</script>",
    "\"><img src=x onerror=alert(1)>",
    "./data/x.csv",
    "**/data/*.csv",
    "${OUT}/data/x",
    "runs/home/7",
    "src/data/loader.py",
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "123e4567-e89b-12d3-a456-426614174000",
    "redacted:0123456789abcdef",
    "2026-05-02T10:20:30+08:00",
    "2026/05/02",
    "<CAF=/x+9z@mail.example.org>",
    "<org/repo/pull/12@example.org>",
    "ann@example.org: hello",
    "mail:ann@example.org:7",
    "训练/评估/测试",
    "准确率/recall",
    "réglé/a/b/c",
    "Fix the /login redirect",
    "Add GET /api/users",
    "Add POST /api/v1/users/{id}",
    "Drop /v1.2 support",
    "Run /help.",
    "Allow 10.0.0.0/8",
    "the https:// prefix",
    "std::fs::read",
    "main.rs:12",
    "50 req /s",
    "👩‍💻 done",
    "a\\b",
    "exp7/seed3/attempt1",
    "src/__tests__/lib/a.test.ts",
    "__tests__/data/a.json",
    "runs/<id>/outputs/metrics.json",
    "<run>/outputs/metrics.json",
    "runs/${ID}/home/x",
    "app/(auth)/home/page.tsx",
    "app/[locale]/projects/page.tsx",
    "[locale]/projects/page.tsx",
    "c++/src/main.cc",
    "@/lib/utils",
    "实验/outputs/baseline/seed1.csv",
    "runs/实验/data/seed1.csv",
    "Fix the /api/v1/users endpoint",
    "Serve /robots.txt and /static/js/app.js",
    "make 2>/dev/null",
    "print(\"Q:\\n\")",
    "\"Q:\\n\\nA:\\tYes\"",
    "SurveyJsonSerializer.java",
    "time_to_first_token=120.53ms",
    "latency per token: 12.35ms/step",
    "per_token=1200ms,loss=0.3",
    "METRIC_KEY=eval_top1_acc",
    "METRIC_KEY=perplexity",
    "auth: oauth2-proxy upgrade",
    "first_pass=0.93",
    "FIRST_PASS=0.9312",
    "second_pass=resnet50",
    "first_pass=9f8e7d6a5b4c",
    "--- PASS: TestTop1And5Of10",
    "cache_key=e3b0c44298fc1c149afbf4c8996fb924",
    "token_hash=e3b0c44298fc1c149afbf4c8996fb924",
    "token_2=hello_world1",
    "password_test=passed",
    "image:v1.2-cuda12@sha256:e3b0c44298fc1c14",
    "model:resnet50@v2.final",
    "reviewer:ann1990@example.org",
    "mail:CAF9x8y7z6@mail.example.org:7",
    "docker run -u 10000:10000 --user ann:staff",
    "curl -u ann:$API_TOKEN",
    "root:${DB_PASS}@tcp(db)/app",
    "password=$dbPassword",
    "password=$DB_PASS_2&x=1",
    "password=$(cat secret.txt)",
    "password=${{ secrets.DB }}",
    "password=<base64 text>",
    "password=%DB_PASS%",
    "password=%(password)s",
    "password=os.environ[\"DB\"]",
    "password=process.env.DB_2",
    "password=your-password-here",
    "password=yourpassword",
    "wandb_v1_baseline_run_20260502",
];

const PATHS: &[&str] = &[
    "runs:/home/ann/model",
    "模型位置为/models/ann/best.pt",
    "使用/share/ann/data/train.csv",
    "使\u{200b}用/share/ann/data/train.csv",
    "/login",
    " /x",
    "~/notes",
    "see ~ann/notes",
    "$HOME/x",
    "%USERPROFILE%\\x",
    "out=/x",
    "PATH=bin:/x",
    "see /tmp",
    "see /data2/x",
    "in (/srv/a)",
    "in \"/opt/a b\"",
    "[/mnt/x]",
    "cmd >/tmp/x",
    "cc -I/usr/include",
    "**/home/ann**",
    "see /one/two/three",
    "see /one/two.csv",
    "see /.ssh",
    "GET /etc/passwd",
    "日志在/home/ann里",
    "见：/x",
    "「/srv/x」",
    "在/集群 /团队/实验/七",
    "C:\\runs",
    "at d:/runs",
    "\\\\nas\\share",
    "at //nas/share",
    "\\\\?\\C:\\x",
    "..",
    "../x",
    "a/../b",
    "a/..",
    "see ..\\x",
    "见../x",
    "／home／ann",
    "%2Fhome%2Fann",
    "{\"p\":\"\\/srv\\/x\"}",
    "line\\n/home/ann",
    "\u{1b}[31m/home/ann",
    "see\u{200b}/ho\u{200b}me/ann",
    "failed./var/log/x",
    "hdfs:/a",
    "</home/ann>",
    "runs/a,/data/team/x",
    "runs/a.csv=/models/x",
    "runs/a.py>/srv/log",
    "[1/5]/home/ann",
    "<b>x</b>/home/ann",
    "curl -d @/home/ann/x.json",
    "_/home/ann_",
    "${OUT:-/models/x}",
    "数据/mnt/team/x",
    "从runs/a复制/data/team/x",
    "日志在/bigdisk/ann/x.log",
    "see /dev/shm/ann",
    "C:\\temp",
    "C:\\r\\ann",
    "D:\\t5",
];

const LINKS: &[&str] = &[
    "https://example.org",
    "see(s3://b/k)",
    "git+ssh://h/r",
    "file:///x",
    "见oss://桶/键",
    "www.example.org",
    "git@example.org:team/repo.git",
    "git@box:repo",
    "ann@gpu01:runs/7",
    "ann@gpu.example.org:runs",
    "example.com:a/b",
    "10.1.2.3:8080",
    "wiki.corp/page",
    "hooks.slack.com/services/T0/B0/made0up",
    "https%3A%2F%2Fexample.org",
];

const NAMED_SECRETS: &[&str] = &[
    "EMAIL_PASS=Summer_2024",
    "APP_PASS=hunter2",
    "RABBITMQ_DEFAULT_PASS=rabbitsecret",
    "BASIC_AUTH=admin/admin123",
    "JWT_KEY=super-secret-key-2024",
    "api_key=9d8c7b6a5f4e",
    "API key: 9d8c7b6a5f4e",
    "{\"apiKey\": \"9d8c7b6a5f4e\"}",
    "PGPASSWORD=tiger",
    "password: hunter2",
    "password = 'p@ssword'",
    "--token 9d8c7b6a5f4e",
    "x?access_token=abcdefghijkl",
    "OPENAI_KEY=9d8c7b6a5f",
    "Authorization: Basic dXNlcjpwYXNz",
    "bearer 9d8c7b6a5f4e",
    "secret=123456789012345",
    "password：hunter2",
    "DB_PASS=hunter2",
    "DB_PASS=tiger",
    "GRAFANA_PASS=hunter2",
    "db_pass=hunter2",
    "svc_pass=m4deUp0nly4Test",
    "DB_PASSWORD_PROD=hunter2",
    "SECRET_KEY_BASE=0123456789abcdef0123456789abcdef",
    "API_KEY_PROD=0123456789abcdef0123",
    "GITHUB_TOKEN_2=0123456789abcdef0123",
    "wandb_key=0123456789abcdef0123456789abcdef01234567",
    "SERVICE_KEY=madeup1234",
    "token=12345678abcdef",
    "password=$uperS3cret!",
    "password=%m4deUp0nly",
    "password=(m4deUp0nly",
    "password=(m4de)Up0nly",
    "password=os.m4deUp0nly",
    "password=yourdog123",
    "curl -u ann:hunter2",
    "curl --user='ann:m4deUp0nly'",
    "root:tiger@tcp(db:3306)/app",
    "ann:m4deUp0nly@files.example.com",
    "ann:hunter2@db.example.com",
];

/// Put together here so that secret scanners do not take this file for a leak.
fn issued_tokens() -> Vec<String> {
    let body = "Zq7xK2mP9vLw4Rt8".repeat(3);
    let prefixes = [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "hf_",
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "AIza",
        "ya29.",
    ];
    let mut tokens: Vec<String> = prefixes
        .iter()
        .map(|prefix| format!("{prefix}{body}"))
        .collect();
    tokens.extend(["wandb_v1_", "dapi", "dckr_pat_"].map(|prefix| format!("{prefix}{body}")));
    tokens.push(format!("SG.{body}.{body}"));
    tokens.push(format!("AKIA{}", "Q7".repeat(8)));
    tokens.push(format!("eyJ{body}.eyJ{body}.{body}"));
    tokens.push(format!(
        "-----BEGIN {0}-----\n{body}\n-----END {0}-----",
        "PRIVATE KEY"
    ));
    tokens
}

#[test]
fn each_shape_is_judged_as_its_kind() {
    let groups = [
        (ORDINARY, None),
        (PATHS, Some(PATH)),
        (LINKS, Some(LINK)),
        (NAMED_SECRETS, Some(CREDENTIAL)),
    ];
    let judged = groups
        .iter()
        .flat_map(|(texts, kind)| texts.iter().map(move |text| (text, find(text), *kind)));
    let wrong: Vec<_> = judged.filter(|(_, found, kind)| found != kind).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn issued_tokens_are_found_and_scrubbed_whole() {
    for token in issued_tokens() {
        assert_eq!(find(&format!("用{token}登录")), Some(CREDENTIAL), "{token}");
        assert_eq!(
            scrub(&format!("use {token}, then stop"), 200),
            format!("use {}, then stop", redaction(&fold(&token)))
        );
    }
}

#[test]
fn scrubbing_keeps_the_words_around_a_private_part() {
    for (before, private, after) in [
        ("cannot open ", "/srv/a/b.csv", ": denied"),
        ("read '", "/srv/my files", "' twice"),
        ("at ", "C:\\Users\\Ann Lee\\x.txt", " today"),
        ("(see ", "https://ann:pw@example.org/a?b=c", ")."),
        ("日志在", "/home/ann", "。好"),
        ("password=", "tiger", " failed"),
        ("as ann:", "m4deUp0nly", "@files.example.com"),
        ("curl -u ann:", "hunter2", " -s"),
        ("up ", "runs/../../x", ""),
    ] {
        assert_eq!(
            scrub(&format!("{before}{private}{after}"), 200),
            format!("{before}{}{after}", redaction(private))
        );
    }
    assert!(ORDINARY.iter().all(|text| scrub(text, 200) == *text));
}

#[test]
fn references_are_redacted_with_the_digests_that_loopx_prints() {
    assert_eq!(reference("/x", 160), "redacted:b3d1db318671a024");
    assert_eq!(
        reference("/a \t\n b\u{1c} c\u{a0}d\u{3000}e\u{200b}f\u{85}g", 160),
        "redacted:c5d5f69865f885ca"
    );
    assert_eq!(
        reference(&"a".repeat(161), 160),
        "redacted:1668eb4fad53ba7b"
    );
    assert_eq!(reference(&"a".repeat(160), 160), "a".repeat(160));
    assert_eq!(reference(" a\u{1f}b ", 160), "a b");
    assert!(reference("a\u{1b}b", 160).starts_with("redacted:"));
}

#[test]
fn refusals_name_the_field_and_never_the_input() {
    for (input, code) in [
        (" \n", Code::InvalidArgument),
        ("zebra zebra zebra zebra", Code::LimitExceeded),
        ("zebra\u{1b}[0m", Code::InvalidArgument),
        ("zebra\u{202e}", Code::InvalidArgument),
        ("/home/zebra", Code::NotPublicSafe),
    ] {
        for error in [
            text("--name", input, 20).unwrap_err(),
            token("--name", input, 20).unwrap_err(),
        ] {
            assert_eq!(error.code, code, "{input:?}");
            assert!(
                error.message.contains("--name") && !format!("{error:?}").contains("zebra"),
                "{error:?}"
            );
        }
    }
    assert_eq!(text("f", " 特征\t交叉 ", 5).unwrap(), "特征 交叉");
    assert_eq!(token("f", " 42:a_b.c-d ", 20).unwrap(), "42:a_b.c-d");
    assert!(
        ["a b", "-a", "é", "a/b"]
            .iter()
            .all(|word| token("f", word, 20).is_err())
    );
}

#[test]
fn pointers_lead_to_the_private_value_and_repeat_no_private_key() {
    assert_eq!(
        find_in_value(&json!({"a/b": [1, {"c": "/srv/x"}]})),
        Some(("/a~1b/1/c".into(), PATH))
    );
    assert_eq!(
        find_in_value(&json!({"a": {"/x": 1}})),
        Some(("/a/redacted:b3d1db318671a024".into(), PATH))
    );
    assert_eq!(
        find_in_value(&json!({"password": "hunter2"})),
        Some(("/password".into(), CREDENTIAL))
    );
    assert_eq!(
        find_in_value(&json!({"token": "the", "n": [null, 1.5]})),
        None
    );
}

#[test]
fn display_text_is_printable_and_capped() {
    assert_eq!(clip("a\r\nb\u{1b}\u{202e}c", 4), "a bc");
    assert_eq!(
        (clip("特征交叉", 3), clip("ab", 1), clip("ab", 0)),
        ("特征…".into(), "…".into(), String::new())
    );
    assert_eq!(printable("a\r\n\tb\u{7}\u{9b}"), "a\n\tb");
    let mut value = json!({"k": ["ab\ncdef"], "k\u{0}": 2});
    clean_value(&mut value, 5);
    assert_eq!(value, json!({"k": ["ab\nc…"]}));
}

#[test]
fn long_runs_of_near_misses_are_scanned_to_the_end() {
    for unit in [
        "sk-", "a:", "a@", "/", ".", "\\", " ", "token=$", "=/@>", "~a", "a:b@", "(a)/", "见/",
        "'/tmp/a ",
    ] {
        let long = format!("x{} /home/zebra", unit.repeat(10_000 / unit.len()));
        assert!(!scrub(&long, usize::MAX).contains("zebra"), "{unit}");
    }
}

fn fragments() -> impl Strategy<Value = String> {
    let known: Vec<&str> = [ORDINARY, PATHS, LINKS, NAMED_SECRETS].concat();
    let piece = prop_oneof![
        prop::sample::select(known).prop_map(String::from),
        "[ /\\\\.:=@~'\"<>%a1é见\u{200b}\u{1b}\r\n-]{0,6}",
        any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn whatever_comes_out_is_public_safe(input in fragments(), max in 0..120_usize) {
        let scrubbed = scrub(&input, max);
        prop_assert_eq!(find(&scrubbed), None, "{}", scrubbed);
        prop_assert!(scrubbed.chars().count() <= max && !scrubbed.contains(is_unprintable));
        prop_assert_eq!(find(&reference(&input, max)), None);
        if let Ok(accepted) = text("f", &input, max) {
            prop_assert_eq!(scrub(&input, max), accepted);
        }
    }

    #[test]
    fn invisible_characters_hide_nothing(
        private in prop::sample::select([
            issued_tokens(),
            [PATHS, LINKS, NAMED_SECRETS].concat().into_iter().map(String::from).collect()
        ].concat()),
        hidden in prop::sample::select(
            vec!['\u{200b}', '\u{ad}', '\u{feff}', '\u{2060}', '\u{202e}', '\u{0}', '\u{e0041}']
        ),
        place in any::<prop::sample::Index>(),
    ) {
        let mut chars: Vec<char> = private.chars().collect();
        chars.insert(place.index(chars.len()), hidden);
        let disguised: String = chars.into_iter().collect();
        prop_assert!(find(&disguised).is_some(), "{:?}", disguised);
    }
}

#[test]
fn output_loses_credentials_and_keeps_paths_and_links() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let mut output = serde_json::json!({
        format!("pushed with {token}"): [format!("/home/ann/{token}"), "https://example.com/a"],
        "db": "postgres://ann:sesame@db/x",
        "password": "c0rrect-H0rse-77",
    });
    redact_credentials(output.as_object_mut().unwrap());
    let shown = output.to_string();
    for secret in [token.as_str(), "sesame", "H0rse"] {
        assert!(!shown.contains(secret), "{shown}");
    }
    for kept in [
        "pushed with ",
        "/home/ann/",
        "https://example.com/a",
        "@db/x",
    ] {
        assert!(shown.contains(kept), "{shown}");
    }
}
