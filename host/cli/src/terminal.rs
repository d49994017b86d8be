//! Talking to a person while a command runs. All of it goes to stderr.

use std::any::Any;
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use loopx_kernel::safety;

use crate::output::note;

pub fn confirm(what: &str) -> bool {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return false;
    }
    note(&format!(
        "{}\nDo you confirm this as the project's owner? [y/N] ",
        safety::printable(what)
    ));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// A spinner on a terminal; elsewhere, one line.
pub fn progress(what: &str) -> Box<dyn Any> {
    if !io::stderr().is_terminal() {
        say(&format!("{what}..."));
        return Box::new(());
    }
    let spinner = ProgressBar::new_spinner()
        .with_message(safety::clip(what, 200))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    Box::new(spinner)
}

pub fn say(line: &str) {
    note(&format!("{}\n", safety::printable(line)));
}
