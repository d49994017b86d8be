//! `completions`.

use serde::Serialize;

use crate::draw::Draw;

#[derive(Serialize)]
pub struct Script {
    script: String,
}

impl Draw for Script {
    fn draw(&self) -> String {
        self.script.clone()
    }
}

pub fn script(command: clap::Command, shell: clap_complete::Shell) -> Script {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut plain(command), "loopx", &mut script);
    Script {
        script: String::from_utf8_lossy(&script).into_owned(),
    }
}

/// A pack's descriptions end up inside a shell script, so only plain words go there.
fn plain(command: clap::Command) -> clap::Command {
    let words = |text: Option<&clap::builder::StyledStr>| {
        text.map(ToString::to_string)
            .unwrap_or_default()
            .replace(|c: char| !c.is_alphanumeric() && !" .,-_/".contains(c), "")
    };
    let about = words(command.get_about());
    command
        .about(about)
        .mut_args(|flag| flag.clone().help(words(flag.get_help())))
        .mut_subcommands(plain)
}
