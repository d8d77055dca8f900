//! `cnp eval`, and its short form at the end of training.

mod protocol;
mod report;
mod rivals;
mod scorecard;
mod splits;
pub mod tally;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cnp_wgpu::internal::data::Protocol;
use cnp_wgpu::{Config, Device, Episode, Model, Predictor, Random, Source};

pub use self::report::aligned;
use self::rivals::Fitted;
use self::scorecard::{Case, Rivals, Scorecard};
use super::device::{DeviceArg, announce};
use super::images;
use super::messages::note;
use super::model::{self, ColumnArgs};
use super::observed::Observed;
use super::output::print;
use super::plot::{self, Plot};
use super::predict::{match_series, warn_of_unusual};
use super::train::{context_sizes, protocols};

/// Context sizes for a model that does not record its own.
const USUAL_SIZES: [usize; 2] = [1, 50];
/// Draws from the training series that the baselines learn from.
const LESSONS: usize = 256;

pub const EXAMPLES: &str = "\
Examples:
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
    /// Series that the model was not trained on; each is split at random into context and targets
    #[arg(value_name = "DATA.csv", group = "source")]
    data: Option<PathBuf>,
    /// Score curves drawn from a Gaussian process instead
    #[arg(long, value_name = "NAME", group = "source", value_parser = protocols(), conflicts_with_all = TABLE_FLAGS)]
    gp: Option<Protocol>,
    /// Take the contexts from this file, and score every value of DATA.csv
    #[arg(long, value_name = "OBSERVED.csv", conflicts_with_all = ["context", "draws"])]
    observed: Option<PathBuf>,
    /// The least and greatest number of context points to draw [default: as in training]
    #[arg(long, value_name = "LO:HI", value_parser = context_sizes)]
    context: Option<[usize; 2]>,
    /// Splits of each series [default: up to 64], or with --gp batches of 16 curves [default: 3000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    /// Fixes the draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also score each series' targets jointly, each given those before it, as `cnp sample` draws them
    #[arg(long)]
    joint: bool,
    /// Also draw the calibration, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    images: images::eval::Args,
}

pub const TABLE_FLAGS: [&str; 8] = ["observed", "context", "series", "x", "y", "na", "decimal", "dates"];

/// What is to be scored.
struct Trial<'a> {
    cases: Vec<Case>,
    rivals: Box<dyn Rivals + 'a>,
    /// Of the outputs.
    names: Vec<String>,
    /// What the values are, and what the reader should know of the baselines.
    subject: String,
    footnote: Option<&'static str>,
}

pub fn run(args: &Args) -> Result<()> {
    let plot = Plot::new(
        args.plot.as_deref(),
        &[Some(&args.model), args.data.as_deref(), args.observed.as_deref()],
    )?;
    let model = model::load(&args.model)?;
    let device = args.device.select()?;
    if let Some(path) = &args.images.images {
        return images::eval::run(&args.images, path, &model, &device, args.seed, args.json);
    }
    let trial = match args.gp {
        Some(protocol) => curves(args, model.config(), protocol)?,
        None => table(args, model.config(), args.data.as_deref().context("DATA.csv is missing")?)?,
    };
    announce(&device);
    let mut predictor = Predictor::new(&device, &model)?;
    let mut card = Scorecard::of(&mut predictor, &trial.cases, &*trial.rivals)?;
    if args.joint {
        card.score_jointly(&mut predictor, &trial.cases, args.seed)?;
    }
    if let Some(plot) = plot {
        plot.write(&plot::calibration(report::calibrations(&card, &trial.names)))?;
    }
    if args.json {
        return print(format_args!("{:#}", report::json(&card, &trial.names)));
    }
    let overall = card.log_likelihood.estimate().map(report::show_log_likelihood).unwrap_or_default();
    let mut parts =
        vec![format!("log-likelihood {overall} over {} values of {}", card.values(), trial.subject)];
    if let Some(joint) = card.joint_log_likelihood.estimate() {
        parts[0] += &format!("\njoint log-likelihood {} for each value", report::show_log_likelihood(joint));
    }
    parts.push(report::full(&card, &trial.names));
    let key = "Higher log-likelihood is better, lower RMSE and CRPS; ± is one standard error.";
    parts.push([key].into_iter().chain(trial.footnote).collect::<Vec<_>>().join("\n"));
    print(parts.join("\n\n"))
}

