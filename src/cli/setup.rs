//! The set-up that `fill`, `predict`, `total`, `sample` and `suggest` share: their files, the model and the device.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cnp_wgpu::{Crs, Event, Grid, Job, Length, Model, Region, Table, Tabular, Targets, Zones};

use super::columns::ColumnArgs;
use super::device::DeviceArg;
use super::format::{Input, Stream, TableOutput};
use super::hints::HintArgs;
use super::messages::{self, Listener};
use super::model::{self, NeighboursArg};
use super::output::{Files, Output};
use super::plot::{self, Plot};

/// The arguments of a verb that takes a model, observed points and targets.
#[derive(clap::Args)]
pub struct Inputs {
    /// A model file, or the name of a built-in model such as `general`
    model: PathBuf,
    /// The points observed so far; - is standard input. Its rows are the targets unless --at or --grid is given
    #[arg(value_name = "OBSERVED.csv")]
    observed: PathBuf,
    /// Predict at the rows of this file, or at the cells of a GeoTIFF, whose bands are then the helpers
    #[arg(long, value_name = "TARGETS.csv")]
    at: Option<PathBuf>,
    /// Predict each series at N evenly spaced places from LO to HI, which may be dates or times; give one for each
    /// x column that varies. N alone covers the data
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
    /// Predict at the multiples of this step, such as 5min or 0.5, from each series' first row to its last
    #[arg(long, value_name = "STEP", conflicts_with_all = ["at", "grid", "horizon"])]
    step: Option<Length>,
    /// Map square cells of this size, with their edges at round coordinates
    #[arg(long, value_name = "SIZE", conflicts_with_all = ["at", "grid", "horizon", "step"])]
    cell: Option<f64>,
    #[command(flatten)]
    pub neighbours: NeighboursArg,
    #[command(flatten)]
    pub common: Common,
}

/// The flags that all these verbs share.
#[derive(clap::Args)]
pub struct Common {
    /// Write here instead of to standard output: .csv, .tsv, .csv.gz, .parquet or, for a map, .tif
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Also write what was fitted: cycles, helpers, ranges and their directions, noise, and the cross-validated error
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    pub columns: ColumnArgs,
    #[command(flatten)]
    pub hints: HintArgs,
    #[command(flatten)]
    region: RegionArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Maps")]
struct RegionArgs {
    /// Leave the places outside these polygons empty
    #[arg(long, value_name = "FILE.geojson")]
    within: Option<PathBuf>,
    /// Leave the places further than this from any reading empty: in the coordinates' units, or in km with --sphere
    #[arg(long, value_name = "DISTANCE")]
    reach: Option<f64>,
    /// The system that the coordinates are in, to label a GeoTIFF. They are not converted
    #[arg(long, value_name = "EPSG:N")]
    crs: Option<Crs>,
}

/// What a verb does with files, beyond the flags that all share.
#[derive(Default)]
pub struct Verb<'a> {
    pub plot: Option<&'a Path>,
    /// A further file that the verb reads, which no output may replace.
    pub reads: Option<&'a PathBuf>,
    pub writes_rasters: bool,
}

impl<'a> Verb<'a> {
    /// Describes a verb that can draw a plot and write a GeoTIFF.
    pub fn mapping(plot: Option<&'a Path>) -> Self {
        Self { plot, reads: None, writes_rasters: true }
    }
}

/// A verb's destinations, all known to be writable.
pub struct Outputs {
    table: TableOutput,
    plot: Option<Plot>,
    report: Option<Output>,
}

/// A verb's table, unless it has been written to a stream.
pub type Answer = cnp_wgpu::Result<Option<Table>>;

impl Common {
    /// Returns the flags for maps as the library's options, reading any polygons from their file.
    pub fn region(&self) -> cnp_wgpu::Result<Region> {
        let mut region = Region::default();
        region.within = self.region.within.as_ref().map(Zones::open).transpose()?;
        (region.reach, region.crs) = (self.region.reach, self.region.crs.clone());
        Ok(region)
    }

    /// Checks that the result, the report and any plot can be written, and returns their destinations.
    pub fn outputs(&self, Verb { plot, reads, writes_rasters }: Verb, files: &mut Files) -> Result<Outputs> {
        files.also_reading(self.region.within.iter().chain(reads));
        let table = if writes_rasters { TableOutput::or_raster } else { TableOutput::new };
        Ok(Outputs {
            table: table(self.output.as_deref(), files)?,
            plot: Plot::new(plot, files)?,
            report: self.report.as_deref().map(|path| files.output(Some(path))).transpose()?,
        })
    }

    /// Calls `verb` with a job that prints its events, and writes the result and any overview and report that the job
    /// sends. `source` is the table whose columns the result has.
    pub fn run(
        &self,
        source: &Input,
        Outputs { table: output, plot, report }: Outputs,
        verb: impl FnOnce(Job, Stream) -> Answer,
    ) -> Result<()> {
        let device = self.device.select()?;
        output.write(Some(source), &self.columns.columns(), |stream| {
            let (mut listener, mut written) = (Listener::default(), Vec::new());
            let job = Job::new(&device).with_tabs(output.has_tabs()).with_report(report.is_some());
            let job = job.on_event(|event| match event {
                Event::Overview(overview) => {
                    written.extend(plot.iter().map(|plot| plot.write(&plot::predictions(overview))))
                }
                Event::Fit(json) => {
                    written.extend(report.iter().map(|report| report.write_bytes(json.as_bytes())))
                }
                _ => listener.hear(event),
            });
            let result = verb(job.cancel_when(messages::has_failed), stream);
            written.into_iter().collect::<Result<()>>().and(Ok(result?))
        })
    }
}

/// All that a verb is called with.
pub struct Setup<'a, 'out> {
    pub job: Job<'a>,
    pub model: &'a Model,
    pub observed: &'a dyn Tabular,
    pub at: Option<&'a dyn Tabular>,
    pub stream: Stream<'out>,
}

impl Inputs {
    /// Returns the targets that the flags ask for. `at` is the opened table of `--at`.
    pub fn targets<'a>(&self, at: Option<&'a dyn Tabular>) -> Targets<'a> {
        match at {
            Some(at) => Targets::At(at),
            None if self.grid.is_empty() => {
                let along = self.horizon.map(Targets::Horizon).or(self.step.map(Targets::Step));
                along.or(self.cell.map(Targets::Cell)).unwrap_or_default()
            }
            None => Targets::Grid(self.grid.clone()),
        }
    }

    /// Checks the outputs, opens the inputs and calls `verb`. Any overview that it sends is drawn.
    pub fn run(&self, uses: Verb, verb: impl FnOnce(Setup) -> Answer) -> Result<()> {
        let mut files = Files::reading([&self.model, &self.observed].into_iter().chain(&self.at));
        let outputs = self.common.outputs(uses, &mut files)?;
        let model = &self.neighbours.apply(model::load(&self.model)?)?;
        let observed = self.common.columns.open(&self.observed)?;
        let at = self.at.as_deref().map(|at| self.common.columns.open(at)).transpose()?;
        self.common.run(at.as_ref().unwrap_or(&observed), outputs, |job, stream| {
            verb(Setup { job, model, observed: observed.table(), at: at.as_ref().map(Input::table), stream })
        })
    }
}
