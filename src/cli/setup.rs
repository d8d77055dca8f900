//! The set-up that `fill`, `predict`, `sample` and `suggest` share: their files, the model and the device.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cnp_wgpu::{Event, Grid, Job, Length, Model, Table, Tabular, Targets};

use super::columns::ColumnArgs;
use super::device::DeviceArg;
use super::format::{Input, TableOutput};
use super::hints::HintArgs;
use super::messages::{self, Listener};
use super::model::{self, NeighboursArg};
use super::output::Files;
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
    pub neighbours: NeighboursArg,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct Common {
    /// Write here instead of to standard output: .csv, .tsv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    pub columns: ColumnArgs,
    #[command(flatten)]
    pub hints: HintArgs,
}

/// A verb's table, unless it has been written as CSV.
pub type Answer = cnp_wgpu::Result<Option<Table>>;

impl Common {
    pub fn output(&self, files: &mut Files) -> Result<TableOutput> {
        TableOutput::new(self.output.as_deref(), files)
    }

    /// Calls `verb` with a job that says what happens, and draws any overview that it sends to `plot`. The result has the
    /// columns of `source`.
    pub fn run(
        &self,
        source: &Input,
        output: &TableOutput,
        plot: Option<Plot>,
        verb: impl FnOnce(Job, Option<&mut dyn Write>) -> Answer,
    ) -> Result<()> {
        let device = self.device.select_by_size()?;
        output.write(Some(source), &self.columns.columns(), |csv| {
            let (mut listener, mut drawn) = (Listener::default(), Ok(()));
            let job = Job::new(&device).with_tabs(output.has_tabs()).on_event(|event| match (event, &plot) {
                (Event::Overview(overview), Some(plot)) => drawn = plot.write(&plot::predictions(overview)),
                _ => listener.hear(event),
            });
            let result = verb(job.cancel_when(messages::has_failed), csv);
            drawn.and(Ok(result?))
        })
    }
}

/// All that a verb is called with.
pub struct Setup<'a, 'out> {
    pub job: Job<'a>,
    pub model: &'a Model,
    pub observed: &'a dyn Tabular,
    pub at: Option<&'a dyn Tabular>,
    /// Where CSV goes, if that is wanted.
    pub csv: Option<&'out mut dyn Write>,
}

impl Inputs {
    pub fn targets<'a>(&self, at: Option<&'a dyn Tabular>) -> Targets<'a> {
        match at {
            Some(at) => Targets::At(at),
            None if self.grid.is_empty() => {
                self.horizon.map(Targets::Horizon).or(self.step.map(Targets::Step)).unwrap_or_default()
            }
            None => Targets::Grid(self.grid.clone()),
        }
    }

    /// Checks the outputs, opens the inputs and calls `verb`. Any overview that it sends is drawn to `plot`.
    pub fn run(&self, plot: Option<&Path>, verb: impl FnOnce(Setup) -> Answer) -> Result<()> {
        let mut files = Files::reading([&self.model, &self.observed].into_iter().chain(&self.at));
        let (output, plot) = (self.common.output(&mut files)?, Plot::new(plot, &mut files)?);
        let model = &self.neighbours.apply(model::load(&self.model)?)?;
        let observed = self.common.columns.open(&self.observed)?;
        let at = self.at.as_deref().map(|at| self.common.columns.open(at)).transpose()?;
        self.common.run(at.as_ref().unwrap_or(&observed), &output, plot, |job, csv| {
            verb(Setup { job, model, observed: observed.table(), at: at.as_ref().map(Input::table), csv })
        })
    }
}
