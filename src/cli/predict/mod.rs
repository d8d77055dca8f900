//! `cnp predict`.

mod every;
mod results;
mod targets;
mod unusual;

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{Config, Predictor};

use self::results::Quantile;
pub use self::results::Results;
pub use self::targets::{TargetArgs, Targets, match_series};
pub use self::unusual::warn_of as warn_of_unusual;
use super::device::{DeviceArg, announce};
use super::model::{self, ColumnArgs};
use super::observed::Observed;
use super::output::Output;
use super::plot::{Plot, Scene};
use super::table::{CsvWriter, Length, Schema, YColumn};

/// Predicted values held at once. Beyond it, targets go in blocks and their contexts are encoded again for each.
const BLOCK_VALUES: usize = 1 << 24;

pub const EXAMPLES: &str = "\
Examples:
  cnp predict curves readings.csv --x time --y level --fill --plot level.png
  cnp predict temp.safetensors today.csv --grid 0:23:24 --quantiles 0.05,0.95
  cnp predict temp.safetensors today.csv --at wanted.csv -o predicted.csv
  cnp predict log.safetensors log.csv --every 10min";

#[derive(clap::Args)]
pub struct Args {
    /// A model file, or the name of a built-in model such as `curves`
    model: PathBuf,
    /// The points observed so far; - is standard input. Its rows are the targets unless --at or --grid is given
    #[arg(value_name = "OBSERVED.csv")]
    observed: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
    /// Add a row wherever one is absent at this spacing, such as 10min or 0.5; implies --fill
    #[arg(long, value_name = "STEP", conflicts_with_all = ["at", "grid"])]
    every: Option<Length>,
    /// Also write <y>_filled: the reading where there is one, else the prediction. Implied for a model with a window
    #[arg(long, conflicts_with_all = ["at", "grid"])]
    fill: bool,
    /// Also write these quantiles as <y>_q<P>; 0.05,0.95 gives the 90% band
    #[arg(long, value_name = "P,..", value_delimiter = ',')]
    quantiles: Vec<Quantile>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Also draw the observed points, the mean and the band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut inputs = [&args.model, &args.observed].into_iter().chain(&args.targets.at);
    let output =
        inputs.try_fold(Output::new(args.output.as_deref())?, |output, path| output.apart_from(path))?;
    let plot =
        Plot::new(args.plot.as_deref(), &[args.output.as_deref(), Some(&args.model), Some(&args.observed)])?;
    let model = model::load(&args.model)?;
    let config = model.config();
    let mut schema = schema(&args.columns, config)?;
    let device = args.device.select()?;

    let table = schema.open(&args.observed)?;
    let rows = schema.read(&table)?;
    let observed = Observed::new(config, &schema, &table, &rows)?;
    let targets = match args.every {
        Some(step) => Targets::every(step, &schema, table, rows)?,
        None => args.targets.read(&mut schema, table, rows)?,
    };
    let fill = targets.rows.y_dim > 0 && (args.fill || args.every.is_some() || observed.window.is_some());
    let results = Results::new(&schema, &args.quantiles, fill);
    announce(&device);
    unusual::warn_of(config, &schema, &observed, &targets.rows);

    let mut predictor = Predictor::new(&device, &model)?;
    if let Some(plot) = plot {
        let scene = Scene { schema: &schema, observed: &observed, targets: &targets.rows };
        plot.write(&scene.figure(&mut predictor, &|_, _| Vec::new())?)?;
    }
    let (count, block) = (targets.rows.len(), (BLOCK_VALUES / results.values_per_row()).max(1));
    let mut predict_from =
        |row: usize| observed.predict(&mut predictor, &targets.rows, row..count.min(row + block));
    let mut predicted = predict_from(0)?;
    output.write(|out| {
        let mut csv = CsvWriter::new(out);
        results.write_header(&mut csv, &targets.header(&schema))?;
        targets.write_rows(&schema, &mut csv, |row, csv| {
            if row == predicted.rows.end {
                predicted = predict_from(row)?;
            }
            predicted.prefetch(row);
            Ok(results.write(csv, &predicted, row, targets.rows.y(row))?)
        })?;
        Ok(csv.finish()?)
    })
}

/// As for any command, but a model of one output takes several `--y` columns, each on its own.
fn schema(columns: &ColumnArgs, config: &Config) -> Result<Schema> {
    if config.y.len() > 1 || columns.y.len() < 2 {
        return columns.schema(config);
    }
    let mut schema = ColumnArgs { y: Vec::new(), ..columns.clone() }.schema(config)?;
    let kind = schema.y.remove(0).kind;
    schema.y.extend(model::trimmed(&columns.y).into_iter().map(|name| YColumn { name, kind: kind.clone() }));
    Ok(schema)
}
