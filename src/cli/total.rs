//! `cnp total`.

use std::path::PathBuf;

use anyhow::Result;
use cnp_wgpu::{Per, Tabular, TotalOptions, Zones};

use super::setup::{Inputs, Setup, Verb};

pub const EXAMPLES: &str = "\
Examples:
  cnp total general flux.csv --x time --y nee --helpers light,temp --per 1mo
  cnp total general sales.csv --x date --y units --horizon 28
  cnp total general survey.csv --x east,north --y yield --cell 5 --zones fields.geojson";

#[derive(clap::Args)]
#[command(mut_arg("observed", |arg| arg.help("The points observed so far; - is standard input. Its readings and gaps are added up, unless a flag gives other targets")))]
pub struct Args {
    /// Give a total for each period of this length, such as 1h, 1d or 1mo, or for each value of this column
    #[arg(long, value_name = "LENGTH|COLUMN")]
    per: Option<String>,
    /// Give a total for each feature of this file
    #[arg(long, value_name = "FILE.geojson", conflicts_with = "per")]
    zones: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    fn options<'a>(&self, at: Option<&'a dyn Tabular>) -> cnp_wgpu::Result<TotalOptions<'a>> {
        let common = &self.inputs.common;
        let per = match &self.zones {
            Some(path) => Some(Per::Zones(Zones::open(path)?)),
            None => self.per.as_deref().map(Per::from),
        };
        let mut options = TotalOptions::default()
            .columns(common.columns.columns())
            .hints(common.hints.hints())
            .targets(self.inputs.targets(at))
            .region(common.region()?);
        options.per = per;
        Ok(options)
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.inputs.run(
        Verb { reads: args.zones.as_ref(), ..Verb::default() },
        |Setup { mut job, model, observed, at, .. }| job.total(model, observed, &args.options(at)?).map(Some),
    )
}
