//! `cnp eval`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cnp_wgpu::images::{Choice, ImageEvalOptions};
use cnp_wgpu::{Columns, EvalOptions, Job, Length, Model, Protocol, Scores, Tabular};

use super::columns::ColumnArgs;
use super::device::DeviceArg;
use super::format::{Input, TableOutput};
use super::hints::HintArgs;
use super::model::{self, NeighboursArg};
use super::output::{Files, print};
use super::plot::{self, Plot};
use super::values::{choices, context_sizes, protocols};
use super::{messages, usage};

pub const EXAMPLES: &str = "\
Examples:
  cnp eval general survey.csv --x east,north --y depth
  cnp eval general holes.csv --x east,north,depth --y grade --groups hole --residuals errors.csv
  cnp eval general log.csv --x time --y level --horizon 1d
  cnp eval temp.safetensors new-days.csv
  cnp eval temp.safetensors truth.csv --observed observed.csv --json
  cnp eval curves readings.csv --x time --y level --context 10:30 --plot calibration.png
  cnp eval fashion --images t10k-images-idx3-ubyte.gz
  cnp eval gp-rbf --gp rbf";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// A model file, or the name of a built-in model
    model: PathBuf,
    /// Series that the model was not trained on; each is split into context and targets
    #[arg(value_name = "DATA.csv", group = "source")]
    data: Option<PathBuf>,
    /// Score curves drawn from a Gaussian process instead
    #[arg(long, value_name = "NAME", group = "source", value_parser = protocols(), conflicts_with_all = TABLE_FLAGS)]
    gp: Option<Protocol>,
    /// Take the contexts from this file, and score every value of DATA.csv
    #[arg(long, value_name = "OBSERVED.csv", conflicts_with_all = ["context", "draws"])]
    observed: Option<PathBuf>,
    /// Score forecasts this far ahead, from many origins: a duration such as 2d, or a number of steps
    #[arg(long, value_name = "N|LENGTH", conflicts_with_all = ["observed", "context"])]
    horizon: Option<Length>,
    /// Hide whole stations or boreholes at a time: the rows that agree in these columns
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with_all = ["observed", "horizon", "context"])]
    groups: Vec<String>,
    /// The least and greatest number of context points to draw [default: as in training]
    #[arg(long, value_name = "LO:HI", value_parser = context_sizes)]
    context: Option<[usize; 2]>,
    /// The number of splits of each series [default: up to 64], of forecast origins [default: 40], or with --gp of
    /// batches of 16 curves [default: 3000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    /// The seed of the random splits
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also score each series' targets jointly, each given those before it, as `cnp sample` draws them
    #[arg(long)]
    joint: bool,
    /// Also draw the calibration, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Also write a table of each value that was scored, with its prediction and its distance or lead
    #[arg(long, value_name = "FILE")]
    residuals: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    neighbours: NeighboursArg,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    hints: HintArgs,
    #[command(flatten)]
    images: ImageArgs,
}

/// The flags that apply only to a table, and so conflict with `--gp` and `--images`.
const TABLE_FLAGS: [&str; 23] = [
    "groups",
    "residuals",
    "sheet",
    "time",
    "wide",
    "no_stamps",
    "encoding",
    "horizon",
    "period",
    "helpers",
    "log",
    "bounds",
    "angle",
    "categorical",
    "observed",
    "sphere",
    "context",
    "series",
    "x",
    "y",
    "na",
    "decimal",
    "dates",
];

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
#[group(skip)]
struct ImageArgs {
    /// Score images instead: an IDX file, or a folder of PNG or JPEG
    #[arg(long, value_name = "PATH", group = "source", conflicts_with_all = TABLE_FLAGS, conflicts_with_all = ["draws", "joint", "plot"])]
    images: Option<PathBuf>,
    /// The context sizes to score [default: 10,30,100]
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with_all = ["data", "gp"])]
    pixels: Vec<usize>,
    /// With variance, also score the model on pixels that it chooses itself; each pixel costs a prediction
    #[arg(long, value_name = "HOW", default_value = "random", value_parser = choices(), conflicts_with_all = ["data", "gp"])]
    choose: Choice,
    /// The most images to score, drawn at random
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["data", "gp"])]
    limit: u32,
}

impl Args {
    fn options<'a>(&self, observed: Option<&'a dyn Tabular>) -> EvalOptions<'a> {
        let mut options = EvalOptions::default()
            .columns(self.columns.columns())
            .hints(self.hints.hints())
            .groups(&self.groups)
            .seed(self.seed)
            .joint(self.joint);
        options.observed = observed;
        options.horizon = self.horizon;
        options.context = self.context;
        options.draws = self.draws.map(usize::from);
        options
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut files = Files::reading([&args.model].into_iter().chain(&args.data).chain(&args.observed));
    let plot = Plot::new(args.plot.as_deref(), &mut files)?;
    ensure!(
        args.residuals.as_deref() != Some(Path::new("-")),
        usage("--residuals takes a file, since the report goes to standard output")
    );
    let residuals =
        args.residuals.as_deref().map(|path| TableOutput::new(Some(path), &mut files)).transpose()?;
    let model = args.neighbours.apply(model::load(&args.model)?)?;
    let scores = score(&mut messages::job(&args.device.select()?), &model, args)?;
    if let Some(plot) = plot {
        plot.write(&plot::calibration(scores.calibrations()))?;
    }
    if let Some(residuals) = residuals {
        residuals.write(None, &Columns::default(), |_| Ok(Some(scores.residuals()?)))?;
    }
    if args.json { print(scores.to_json()) } else { print(scores) }
}

/// Returns the model's scores on the images, the generated curves or the table that the flags name.
fn score(job: &mut Job, model: &Model, args: &Args) -> Result<Scores> {
    if let ImageArgs { images: Some(path), pixels, choose, limit } = &args.images {
        let mut options = ImageEvalOptions::default();
        (options.pixels, options.choose, options.limit, options.seed) =
            (pixels.clone(), *choose, *limit as usize, args.seed);
        let images = job.read_images_for(model, path)?;
        return Ok(job.eval_on_images(model, &images, &options)?);
    }
    let observed = args.observed.as_deref().map(|path| args.columns.open(path)).transpose()?;
    let options = args.options(observed.as_ref().map(Input::table));
    Ok(match args.gp {
        Some(protocol) => job.eval_on_curves(model, protocol, &options)?,
        None => job.eval(
            model,
            args.columns.open(args.data.as_deref().context("DATA.csv is missing")?)?.table(),
            &options,
        )?,
    })
}
