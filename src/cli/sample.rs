//! `cnp sample`.

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{SampleOptions, Tabular};

use super::format::Stream;
use super::setup::{Inputs, Setup, Verb};

pub const EXAMPLES: &str = "\
Examples:
  cnp sample temp.safetensors today.csv --grid 0:23:24 --samples 100 -o days.csv
  cnp sample curves readings.csv --x time --y level --grid 0:48:200 --plot samples.png";

#[derive(clap::Args)]
#[command(mut_arg("observed", |arg| arg.help("The points observed so far; - is standard input. Its empty cells are drawn unless --at or --grid is given")))]
pub struct Args {
    /// Curves to draw for each series; they become the columns <y>_1, <y>_2, ...
    #[arg(short = 'n', long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    samples: u16,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also draw the first few curves over the band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    fn options<'a>(&self, at: Option<&'a dyn Tabular>) -> cnp_wgpu::Result<SampleOptions<'a>> {
        let common = &self.inputs.common;
        Ok(SampleOptions::default()
            .columns(common.columns.columns())
            .hints(common.hints.hints())
            .targets(self.inputs.targets(at))
            .region(common.region()?)
            .samples(self.samples.into())
            .seed(self.seed)
            .overview(self.plot.is_some()))
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.inputs.run(Verb::mapping(args.plot.as_deref()), |Setup { mut job, model, observed, at, stream }| {
        let options = &args.options(at)?;
        match stream {
            Stream::Csv(out) => job.sample_csv(model, observed, options, out).map(|()| None),
            Stream::GeoTiff(out) => job.sample_geotiff(model, observed, options, out).map(|()| None),
            Stream::None => job.sample(model, observed, options).map(Some),
        }
    })
}
