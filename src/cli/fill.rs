//! `cnp fill`.

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{FillOptions, Length};

use super::format::Stream;
use super::output::Files;
use super::setup::{Common, Verb};

pub const EXAMPLES: &str = "\
Examples:
  cnp fill log.csv -o filled.csv
  cnp fill log.csv --na -9999 --every 10min --max-gap 6h --plot filled.png -o filled.csv
  cnp fill weather.csv --series station --angle wind=360 --bounds rh=0:100
  cnp fill scene.tif -o filled.tif";

#[derive(clap::Args)]
#[command(mut_arg("x", |arg| arg.help("The time, or other inputs [default: the column that looks like the time]")))]
#[command(mut_arg("y", |arg| arg.help("The columns to fill [default: all numeric ones with gaps, except flags, IDs and codes]")))]
#[command(mut_arg("helpers", |arg| arg.help("The only columns that may help to fill the others [default: all numeric ones]")))]
pub struct Args {
    /// A table with empty cells, or a GeoTIFF with holes; - is standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Add and fill a row wherever one is absent at this spacing, such as 10min or 0.5
    #[arg(long, value_name = "STEP")]
    every: Option<Length>,
    /// Leave longer gaps as they are: a duration such as 6h, or a number of steps
    #[arg(long, value_name = "LENGTH")]
    max_gap: Option<Length>,
    /// Let the series help each other at the times that they share, as the columns of one series do
    #[arg(long)]
    together: bool,
    /// Also draw the readings, the fills and their band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Args {
    fn options(&self) -> cnp_wgpu::Result<FillOptions> {
        let mut options = FillOptions::default()
            .columns(self.common.columns.columns())
            .hints(self.common.hints.hints())
            .region(self.common.region()?)
            .together(self.together)
            .overview(self.plot.is_some());
        options.every = self.every;
        options.max_gap = self.max_gap;
        Ok(options)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut files = Files::reading([&args.file]);
    let outputs = args.common.outputs(Verb::mapping(args.plot.as_deref()), &mut files)?;
    let (input, options) = (args.common.columns.open(&args.file)?, args.options()?);
    args.common.run(&input, outputs, |mut job, stream| match stream {
        Stream::GeoTiff(out) => job.fill_geotiff(input.table(), &options, out).map(|()| None),
        Stream::Csv(out) => job.fill_csv(input.table(), &options, out).map(|()| None),
        Stream::None => job.fill(input.table(), &options).map(Some),
    })
}
