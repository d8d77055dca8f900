//! The set-up that `fill`, `predict`, `sample` and `suggest` share: their files, the model and the device.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cnp_wgpu::{Columns, Csv, Event, Grid, Hints, Job, Length, Model, Targets};

use super::columns::ColumnArgs;
use super::device::DeviceArg;
use super::hints::HintArgs;
use super::messages::{self, Listener};
use super::model::NeighboursArg;
use super::output::{Files, Output};
use super::plot::{self, Plot};

#[derive(clap::Args)]
pub struct Inputs {
    /// A model file, or the name of a built-in model such as `general`
    model: PathBuf,
    /// The points observed so far; - is standard input. Its rows are the targets unless --at or --grid is given
    #[arg(value_name = "OBSERVED.csv")]
    observed: PathBuf,
    /// Predict at the rows of this file
    #[arg(long, value_name = "TARGETS.csv")]
    at: Option<PathBuf>,
    /// Predict each series at N even places from LO to HI, which may be dates or times; one for each x column that varies. N alone covers the data
    #[arg(
        long,
        value_name = "[LO:HI:]N",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "at"
    )]
    grid: Vec<Grid>,
    /// Forecast this far beyond each series' last reading: a duration such as 2d, or a number of steps
    #[arg(long, value_name = "N|LENGTH", conflicts_with_all = ["at", "grid"])]
    horizon: Option<Length>,
    /// Take an even grid of this step, such as 5min or 0.5, at its round places from each series' first row to its last
    #[arg(long, value_name = "STEP", conflicts_with_all = ["at", "grid", "horizon"])]
    step: Option<Length>,
    #[command(flatten)]
    neighbours: NeighboursArg,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Common {
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    pub columns: ColumnArgs,
    #[command(flatten)]
    pub hints: HintArgs,
}

impl Common {
    pub fn output(&self, files: &mut Files) -> Result<Output> {
        files.output(self.output.as_deref())
    }

    /// Calls `verb` with a job that says what happens, and draws any overview that it sends to `plot`.
    pub fn run(
        &self,
        output: &Output,
        plot: Option<Plot>,
        verb: impl FnOnce(Job, &mut dyn Write) -> cnp_wgpu::Result<()>,
    ) -> Result<()> {
        let device = self.device.select_by_size()?;
        output.write(|out| {
            let (mut listener, mut drawn) = (Listener::default(), Ok(()));
            let job = Job::new(&device).on_event(|event| match (event, &plot) {
                (Event::Overview(overview), Some(plot)) => drawn = plot.write(&plot::predictions(overview)),
                _ => listener.hear(event),
            });
            let result = verb(job.cancel_when(messages::has_failed), out);
            drawn.and(Ok(result?))
        })
    }
}

/// All that a verb is called with.
pub struct Setup<'a> {
    pub job: Job<'a>,
    pub model: &'a Model,
    pub observed: &'a Csv,
    pub columns: Columns,
    pub hints: Hints,
    pub targets: Targets<'a>,
    pub out: &'a mut dyn Write,
}

impl Inputs {
    /// Checks the outputs, opens the inputs and calls `verb`. Any overview that it sends is drawn to `plot`.
    pub fn run(&self, plot: Option<&Path>, verb: impl FnOnce(Setup) -> cnp_wgpu::Result<()>) -> Result<()> {
        let mut files = Files::reading([&self.model, &self.observed].into_iter().chain(&self.at));
        let (output, plot) = (self.common.output(&mut files)?, Plot::new(plot, &mut files)?);
        let model = &self.neighbours.load(&self.model)?;
        let (observed, at) = (
            &self.common.columns.open(&self.observed)?,
            self.at.as_deref().map(|at| self.common.columns.open(at)).transpose()?,
        );
        let targets = match &at {
            Some(at) => Targets::At(at),
            None if self.grid.is_empty() => {
                self.horizon.map(Targets::Horizon).or(self.step.map(Targets::Step)).unwrap_or_default()
            }
            None => Targets::Grid(self.grid.clone()),
        };
        let (columns, hints) = (self.common.columns.columns(), self.common.hints.hints());
        self.common
            .run(&output, plot, |job, out| verb(Setup { job, model, observed, columns, hints, targets, out }))
    }
}
