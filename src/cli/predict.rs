//! `cnp predict`.

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{Length, PredictOptions, Tabular, Targets};

use super::setup::{Inputs, Setup};
use super::values::probability;

pub const EXAMPLES: &str = "\
Examples:
  cnp predict general log.csv --x time --y level --horizon 2d --plot forecast.png
  cnp predict general log.csv --x time --y level --leave-out
  cnp predict general survey.csv --sphere lon,lat --y depth --grid 100 --plot map.png
  cnp predict temp.safetensors today.csv --grid 0:23:24 --quantiles 0.05,0.95
  cnp predict temp.safetensors today.csv --at wanted.csv -o predicted.csv
  cnp predict log.safetensors log.csv --every 10min";

#[derive(clap::Args)]
pub struct Args {
    /// Add a row wherever one is absent at this spacing, such as 10min or 0.5; implies --fill
    #[arg(long, value_name = "STEP", conflicts_with_all = ["at", "grid", "horizon", "step"])]
    every: Option<Length>,
    /// Also write <y>_filled: the reading where there is one, else the prediction. Implied for a model with a window
    #[arg(long, conflicts_with_all = ["at", "grid", "horizon", "step"])]
    fill: bool,
    /// Predict each reading without itself, and also write <y>_z: its distance from that, in standard deviations
    #[arg(long, conflicts_with_all = ["at", "grid", "horizon", "step"])]
    leave_out: bool,
    /// Also write these quantiles as <y>_q<P>; 0.05,0.95 gives the 90% band
    #[arg(long, value_name = "P,..", value_delimiter = ',', value_parser = probability)]
    quantiles: Vec<f64>,
    /// Also draw the observed points, the mean and the band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    pub inputs: Inputs,
}

impl Args {
    pub fn options<'a>(&self, at: Option<&'a dyn Tabular>) -> PredictOptions<'a> {
        let (mut options, common) = (PredictOptions::default(), &self.inputs.common);
        (options.columns, options.hints) = (common.columns.columns(), common.hints.hints());
        options.targets = self.every.map_or(self.inputs.targets(at), Targets::Every);
        (options.fill, options.leave_out) = (self.fill, self.leave_out);
        (options.quantiles, options.overview) = (self.quantiles.clone(), self.plot.is_some());
        options
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.inputs.run(args.plot.as_deref(), |Setup { mut job, model, observed, at, csv }| match csv {
        Some(out) => job.predict_csv(model, observed, &args.options(at), out).map(|()| None),
        None => job.predict(model, observed, &args.options(at)).map(Some),
    })
}
