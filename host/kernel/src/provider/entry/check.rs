//! Which keys go with which kind of provider, and what their values may be.

use super::http::check_headers;
use super::template::{check_operation, check_url};
use super::{Credential, ProviderEntry, ProviderKind as Kind};
use crate::names::{is_id, name_of, suggestion};
use crate::provider::{Operation, is_glob};
use crate::safety::clip;
use crate::schema::Violation;
use crate::scope::Scope;

pub(super) type Checked = Result<(), Violation>;

const COMMON_KEYS: [&str; 4] = ["kind", "capabilities", "timeout_seconds", "max_mib"];
const MAX_TIMEOUT_SECONDS: u64 = 3600;
const MAX_MIB: u64 = 1024;

/// The host sets these itself, or they would make one launch something other than one job.
const RESERVED_SBATCH_OPTIONS: [&str; 14] = [
    "array",
    "chdir",
    "clusters",
    "error",
    "help",
    "job-name",
    "output",
    "quiet",
    "requeue",
    "test-only",
    "usage",
    "version",
    "wait",
    "wrap",
];

/// The required and the optional keys of a kind.
fn keys_of(kind: Kind) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        Kind::Process => (&["operations"], &["artifacts", "path", "credential"]),
        Kind::Ray => (
            &["url", "operations"],
            &["artifacts", "path", "credential", "allow_http", "headers"],
        ),
        Kind::Slurm => (&["operations"], &["artifacts", "path", "sbatch_options"]),
        Kind::Http => (&["operations"], &["credential", "allow_http", "headers"]),
        Kind::Exec => (
            &["command"],
            &["operations", "artifacts", "targets", "credential"],
        ),
        Kind::Directory => (&["path"], &["targets"]),
        Kind::Webhook => (
            &["url"],
            &[
                "readback",
                "targets",
                "credential",
                "allow_http",
                "headers",
                "format",
            ],
        ),
        Kind::Smtp => (
            &["url", "from", "targets"],
            &["username", "credential", "helo_name"],
        ),
    }
}

pub(super) fn require(
    holds: bool,
    at: &str,
    message: impl Into<String>,
    hint: impl Into<String>,
) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Violation::new(at, message, hint))
    }
}

/// Checks that `name` is well formed, and returns its JSON pointer under `parent`.
pub(super) fn named(parent: &str, name: &str) -> Result<String, Violation> {
    let at = format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"));
    let hint =
        "Use letters, digits, dots, dashes and underscores, and start with a letter or a digit.";
    require(
        is_id(name),
        &at,
        format!("`{}` is not a well-formed name", clip(name, 60)),
        hint,
    )?;
    Ok(at)
}

pub(super) fn check(entry: &ProviderEntry) -> Checked {
    check_keys(entry)?;
    for (key, value, most) in [
        (
            "timeout_seconds",
            entry.timeout_seconds,
            MAX_TIMEOUT_SECONDS,
        ),
        ("max_mib", entry.max_mib, MAX_MIB),
    ] {
        let fits = value.is_none_or(|value| (1..=most).contains(&value));
        require(
            fits,
            &format!("/{key}"),
            format!("`{key}` is out of range"),
            format!("Use 1 to {most}."),
        )?;
    }
    check_places(entry)?;
    check_headers(entry)?;
    check_targets(entry)?;
    if entry.kind == Kind::Smtp {
        check_sender(entry)?;
    }
    if let Some(program) = entry.command.first() {
        require(
            !program.is_empty(),
            "/command/0",
            "the program's name is empty",
            "Name a program to run.",
        )?;
    }
    for (index, option) in entry.sbatch_options.iter().enumerate() {
        check_sbatch_option(&format!("/sbatch_options/{index}"), option)?;
    }
    for (operation, template) in &entry.operations {
        check_operation(entry.kind, *operation, template)?;
    }
    let has_workspace = entry.artifacts.is_empty() || entry.runs_jobs();
    require(
        has_workspace,
        "/artifacts",
        "only a job has artifacts",
        "Add `launch` or `sync` to `operations`.",
    )?;
    check_capabilities("/capabilities", &entry.capabilities)?;
    entry.credential.as_ref().map_or(Ok(()), Credential::check)
}