fn curves(args: &Args, config: &Config, protocol: Protocol) -> Result<Trial<'static>> {
    ensure!(
        config.x.len() == 1 && matches!(&config.y[..], [y] if !y.is_class() && !y.log),
        "--gp needs a model of one x column and one plain number, with no --log"
    );
    let batches = args.draws.map_or(protocol::BATCHES, usize::from);
    let (cases, processes) = protocol::draw(protocol, batches, args.seed);
    Ok(Trial {
        subject: format!(
            "{} {} curves, each batch of {} weighing the same",
            cases.len(),
            protocol.name(),
            protocol::BATCH_CURVES
        ),
        cases,
        rivals: Box::new(processes),
        names: names(config),
        footnote: None,
    })
}

fn table<'a>(args: &Args, config: &'a Config, data: &Path) -> Result<Trial<'a>> {
    let mut schema = args.columns.schema(config)?;
    let table = schema.open(args.observed.as_deref().unwrap_or(data))?;
    let mut rows = schema.read(&table)?;
    let observed = Observed::new(config, &schema, &table, &rows)?;
    let (cases, lack) = if args.observed.is_some() {
        let (observed_series, truth) = (schema.names.len(), schema.open(data)?);
        rows = schema.read(&truth)?;
        match_series(&schema, &table, observed_series, &truth, &mut rows)?;
        warn_of_unusual(config, &schema, &observed, &rows);
        (
            splits::given(&observed, &rows.dataset(0..schema.names.len())),
            "it needs values that are not observed",
        )
    } else {
        let trained = config.context_sizes.map_or(USUAL_SIZES, |sizes| sizes.map(|size| size.max(1)));
        let cases =
            splits::drawn(&observed, args.context.unwrap_or(trained), args.draws.map(usize::from), args.seed);
        (cases, "a series needs two rows with values, one to show and one to predict")
    };
    let groups = cases.chunk_by(|a, b| a.group == b.group);
    let groups = groups.filter(|same| same.iter().any(|case| !case.episode.targets().x.is_empty())).count();
    ensure!(groups > 0, "{} has nothing to score: {lack}", data.display());
    let rivals = Fitted::across(config, &cases, observed.window.is_some());
    let kind = if observed.window.is_some() { "windows" } else { "series" };
    let how = if args.observed.is_some() { "given the observed points" } else { "split at random" };
    Ok(Trial {
        cases,
        names: schema.y.into_iter().map(|y| y.name).collect(),
        subject: format!("{groups} {kind}, {how}"),
        footnote: rivals.describe(),
        rivals: Box::new(rivals),
    })
}

fn names(config: &Config) -> Vec<String> {
    config.y.iter().map(|y| y.name.clone()).collect()
}

/// Says how a new model does on `validation`, whose episodes take `held_out` series in turn, beside baselines that
/// learn from `training`.
pub fn summarise(
    device: &Device,
    model: &Model,
    training: &dyn Source,
    validation: &[Episode],
    held_out: usize,
) -> Result<()> {
    let case = |(index, episode)| Case {
        group: index % held_out,
        weight: 1.0,
        episode: informed(episode, model.config()),
    };
    let mut cases: Vec<Case> = validation.iter().enumerate().map(case).collect();
    cases.sort_by_key(|case| case.group);
    let rivals = Fitted::on(model.config(), &training.draw_batch(&mut Random::new(0, 0), LESSONS));
    let card = Scorecard::of(&mut Predictor::new(device, model)?, &cases, &rivals)?;
    if card.values() > 0 {
        let (series, report) = (held_out.min(validation.len()), report::short(&card, &names(model.config())));
        note(format_args!("on the {series} held-out series, which also chose the weights:\n{report}"));
    }
    Ok(())
}

/// The episode less the targets of any output that its context lacks, where no baseline could compete.
fn informed(episode: &Episode, config: &Config) -> Episode {
    let (context, targets, outputs) = (episode.context(), episode.targets(), config.y.len());
    let shown: Vec<bool> = (0..outputs).map(|i| context.y.chunks(outputs).any(|y| !y[i].is_nan())).collect();
    let y: Vec<f64> = targets
        .y
        .iter()
        .zip(shown.iter().cycle())
        .map(|(&y, &shown)| if shown { y } else { f64::NAN })
        .collect();
    let mut kept = Episode::default();
    kept.push_context(context.x, context.y);
    kept.push_target(targets.x, &y);
    kept
}
