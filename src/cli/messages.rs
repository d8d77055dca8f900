//! Everything said on standard error. Unlike `eprintln!`, nothing here panics when it is closed.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

static QUIET: AtomicBool = AtomicBool::new(false);

pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

/// Says what is going on, unless `--quiet` was given.
pub fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        say(message);
    }
}

/// Says that a result may not be what the user meant.
pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    say(format_args!("error: {message}"));
}

fn say(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(printable).collect();
    // There is nowhere left to report a failure to report.
    let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

/// A bar with a message and the time left; hidden under `--quiet` and where standard error is no terminal.
pub fn progress_bar(length: u64) -> ProgressBar {
    if QUIET.load(Ordering::Relaxed) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}  {eta} left");
    ProgressBar::new(length)
        .with_style(style.expect("the template is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// A user's text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A user's text as it stands in a message: in quotes, on one line, and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}...\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(text)),
    }
}

/// The first few of some names, quoted.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(20).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