fn check_keys(entry: &ProviderEntry) -> Checked {
    let kind = name_of(&entry.kind);
    let (required, optional) = keys_of(entry.kind);
    let allowed = [required, optional, &COMMON_KEYS].concat();
    let given = serde_json::to_value(entry).unwrap_or_default();
    for key in given.as_object().into_iter().flat_map(|given| given.keys()) {
        let message = format!("a provider of kind `{kind}` takes no `{key}`");
        let hint = format!("Remove it. {}", suggestion(key, &allowed));
        require(
            allowed.contains(&key.as_str()),
            &format!("/{key}"),
            message,
            hint,
        )?;
    }
    required.iter().try_for_each(|key| {
        let message = format!("a provider of kind `{kind}` needs `{key}`");
        require(
            given.get(key).is_some(),
            "",
            message,
            format!("Add `{key}`; docs/reference/providers.md has an example."),
        )
    })
}

pub(crate) fn check_capabilities(at: &str, names: &[String]) -> Checked {
    names.iter().enumerate().try_for_each(|(index, name)| {
        named("", name).map(drop).map_err(|fault| Violation {
            pointer: format!("{at}/{index}"),
            ..fault
        })
    })
}

impl Credential {
    pub(crate) fn check(&self) -> Checked {
        let fits = match self {
            Self::Env(name) => {
                name.starts_with(|first: char| !first.is_ascii_digit())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            }
            Self::File(path) => is_line(path),
        };
        if fits {
            Ok(())
        } else {
            Err(Self::malformed("/credential"))
        }
    }

    /// The violation for a bad `credential`. It omits the value, which may be a pasted secret.
    pub fn malformed(at: &str) -> Violation {
        let hint = "Say where the secret is, as in `{env: RAY_AUTH_TOKEN}` or `{file: \
                    ~/.ray/auth_token}`.";
        Violation::new(
            at,
            "`credential` must name one environment variable or one file",
            hint,
        )
    }
}

fn check_places(entry: &ProviderEntry) -> Checked {
    if let Some(url) = &entry.url
        && !(entry.kind == Kind::Webhook && entry.has_secret_url())
    {
        let schemes = if entry.kind == Kind::Smtp {
            ["smtps", "smtp"]
        } else {
            ["https", "http"]
        };
        let rest = check_url("/url", url, schemes, &[])?;
        let fits = match entry.kind {
            Kind::Smtp => matches!(rest, "" | "/"),
            Kind::Ray => !rest.contains('?'),
            _ => true,
        };
        require(
            fits,
            "/url",
            "the URL holds more than the server's address",
            "End it after the port.",
        )?;
    }
    if let Some(url) = &entry.readback {
        let rest = check_url("/readback", url, ["https", "http"], &["effect_ref"])?;
        let hint = "Put `{effect_ref}` in its path or query.";
        require(
            rest.contains("{effect_ref}"),
            "/readback",
            "the URL does not say which delivery is meant",
            hint,
        )?;
    }
    if let Some(path) = &entry.path {
        let hint = "Give a path inside the project without `..`, or an absolute path.";
        let fits = stays_inside(path.trim_start_matches('/')) && !path.starts_with('~');
        require(
            fits,
            "/path",
            "`path` names no folder, or leaves the project",
            hint,
        )?;
        let steps: Vec<String> = steps(path).map(str::to_lowercase).collect();
        let reserved = match steps.as_slice() {
            [first, second, _, ..] if first == ".loopx" && second == "local" => false,
            [first, ..] if first == ".loopx" => true,
            all => all.iter().any(|step| step == ".git"),
        };
        require(
            !reserved,
            "/path",
            "`path` lies in a folder that git or loopx owns",
            "Choose another folder.",
        )?;
    }
    entry.artifacts.iter().try_for_each(|(name, path)| {
        let fits = stays_inside(path) && steps(path).next().is_some();
        let message = format!("artifact `{name}` is not a file inside the job's workspace");
        let at = named("/artifacts", name)?;
        require(fits, &at, message, "Give a relative path without `..`.")?;
        match Scope::check_glob(path) {
            Err(error) if is_glob(path) => Err(Violation::new(
                at,
                error.message,
                "Write a glob relative to the workspace, such as `logs/*.csv`.",
            )),
            _ => Ok(()),
        }
    })
}

