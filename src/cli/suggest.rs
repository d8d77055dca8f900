//! `cnp suggest`.

use anyhow::Result;
use cnp_wgpu::{Goal, SuggestOptions, Tabular};

use super::setup::{Inputs, Setup, Verb};

pub const EXAMPLES: &str = "\
Examples:
  cnp suggest temp.safetensors today.csv --grid 0:23:24 -k 3
  cnp suggest soil.safetensors measured.csv --at sites.csv
  cnp suggest general trials.csv --x dose --y yield --grid 0:10:101 --maximise";

#[derive(clap::Args)]
#[command(mut_arg("horizon", |arg| arg.help("Choose among the steps this far beyond each series' last reading")))]
#[command(mut_arg("at", |arg| arg.help("Choose among the rows of this file")))]
#[command(mut_arg("grid", |arg| arg.help("Choose among N evenly spaced places from LO to HI; one for each x column")))]
#[command(mut_arg("observed", |arg| arg.help("The points observed so far; - is standard input. Without --at or --grid, the candidates are its rows with empty cells, or else evenly spaced places over the model's range")))]
pub struct Args {
    /// Places to suggest for each series
    #[arg(short = 'k', long, value_name = "K", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
    /// Seek the greatest value of the output, or of the one named
    #[arg(long, alias = "maximize", value_name = "COL", require_equals = true, conflicts_with = "minimise")]
    maximise: Option<Option<String>>,
    /// Seek the least value
    #[arg(long, alias = "minimize", value_name = "COL", require_equals = true)]
    minimise: Option<Option<String>>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    fn options<'a>(&self, at: Option<&'a dyn Tabular>) -> cnp_wgpu::Result<SuggestOptions<'a>> {
        let common = &self.inputs.common;
        let goal = self.maximise.clone().map(Goal::Maximise).or(self.minimise.clone().map(Goal::Minimise));
        Ok(SuggestOptions::default()
            .columns(common.columns.columns())
            .hints(common.hints.hints())
            .targets(self.inputs.targets(at))
            .region(common.region()?)
            .goal(goal.unwrap_or_default())
            .count(self.count.into()))
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.inputs.run(Verb::default(), |Setup { mut job, model, observed, at, .. }| {
        job.suggest(model, observed, &args.options(at)?).map(Some)
    })
}
