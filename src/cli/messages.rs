//! Everything said on standard error. Unlike `eprintln!`, nothing here panics when it is closed.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use cnp_wgpu::{Device, Event, Job, Mention, Report, printable, respell};
use indicatif::{ProgressBar, ProgressStyle};

static QUIET: AtomicBool = AtomicBool::new(false);

static STRICT: AtomicBool = AtomicBool::new(false);
static WARNED: AtomicBool = AtomicBool::new(false);

/// Stores the values of `--quiet` and `--strict`.
pub fn configure(quiet: bool, strict: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
    STRICT.store(strict, Ordering::Relaxed);
}

/// Returns whether there has been a warning under `--strict`. Work then stops, and nothing more is written.
pub fn has_failed() -> bool {
    STRICT.load(Ordering::Relaxed) && WARNED.load(Ordering::Relaxed)
}

/// Says what is going on, unless `--quiet` was given.
pub fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        say(message);
    }
}

/// Says that a result may not be what the user meant.
pub fn warn(message: impl Display) {
    WARNED.store(true, Ordering::Relaxed);
    say(format_args!("warning: {message}"));
}

/// Says why the command failed.
pub fn error(message: impl Display) {
    say(format_args!("error: {message}"));
}

/// Returns an option of the library as it is typed in a shell.
fn as_flag(Mention { option, value, .. }: Mention) -> String {
    let flag = format!("--{}", option.replace('_', "-"));
    match value {
        None => flag,
        Some(value) if matches!(option, "maximise" | "minimise") => format!("{flag}={value}"),
        Some(value) if value.contains(' ') => format!("{flag} \"{value}\""),
        Some(value) => format!("{flag} {value}"),
    }
}

/// Writes a message to standard error, with options spelled as flags and control characters escaped.
fn say(message: impl Display) {
    let lines: Vec<String> = respell(&message.to_string(), as_flag).lines().map(printable).collect();
    // There is nowhere left to report a failure to report.
    let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

/// Returns a bar with a message and the time left. It is hidden under `--quiet`, and where standard error is not a
/// terminal.
fn progress_bar(length: u64) -> ProgressBar {
    if QUIET.load(Ordering::Relaxed) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}  {eta} left");
    ProgressBar::new(length)
        .with_style(style.expect("the template is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// Says which device is in use.
pub fn announce(device: &Device) {
    note(format_args!("device: {device}"));
}

/// Returns the latest training loss and the best validation loss, as text.
pub fn losses(history: &[Report]) -> String {
    let best = history.iter().filter_map(|report| report.validation).reduce(f64::min);
    let best = best.map(|best| format!(", best validation {best:.3}")).unwrap_or_default();
    history.last().map(|report| format!("loss {:.3}{best}", report.loss)).unwrap_or_default()
}

/// Returns a job that prints its events, and stops at a warning under `--strict`.
pub fn job(device: &Device) -> Job<'static> {
    let mut listener = Listener::default();
    Job::new(device).on_event(move |event| listener.hear(event)).cancel_when(has_failed)
}

/// Prints a job's events, and shows its progress bar.
#[derive(Default)]
pub struct Listener {
    /// The task under way, and its bar.
    bar: Option<(&'static str, ProgressBar)>,
}

impl Listener {
    /// Prints one event, or updates the progress bar.
    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Warning(warning) => self.warn(warning),
            Event::Note(message) => self.above_bar(|| note(message)),
            Event::Started(device) => self.above_bar(|| announce(device)),
            Event::Progress { task, done, total, history, .. } => {
                self.bar.take_if(|(shown, _)| *shown != task || done >= total);
                if done < total {
                    let (_, bar) = self.bar.get_or_insert_with(|| {
                        let bar = progress_bar(total).with_position(done);
                        bar.reset_eta();
                        (task, bar)
                    });
                    bar.set_position(done);
                    bar.set_message(if history.is_empty() { task.into() } else { losses(history) });
                }
            }
            _ => {}
        }
    }

    /// Prints a warning above any progress bar.
    pub fn warn(&self, message: impl Display) {
        self.above_bar(|| warn(message));
    }

    fn above_bar(&self, say: impl FnOnce()) {
        match &self.bar {
            Some((_, bar)) => bar.suspend(say),
            None => say(),
        }
    }
}
