//! `cnp predict`.

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{Length, PredictOptions, Tabular, Targets};

use super::format::Stream;
use super::setup::{Inputs, Setup, Verb};
use super::values::probability;

pub const EXAMPLES: &str = "\
Examples:
  cnp predict general log.csv --x time --y level --horizon 2d --plot forecast.png
  cnp predict general log.csv --x time --y level --leave-out
  cnp predict general survey.csv --sphere lon,lat --y depth --grid 100 --plot map.png
  cnp predict general survey.csv --x east,north --y zinc --cell 10 --above 500 --crs EPSG:32632 -o map.tif
  cnp predict temp.safetensors today.csv --grid 0:23:24 --quantiles 0.05,0.95
  cnp predict temp.safetensors today.csv --at wanted.csv -o predicted.csv
  cnp predict log.safetensors log.csv --every 10min";

#[derive(clap::Args)]
pub struct Args {
    /// Add a row wherever one is absent at this spacing, such as 10min or 0.5; implies --fill
    #[arg(long, value_name = "STEP", conflicts_with_all = ["at", "grid", "horizon", "step", "cell"])]
    every: Option<Length>,
    /// Also write <y>_filled: the reading where there is one, else the prediction. Implied for a model with a window
    #[arg(long, conflicts_with_all = ["at", "grid", "horizon", "step", "cell"])]
    fill: bool,
    /// Predict each reading from the others, and also write <y>_z: its error in standard deviations. With a length,
    /// such as --leave-out=1w, whole stretches are hidden, which finds a sensor that sticks or drifts
    #[arg(long, value_name = "LENGTH", require_equals = true, conflicts_with_all = ["at", "grid", "horizon", "step", "cell"])]
    leave_out: Option<Option<Length>>,
    /// Also write <y>_above_<VALUE>, the chance of a greater value; it may be repeated
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    above: Vec<f64>,
    /// Also write these quantiles as <y>_q<P>; 0.05,0.95 gives the 90% band
    #[arg(long, value_name = "P,..", value_delimiter = ',', value_parser = probability)]
    quantiles: Vec<f64>,
    /// Also draw the observed points, the mean and the band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    fn options<'a>(&self, at: Option<&'a dyn Tabular>) -> cnp_wgpu::Result<PredictOptions<'a>> {
        let common = &self.inputs.common;
        let mut options = PredictOptions::default()
            .columns(common.columns.columns())
            .hints(common.hints.hints())
            .targets(self.every.map_or(self.inputs.targets(at), Targets::Every))
            .region(common.region()?)
            .fill(self.fill)
            .leave_out(self.leave_out.is_some())
            .above(self.above.clone())
            .quantiles(self.quantiles.clone())
            .overview(self.plot.is_some());
        options.stretch = self.leave_out.flatten();
        Ok(options)
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.inputs.run(Verb::mapping(args.plot.as_deref()), |Setup { mut job, model, observed, at, stream }| {
        let options = &args.options(at)?;
        match stream {
            Stream::Csv(out) => job.predict_csv(model, observed, options, out).map(|()| None),
            Stream::GeoTiff(out) => job.predict_geotiff(model, observed, options, out).map(|()| None),
            Stream::None => job.predict(model, observed, options).map(Some),
        }
    })
}
