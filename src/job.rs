//! What the table verbs run in: a device, and the caller's callbacks for warnings, progress and cancelling.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::device::{Kind, Work};
use crate::plan::Plan;
use crate::{Checkpoint, Device, Error, Model, Overview, Predictor, Report, Result};

/// Runs the table verbs on one device: [`fill`](Self::fill), [`train`](Self::train), [`predict`](Self::predict),
/// [`total`](Self::total), [`eval`](Self::eval), [`sample`](Self::sample) and [`suggest`](Self::suggest). They give the
/// results of the commands of those names.
///
/// A job never prints. Its messages name options in backticks: see [`respell`](crate::respell).
///
/// A job is not `Send`, so its callbacks need not be. A [`Device`] and a [`Model`] can be shared by jobs on many
/// threads.
pub struct Job<'a> {
    /// The device that the caller gave, which may leave the choice to each verb.
    offered: Device,
    /// The device that the last verb chose.
    device: Device,
    listener: Box<dyn FnMut(Event) + 'a>,
    cancelled: Box<dyn FnMut() -> bool + 'a>,
    warnings: Vec<Warning>,
    has_reported_failure: bool,
    /// The part of a larger task that is under way, and that task's size.
    part: Option<(Range<usize>, usize)>,
    pub(crate) reports_fit: bool,
    #[cfg(feature = "csv")]
    pub(crate) writes_tabs: bool,
}

