//! The set-up that `predict`, `sample` and `suggest` share: their files, the model and the device.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cnp_wgpu::{Columns, Csv, Event, Grid, Job, Model, Targets};

use super::columns::{self, ColumnArgs};
use super::device::DeviceArg;
use super::messages::Listener;
use super::model::NeighboursArg;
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
    /// Predict each series at N even places from LO to HI, which may be dates or times; one for each x column. N alone covers the data
    #[arg(
        long,
        value_name = "[LO:HI:]N",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "at"
    )]
    grid: Vec<Grid>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    neighbours: NeighboursArg,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
}

/// All that a verb is called with.
pub struct Setup<'a> {
    pub job: Job<'a>,
    pub model: &'a Model,
    pub observed: &'a Csv,
    pub columns: Columns,
    pub targets: Targets<'a>,
    pub out: &'a mut dyn Write,
}

impl Inputs {
    /// Checks the outputs, opens the inputs and calls `verb`. Any overview that it sends is drawn to `plot`.
    pub fn run(&self, plot: Option<&Path>, verb: impl FnOnce(Setup) -> cnp_wgpu::Result<()>) -> Result<()> {
        let mut files = Files::reading([&self.model, &self.observed].into_iter().chain(&self.at));
        let (output, plot) = (files.output(self.output.as_deref())?, Plot::new(plot, &mut files)?);
        let (model, device) = (&self.neighbours.load(&self.model)?, self.device.select()?);
        let (observed, at) =
            (&columns::open(&self.observed)?, self.at.as_deref().map(columns::open).transpose()?);
        let targets = match &at {
            Some(at) => Targets::At(at),
            None if self.grid.is_empty() => Targets::Observed,
            None => Targets::Grid(self.grid.clone()),
        };
        output.write(|out| {
            let (mut listener, mut drawn) = (Listener::default(), Ok(()));
            let job = Job::new(&device).on_event(|event| match (event, &plot) {
                (Event::Overview(overview), Some(plot)) => drawn = plot.write(&plot::predictions(overview)),
                _ => listener.hear(event),
            });
            let result = verb(Setup { job, model, observed, columns: self.columns.columns(), targets, out });
            drawn.and(Ok(result?))
        })
    }
}
