//! Generates docs/reference/commands.md from the help texts, and says once what commands share.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;

use crate::support::{Project, repository, text};

const INTRODUCTION: &str = "\
# Commands

This page is generated from `--help`. To refresh it: `LOOPX_REFRESH=1 cargo test --workspace fresh`.

- A command's first line shows what it requires. `(owner)` marks an
  [owner's command](registry.md#the-owner).
- `[--goal-id]` chooses the goal. You can leave it out in a project with one goal.
- `As above` lists flags that mean what they last meant in the same section.
";

/// What `[--goal-id]` stands for in the introduction.
const GOAL: (&str, &str) = ("--goal-id <ID>", "The goal [default: the only one]");

/// The text of one command's `-h`.
struct Help(String);

impl Help {
    fn of(project: &Project, path: &str) -> Self {
        Self(text(&project.ok(&format!("{path} -h"))["help"]).to_owned())
    }

    fn about(&self) -> &str {
        self.0.lines().next().unwrap()
    }

    fn usage(&self) -> String {
        let usage = self.0.lines().find_map(|line| line.strip_prefix("Usage: "));
        usage.unwrap().replace(" [OPTIONS]", "")
    }

    /// The names and descriptions under a title, without those of help itself.
    fn entries(&self, title: &str) -> Vec<(&str, &str)> {
        self.0
            .lines()
            .skip_while(|line| line.strip_suffix(':') != Some(title))
            .skip(1)
            .take_while(|line| !line.is_empty())
            .map(|line| line.trim().split_once("  ").unwrap())
            .map(|(name, meaning)| (name, meaning.trim()))
            .filter(|(name, _)| !["help", "-h, --help"].contains(name))
            .collect()
    }
}

fn aligned(entries: &[(&str, &str)], indent: &str) -> String {
    let width = entries.iter().map(|(name, _)| name.len()).max();
    let width = width.unwrap_or_default();
    entries
        .iter()
        .map(|(name, meaning)| format!("{indent}{name:width$}  {meaning}\n"))
        .collect::<Vec<_>>()
        .concat()
}

/// One command. `described` has the last meaning of each flag in this section.
fn describe(help: &Help, described: &mut HashMap<String, String>) -> String {
    let mut usage = help.usage();
    let (mut own, mut repeated) = (Vec::new(), Vec::new());
    for (name, meaning) in [help.entries("Arguments"), help.entries("Options")].concat() {
        // Such as "The todo" for a required `--todo-id`.
        if usage.contains(name) && meaning.split(' ').count() <= 2 {
            continue;
        }
        if (name, meaning) == GOAL {
            usage.push_str(" [--goal-id]");
        } else if described.insert(name.into(), meaning.into()).as_deref() == Some(meaning) {
            repeated.extend(name.split(' ').next());
        } else {
            own.push((name, meaning));
        }
    }
    let mut lines = format!("{usage}\n  {}\n{}", help.about(), aligned(&own, "    "));
    if !repeated.is_empty() {
        writeln!(lines, "    As above: {}", repeated.join(" ")).unwrap();
    }
    lines
}

/// The help of `path`, or else of every command below it.
fn commands_under(project: &Project, path: &str) -> Vec<Help> {
    let help = Help::of(project, path);
    let below: Vec<Help> = help
        .entries("Commands")
        .iter()
        .flat_map(|(name, _)| commands_under(project, &format!("{path} {name}")))
        .collect();
    if below.is_empty() { vec![help] } else { below }
}

fn section(title: &str, commands: &[Help]) -> String {
    let mut described = HashMap::new();
    let parts: Vec<String> = commands
        .iter()
        .map(|help| describe(help, &mut described))
        .collect();
    format!("\n## {title}\n\n```text\n{}```\n", parts.join("\n"))
}

fn page(project: &Project) -> String {
    let root = Help::of(project, "");
    let (mut single, mut groups) = (Vec::new(), Vec::new());
    for (name, _) in root.entries("Commands") {
        let commands = commands_under(project, name);
        if Help::of(project, name).entries("Commands").is_empty() {
            single.extend(commands);
        } else {
            groups.push((name, commands));
        }
    }

    let mut writing: Vec<_> = groups
        .iter()
        .flat_map(|(_, commands)| commands)
        .map(|help| help.entries("Writing"))
        .filter(|entries| !entries.is_empty())
        .collect();
    writing.dedup();
    assert_eq!(
        writing.len(),
        1,
        "packs' commands share their `Writing` flags"
    );

    let global = [root.entries("Global options"), root.entries("Options")].concat();
    let mut page = format!(
        "{INTRODUCTION}\n## Global flags\n\n```text\n{}```\n\n\
         Every command of a pack also takes these:\n\n```text\n{}```\n",
        aligned(&global, ""),
        aligned(&writing[0], "")
    );
    page += &section("Single commands", &single);
    for (name, commands) in &groups {
        page += &section(name, commands);
    }
    page
}

#[test]
fn the_command_reference_is_fresh() {
    let page = page(&Project::empty());
    let path = repository().join("docs/reference/commands.md");
    if std::env::var_os("LOOPX_REFRESH").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap_or_default() == page,
        "docs/reference/commands.md is stale; its first lines say how to refresh it"
    );
}