fn check_targets(entry: &ProviderEntry) -> Checked {
    let delivers = entry.targets.is_empty() || entry.offered().contains_key(&Operation::Deliver);
    require(
        delivers,
        "/targets",
        "only a delivery has a target",
        "Add `deliver: {}` to `operations`.",
    )?;
    entry.targets.iter().try_for_each(|(name, value)| {
        let (fits, hint) = match entry.kind {
            Kind::Directory => (
                stays_inside(value),
                "Give a subfolder of `path`, without `..`.",
            ),
            Kind::Smtp => (
                is_mail_address(value),
                "Give one bare mail address, such as team@example.com.",
            ),
            _ => (is_line(value), "Give one line of text."),
        };
        require(
            fits,
            &named("/targets", name)?,
            format!("target `{name}` has an unusable value"),
            hint,
        )
    })
}

fn check_sender(entry: &ProviderEntry) -> Checked {
    let hint = "Give one bare mail address, such as loopx@example.com.";
    require(
        entry.from.as_deref().is_some_and(is_mail_address),
        "/from",
        "`from` is not a mail address",
        hint,
    )?;
    require(
        entry
            .helo_name
            .as_deref()
            .is_none_or(|name| is_dotted(name, "-")),
        "/helo_name",
        "`helo_name` is not a host name",
        "Give one such as lab.example.com.",
    )?;
    let paired = entry
        .username
        .as_deref()
        .map_or(entry.credential.is_none(), |name| {
            is_line(name) && entry.credential.is_some()
        });
    let at = if entry.username.is_some() {
        "/username"
    } else {
        "/credential"
    };
    require(
        paired,
        at,
        "logging in needs both `username` and `credential`",
        "Give both, or neither.",
    )
}

fn check_sbatch_option(at: &str, option: &str) -> Checked {
    let name = option
        .strip_prefix("--")
        .and_then(|rest| rest.split('=').next())
        .filter(|name| is_id(name));
    let hint = "Write each option in its long form and as one argument, such as `--time=30`.";
    require(
        name.is_some() && is_line(option),
        at,
        format!("`{}` is not a long option", clip(option, 60)),
        hint,
    )?;
    // sbatch also accepts the start of an option's name.
    let reserved = name.is_some_and(|name| {
        RESERVED_SBATCH_OPTIONS
            .iter()
            .any(|reserved| reserved.starts_with(name))
    });
    require(
        !reserved,
        at,
        format!("loopx could not track a job with `{}`", clip(option, 60)),
        "Remove it.",
    )
}

fn is_line(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !matches!(*step, "" | "."))
}

fn stays_inside(path: &str) -> bool {
    is_line(path) && !path.starts_with('/') && steps(path).all(|step| step != "..")
}

/// Whether `text` is words between dots, each of letters, digits and `marks`.
fn is_dotted(text: &str, marks: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    text.split('.')
        .all(|word| !word.is_empty() && word.chars().all(is_allowed))
}

fn is_mail_address(text: &str) -> bool {
    text.split_once('@')
        .is_some_and(|(user, domain)| is_dotted(user, "+-_='") && is_dotted(domain, "-"))
}