/// What a [`Job`] tells its listener, on the caller's thread.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The result may not be what was meant.
    Warning(&'a Warning),
    /// A sentence that says what was assumed or chosen.
    Note(&'a str),
    /// The input has been checked, and the model starts to run on this device.
    Started(&'a Device),
    /// A long task reports how far it has come.
    #[non_exhaustive]
    Progress {
        /// The task, in one word: `training`, `predicting`, `scoring`, `drawing` or `choosing`. Releases may add more.
        task: &'static str,
        /// The number of steps, rows or series that are done.
        done: u64,
        /// The number of steps, rows or series in the whole task.
        total: u64,
        /// The losses so far. It is empty outside training.
        history: &'a [Report],
    },
    /// The state of a training run, to [resume](crate::TrainSettings::resume) from. It is sent as often as the settings
    /// ask.
    Checkpoint(&'a Checkpoint),
    /// What was fitted to each series, as JSON, if the job was made [with a report](Job::with_report).
    Fit(&'a str),
    /// The data for a plot of the result. It is sent if the verb's options set `overview`.
    Overview(&'a Overview),
}

/// A reason to doubt a result. It displays as its message.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Warning {
    /// What the warning is about.
    pub kind: WarningKind,
    /// One line that says what may be wrong, and what to do.
    pub message: String,
}

/// What a [`Warning`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// A table was read, but perhaps not as it was meant.
    Reading,
    /// The data is unlike any that the model knows, so its band may not hold.
    Unfamiliar,
    /// A series has no observed point.
    NoContext,
    /// The result is not quite what was asked for.
    Result,
    /// The GPU failed, and the CPU has taken over.
    Device,
}

impl<'a> Job<'a> {
    /// Returns a job on this device. It collects its [warnings](Self::warnings), has no listener, and is never
    /// cancelled.
    pub fn new(device: &Device) -> Self {
        Self {
            offered: device.clone(),
            device: device.clone(),
            listener: Box::new(|_| {}),
            cancelled: Box::new(|| false),
            warnings: Vec::new(),
            has_reported_failure: false,
            part: None,
            reports_fit: false,
            #[cfg(feature = "csv")]
            writes_tabs: false,
        }
    }

    /// Returns this job with a `listener`, which is called with every [`Event`] as it happens.
    #[must_use]
    pub fn on_event(self, listener: impl FnMut(Event) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Returns this job with a callback that is polled between pieces of work.
    ///
    /// Once `cancelled` returns true, the verb ends with [`Error::Cancelled`]. Training that has started returns its
    /// [unfinished run](crate::Trained::unfinished) instead.
    #[must_use]
    pub fn cancel_when(self, cancelled: impl FnMut() -> bool + 'a) -> Self {
        Self { cancelled: Box::new(cancelled), ..self }
    }

    /// Returns this job with tabs as the separator of [`fill_csv`](Self::fill_csv) and the other `_csv` methods, if
    /// `writes_tabs` is set. It needs the feature `csv`.
    #[cfg(feature = "csv")]
    #[must_use]
    pub fn with_tabs(self, writes_tabs: bool) -> Self {
        Self { writes_tabs, ..self }
    }

    /// Returns this job with reports switched on or off. With them, the verbs that fill or predict send an
    /// [`Event::Fit`]: the cycles, helpers, ranges, noise and cross-validated error of each series.
    #[must_use]
    pub fn with_report(self, reports_fit: bool) -> Self {
        Self { reports_fit, ..self }
    }

    /// Returns the warnings of all verbs that this job has run.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Returns the warnings so far, and clears them from the job.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Sends an event to the listener.
    pub(crate) fn emit(&mut self, event: Event) {
        (self.listener)(event);
    }

    /// Sends a warning to the listener, and keeps it.
    pub(crate) fn warn(&mut self, kind: WarningKind, message: impl Display) {
        let warning = Warning { kind, message: message.to_string() };
        self.emit(Event::Warning(&warning));
        self.warnings.push(warning);
    }

    pub(crate) fn note(&mut self, message: impl Display) {
        self.emit(Event::Note(&message.to_string()));
    }

    /// Tells the listener that the model starts to run, and on which device.
    pub(crate) fn announce(&mut self) {
        (self.listener)(Event::Started(&self.device));
    }

    /// Switches to the device that suits work of this many operations.
    pub(crate) fn choose_device(&mut self, model: &Model, operations: f64) {
        self.device = self.offered.for_work(Work { kind: Kind::of(model.config()), operations });
    }

    /// Chooses and announces the device for about this many context rows and targets, and returns a predictor on it.
    pub(crate) fn start(&mut self, model: &Model, rows: [usize; 2]) -> Result<Predictor> {
        self.choose_device(model, Plan::new(model.config()).prediction_cost(rows));
        self.announce();
        Ok(Predictor::new(&self.device, model)?.guarded())
    }

    /// Fails if the caller has cancelled. It also warns, once, if the CPU has taken over from a failed GPU.
    pub(crate) fn check_cancelled(&mut self) -> Result<()> {
        if let Some(cause) =
            self.device.failure().filter(|_| !self.has_reported_failure).map(Error::to_string)
        {
            self.has_reported_failure = true;
            self.warn(
                WarningKind::Device,
                format_args!(
                    "the CPU takes over, since {}",
                    cause.trim_end_matches(": try again, or use the CPU")
                ),
            );
        }
        if (self.cancelled)() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Reports progress, and fails if the caller has cancelled.
    pub(crate) fn progress(&mut self, task: &'static str, done: usize, total: usize) -> Result<()> {
        let (done, total) = match &self.part {
            Some((part, whole)) => {
                (part.start + (part.len() as f64 * done as f64 / total.max(1) as f64) as usize, *whole)
            }
            None => (done, total),
        };
        self.emit(Event::Progress { task, done: done as u64, total: total as u64, history: &[] });
        self.check_cancelled()
    }

    /// Runs `work`, and reports its progress as the range `part` of a task of size `whole`.
    pub(crate) fn part_of<T>(
        &mut self,
        part: Range<usize>,
        whole: usize,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.part = Some((part, whole));
        let result = work(self);
        self.part = None;
        result
    }
}

impl Warning {
    /// Returns the names of the options that the message refers to, such as `na`.
    pub fn options(&self) -> Vec<&'static str> {
        crate::mention::options(&self.message)
    }
}

impl Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl fmt::Debug for Job<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
