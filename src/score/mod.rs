//! Scores a model beside baselines, on cases from any source.

pub mod baselines;
pub mod case;
pub mod method;
mod metric;
mod parts;
pub mod protocol;
pub mod provenance;
pub mod report;
pub mod residuals;
pub mod scorecard;
pub mod tally;

use std::fmt;

use self::baselines::Fitted;
use self::case::Case;
use self::residuals::{Legend, Residuals};
use self::scorecard::Scorecard;
use crate::estimator::{Estimator, Settings};
use crate::{Config, Episode, Job, Model, Predictor, Random, Result, Source, Table};

/// The number of training episodes that the baselines are fitted to.
const BASELINE_EPISODES: usize = 256;

/// How a model and its baselines did. It displays as the report that the command prints.
#[derive(Debug, Clone, PartialEq)]
pub struct Scores {
    pub(crate) text: String,
    pub(crate) json: serde_json::Value,
    pub(crate) table: Table,
    pub(crate) calibrations: Vec<Calibration>,
    /// The residuals of each output that had a value to score.
    pub(crate) residuals: Vec<Residuals>,
}

/// One output's stated probabilities against how often they came true.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Calibration {
    /// The output's name.
    pub output: String,
    /// Whether the probabilities are of the likeliest label, rather than of central bands.
    pub is_class: bool,
    /// Each method's name, with its pairs of stated probability and observed frequency. The model comes first.
    pub curves: Vec<(&'static str, Vec<(f64, f64)>)>,
}

impl Scores {
    /// Returns the model's mean log density, over the values of all outputs, in the data's units.
    pub fn log_likelihood(&self) -> Option<f64> {
        self.json["log_likelihood"].as_f64()
    }

    /// Returns the scores as a table. It has a row for each `output` and `method`, with the number of `values`, then a
    /// column for each score (such as `rmse`) and for its standard error (`rmse_se`). Names are those of the JSON, and
    /// NaN marks what does not apply. Images have a row for each `context` size and `method`.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Returns every figure as JSON, also by context size, distance, lead and series. `cnp eval` prints the same JSON.
    pub fn to_json(&self) -> String {
        format!("{:#}", self.json)
    }

    /// Returns a table with a row for each value that was scored. It has the columns of the series, the groups and x,
    /// then `output`, `draw` and `distance` (in a backtest, `origin` and `lead`), `truth`, `mean`, `sd`, `z` and
    /// `log_likelihood`. Classes have `true_class`, `class` and its `probability`. An input column with one of those
    /// names gains `_input`.
    ///
    /// Only [`Job::eval`] keeps residuals. Other scores give a table with no columns.
    pub fn residuals(&self) -> Result<Table> {
        residuals::table(&Vec::from_iter(&self.residuals))
    }

    /// Returns the calibration curves of each output that had a value to score. Scores of images have none.
    pub fn calibrations(&self) -> &[Calibration] {
        &self.calibrations
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Returns the names of a model's outputs.
pub fn names(config: &Config) -> Vec<String> {
    config.y.iter().map(|y| y.name.clone()).collect()
}

/// Scores a newly trained model on `validation`, beside baselines that are fitted to `training`. The validation
/// episodes cycle through `held_out` series. Returns `None` if there is no value to score.
pub fn summarise(
    job: &mut Job,
    model: &Model,
    training: &dyn Source,
    validation: &[Episode],
    held_out: usize,
) -> Result<Option<Scores>> {
    let config = model.config();
    let case = |(index, episode)| Case::new(index % held_out, without_unobserved_outputs(episode, config));
    let mut cases: Vec<Case> = validation.iter().enumerate().map(case).collect();
    cases.sort_by_key(|case| case.group);
    let baselines = Fitted::on(config, &training.draw_batch(&mut Random::new(0, 0), BASELINE_EPISODES));
    let mut estimator =
        Estimator::new(job.device(), model, Predictor::new(job.device(), model)?, Settings::default());
    let (card, names) = (Scorecard::of(job, &mut estimator, &cases, &baselines)?, names(config));
    let (series, report) = (held_out.min(validation.len()), report::short(&card, &names));
    let text = format!("on the {series} held-out series, which also chose the weights:\n{report}");
    (card.values() > 0).then(|| report::scores(card, &names, Legend::default(), text)).transpose()
}

/// Returns the episode with NaN at the targets of any output that its context lacks. No baseline could compete there.
fn without_unobserved_outputs(episode: &Episode, config: &Config) -> Episode {
    let (context, targets, outputs) = (episode.context(), episode.targets(), config.y.len());
    let observed: Vec<bool> =
        (0..outputs).map(|i| context.y.chunks(outputs).any(|y| !y[i].is_nan())).collect();
    let y: Vec<f64> = targets
        .y
        .iter()
        .zip(observed.iter().cycle())
        .map(|(&y, &observed)| if observed { y } else { f64::NAN })
        .collect();
    let mut kept = Episode::default();
    kept.push_context(context.x, context.y);
    kept.push_target(targets.x, &y);
    kept
}
