//! `cnp train`. Each kind of data proposes a recipe, and a [`Run`] applies the flags to it and trains.

mod gaps;
mod run;
mod settings;
mod table;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cnp_wgpu::internal::data::Protocol;
use cnp_wgpu::internal::train::recipe;

pub use self::gaps::GapSampler;
pub use self::run::Run;
use self::settings::Settings;
pub use self::settings::aggregates;
pub use self::settings::context_sizes;
use super::device::DeviceArg;
use super::images::{self, Size};
use super::model::ColumnArgs;
use super::table::Length;

/// The model's note that says what it was trained on. `--resume` needs it to be the same.
pub const DATA_NOTE: &str = "data";

pub const EXAMPLES: &str = "\
Examples:
  cnp train days.csv --series date --x hour --y temp,wind --categorical wind -o weather.safetensors
  cnp train log.csv --x time --y north,south --window 1d --na -9999 -o log.safetensors
  cnp train --images photos --size 32x32 -o photos.safetensors
  cnp train --gp rbf -o rbf.safetensors";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// A table of many series, or of one long record; - is standard input
    #[arg(value_name = "DATA.csv", group = "source")]
    data: Option<PathBuf>,
    /// Train on curves drawn from a Gaussian process instead
    #[arg(long, value_name = "NAME", group = "source", value_parser = protocols(), conflicts_with_all = TABLE_FLAGS, conflicts_with = "context")]
    gp: Option<Protocol>,
    /// Train on images instead: an IDX file, gzipped or not, or a folder of PNG or JPEG
    #[arg(long, value_name = "PATH", group = "source", conflicts_with_all = TABLE_FLAGS)]
    images: Option<PathBuf>,
    /// Stretch every image to this width and height, such as 32x32
    #[arg(long, value_name = "WxH", conflicts_with_all = ["data", "gp", "init"])]
    size: Option<Size>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Cut each record into series of this length along the first x column, such as 1d, 6h or 100
    #[arg(long, value_name = "LENGTH")]
    window: Option<Length>,
    /// Outputs that are classes, not numbers
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "init")]
    categorical: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "init")]
    log: Vec<String>,
    /// Also write the losses over the run
    #[arg(long, value_name = "LOSSES.csv")]
    history: Option<PathBuf>,
    /// Also draw the losses over the run, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    settings: Settings,
}

const TABLE_FLAGS: [&str; 9] = ["series", "x", "y", "categorical", "log", "window", "na", "decimal", "dates"];

/// Parses the value of `--gp`.
pub fn protocols() -> impl TypedValueParser<Value = Protocol> {
    PossibleValuesParser::new(Protocol::ALL.map(Protocol::name)).try_map(|name| {
        Protocol::ALL.into_iter().find(|protocol| protocol.name() == name).ok_or("no such process")
    })
}

pub fn run(args: &Args) -> Result<()> {
    let run = Run::prepare(args)?;
    if let Some(protocol) = args.gp {
        let (config, options) = recipe::for_gp(protocol, args.settings.aggregate);
        let start = run.start(config, options, format!("--gp {}", protocol.name()))?;
        run.fit(start, &protocol, &[])?;
    }
    if let Some(path) = &args.images {
        images::train::train(&run, path, args.size)?;
    }
    if let Some(path) = &args.data {
        table::train(args, &run, path)?;
    }
    Ok(())
}
