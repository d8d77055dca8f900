//! Builds the cases and the baselines for each kind of evaluation, and scores a model on them.

use serde_json::Value;

use super::backtest::{self, Backtest, NaiveForecasts};
use super::folds::{Folds, Survey};
use super::groups::Groups;
use super::space::Space;
use super::{EvalOptions, hidden, splits};
use crate::error::require;
use crate::estimator::{Estimator, Settings};
use crate::score::baselines::Fitted;
use crate::score::case::Case;
use crate::score::method::Baselines;
use crate::score::provenance::DistanceUnit;
use crate::score::residuals::Legend;
use crate::score::scorecard::Scorecard;
use crate::score::{names, protocol, report};
use crate::table::{Rows, Schema};
use crate::text::listed;
use crate::verbs::observed::{self, Observed};
use crate::verbs::targets::{ObservedSeries, match_series};
use crate::verbs::unusual;
use crate::{Config, Episode, Job, Model, Points, Protocol, Result, Scores, Tabular};

/// The least and the greatest size of a context, for a model that does not record those of its training.
const USUAL_SIZES: [usize; 2] = [1, 50];
/// The reason that an error gives when no series can be split.
const TOO_SHORT: &str = "a series needs two rows with values, one to show and one to predict";

/// The cases and the baselines to be scored, with all that the report needs.
pub struct Evaluation<'a> {
    cases: Vec<Case>,
    baselines: Box<dyn Baselines + 'a>,
    /// The names of the outputs.
    names: Vec<String>,
    /// The words that say what the scored values are.
    subject: String,
    /// A note for the reader about the baselines.
    footnote: Option<&'static str>,
    legend: Legend,
    /// Whether the text has the scores by distance. Random splits are broken down by the size of their context instead.
    shows_distance: bool,
    /// What cross-validation hid, for the JSON.
    hidden: Option<Value>,
    /// The observed rows and the targets, if the option `observed` gave the contexts.
    given: Option<(Schema, Observed, Rows)>,
    settings: Settings,
    /// The estimator, if one was already started to make the cases.
    estimator: Option<Estimator>,
}

impl Evaluation<'_> {
    /// Predicts every case, and returns the scores with their report.
    pub fn score(self, job: &mut Job, model: &Model, options: &EvalOptions) -> Result<Scores> {
        let points =
            |side: fn(&Episode) -> Points| self.cases.iter().map(|case| side(&case.episode).y.len()).sum();
        let rows = [points(Episode::context), points(Episode::targets)];
        let mut estimator =
            self.estimator.map_or_else(|| observed::start(job, model, self.settings, rows), Ok)?;
        if let Some((schema, observed, targets)) = self.given {
            unusual::warn_of(job, &mut estimator.predictor, &schema, &observed, &targets)?;
        }
        let mut card = Scorecard::of(job, &mut estimator, &self.cases, &*self.baselines)?;
        require!(
            card.values() > 0,
            Input,
            "nothing can be scored: this model predicts only where a series has observed values"
        );
        if options.joint {
            card.score_jointly(job, &mut estimator, &self.cases, options.seed)?;
        }
        let overall = card.log_likelihood.estimate().map(report::show_log_likelihood).unwrap_or_default();
        let mut parts =
            vec![format!("log-likelihood {overall} over {} values of {}", card.values(), self.subject)];
        if let Some(joint) = card.joint_log_likelihood.estimate() {
            parts[0] +=
                &format!("\njoint log-likelihood {} for each value", report::show_log_likelihood(joint));
        }
        parts.push(report::full(&card, &self.names, &self.legend, self.shows_distance));
        let key = "Higher log-likelihood is better, lower RMSE and CRPS; ± is one standard error.";
        let along = format!("Distance is measured along {}.", listed(&self.legend.distance_columns));
        let along = (self.shows_distance && estimator.config().x.len() > 1).then_some(&*along);
        parts.push([key].into_iter().chain(along).chain(self.footnote).collect::<Vec<_>>().join("\n"));
        let mut scores = report::scores(card, &self.names, self.legend, parts.join("\n\n"))?;
        if let Some(hidden) = self.hidden {
            scores.json["hidden"] = hidden;
        }
        Ok(scores)
    }
}

/// Returns the evaluation on the curves that a protocol generates.
pub fn on_curves(options: &EvalOptions, config: &Config, protocol: Protocol) -> Result<Evaluation<'static>> {
    require!(
        config.x.len() == 1 && matches!(&config.y[..], [y] if !y.is_class() && !y.log),
        Input,
        "`gp` needs a model of one x column and one plain number, with no `log`"
    );
    let batches = options.draws.unwrap_or(protocol::BATCHES);
    let (cases, processes) = protocol::draw(protocol, batches, options.seed);
    Ok(Evaluation {
        subject: format!(
            "{} {} curves, each batch of {} weighing the same",
            cases.len(),
            protocol.name(),
            protocol::BATCH_CURVES
        ),
        cases,
        baselines: Box::new(processes),
        names: names(config),
        footnote: None,
        legend: Legend::default(),
        shows_distance: false,
        hidden: None,
        given: None,
        settings: Settings::default(),
        estimator: None,
    })
}

/// Reads a table and returns its evaluation: by forecasts, by cross-validation, with given contexts, or by random
/// splits.
pub fn on_table<'a>(
    job: &mut Job,
    options: &EvalOptions,
    model: &'a Model,
    mut schema: Schema,
    data: &dyn Tabular,
) -> Result<Evaluation<'a>> {
    let config = model.config();
    let (table, rows) = schema.read(job, options.observed.unwrap_or(data))?;
    let rows = match schema.context(&rows) {
        std::borrow::Cow::Owned(kept) => kept,
        std::borrow::Cow::Borrowed(_) => rows,
    };
    let (observed, mut scored) = (Observed::new(config, &schema, &rows), table.name);
    let settings = options.hints.settings(job, model, &schema, &rows)?;
    let mut has_series = schema.has_series(&table);
    if let Some(horizon) = options.horizon {
        let backtest = backtest::backtest(job, horizon, options.draws, &settings, &schema, &observed, &rows)?;
        require!(
            backtest.origins > 0,
            Input,
            "{scored} has nothing to score: it must be longer than the horizon"
        );
        let estimator = observed::start(job, model, settings, [observed.rows(); 2])?;
        return forecasts(backtest, estimator, &schema, &observed, Legend::of(&schema, has_series));
    }
    if config.takes_any_columns() && (options.observed.is_some(), options.context) == (false, None) {
        let space = Space::of(&schema, &rows, None);
        let groups =
            (!options.groups.is_empty()).then(|| Groups::read(&table, &rows, &options.groups)).transpose()?;
        let survey = Survey { rows: &rows, columns: schema.x.len(), space: &space, groups: groups.as_ref() };
        let mut folds = survey.cross_validate(options.draws, options.seed);
        let reason =
            if groups.is_some() { "`groups` needs two groups with values in one series" } else { TOO_SHORT };
        require!(folds.series > 0, Input, "{scored} has nothing to score: {reason}");
        set_helpers_apart(&mut folds.cases, &schema);
        space.measure(&mut folds.cases, schema.x.len(), schema.y.len());
        let mut legend = Legend::of(&schema, has_series);
        legend.groups = groups.map(|groups| groups.keys).unwrap_or_default();
        space.explain(&schema, &mut legend);
        return Ok(cross_validated(folds, config, &schema, settings, legend, space.unit));
    }
    let mut targets = None;
    let (mut cases, reason) = if options.observed.is_some() {
        let observed_series = ObservedSeries::of(&schema, &table);
        schema.sets_suspects_aside = false;
        let (truth, mut rows) = schema.read(job, data)?;
        (scored, has_series) = (truth.name, schema.has_series(&truth));
        match_series(&schema, &observed_series, &truth, &mut rows)?;
        let cases = splits::given(job, &observed, &rows.dataset(0..schema.names.len()));
        targets = Some(rows);
        (cases, "it needs values that are not observed")
    } else {
        let trained = config.context_sizes.map_or(USUAL_SIZES, |sizes| sizes.map(|size| size.max(1)));
        let cases = splits::drawn(&observed, options.context.unwrap_or(trained), options.draws, options.seed);
        (cases, TOO_SHORT)
    };
    set_helpers_apart(&mut cases, &schema);
    let groups = cases.chunk_by(|a, b| a.group == b.group);
    let groups = groups.filter(|same| same.iter().any(|case| !case.episode.targets().x.is_empty())).count();
    require!(groups > 0, Input, "{scored} has nothing to score: {reason}");
    let space = Space::of(&schema, &rows, targets.as_ref());
    drop(rows);
    space.measure(&mut cases, schema.x.len(), schema.y.len());
    let mut legend = Legend::of(&schema, has_series);
    space.explain(&schema, &mut legend);
    let baselines = Fitted::across(config, &cases, observed.window.is_some());
    let kind = if observed.window.is_some() { "windows" } else { "series" };
    let how = if options.observed.is_some() { "given the observed points" } else { "split at random" };
    Ok(Evaluation {
        cases,
        names: schema.y.iter().map(|y| y.name.clone()).collect(),
        subject: format!("{groups} {kind}, {how}"),
        footnote: baselines.describe(),
        baselines: Box::new(baselines),
        legend,
        shows_distance: options.observed.is_some(),
        hidden: None,
        given: targets.map(|targets| (schema, observed, targets)),
        settings,
        estimator: None,
    })
}

/// Moves the helpers of each case out of its x columns.
fn set_helpers_apart(cases: &mut [Case], Schema { x, helpers, .. }: &Schema) {
    for case in cases.iter_mut().filter(|_| !helpers.is_empty()) {
        case.set_helpers_apart(x.len(), x.len() + helpers.len());
    }
}

/// Returns the evaluation of a backtest, beside the naive forecasts.
fn forecasts(
    backtest: Backtest,
    estimator: Estimator,
    schema: &Schema,
    observed: &Observed,
    legend: Legend,
) -> Result<Evaluation<'static>> {
    let Backtest { mut cases, origins, series } = backtest;
    set_helpers_apart(&mut cases, schema);
    let (config, mut periods) = (estimator.config().clone(), Vec::new());
    for &series in &series {
        let fitted = observed.fitted_by(&estimator, series)?;
        let period = |output: usize| fitted.as_ref()?.findings(output).periods.first().copied();
        periods.push((0..config.y.len()).map(|output| period(output).or(config.window)).collect());
    }
    Ok(Evaluation {
        cases,
        baselines: Box::new(NaiveForecasts {
            periods,
            classes: config.y.iter().map(|y| y.is_class()).collect(),
        }),
        names: schema.y.iter().map(|y| y.name.clone()).collect(),
        subject: format!(
            "{} series, forecast from {origins} origins",
            series.chunk_by(|a, b| a == b).count()
        ),
        footnote: Some(
            "The last cycle repeats the shortest period of the series, if it has one. Bias is the forecast less the truth.\n\
             MASE is the absolute error over the mean change between earlier readings, a step or a given period apart.",
        ),
        legend,
        shows_distance: false,
        hidden: None,
        given: None,
        settings: Settings::default(),
        estimator: Some(estimator),
    })
}

/// Returns the evaluation of the folds of a cross-validation, beside baselines that are fitted to them.
fn cross_validated<'a>(
    folds: Folds,
    config: &'a Config,
    schema: &Schema,
    settings: Settings,
    legend: Legend,
    unit: DistanceUnit,
) -> Evaluation<'a> {
    // With one series, the other folds hold the values that are scored, so the baselines must not learn from them.
    let baselines = if folds.series == 1 {
        Fitted::within(config, &folds.cases)
    } else {
        Fitted::across(config, &folds.cases, false)
    };
    let (subject, hidden) = hidden::describe(&folds, &legend.groups.columns, unit);
    Evaluation {
        names: schema.y.iter().map(|y| y.name.clone()).collect(),
        subject,
        cases: folds.cases,
        footnote: baselines.describe(),
        baselines: Box::new(baselines),
        legend,
        shows_distance: true,
        hidden: Some(hidden),
        given: None,
        settings,
        estimator: None,
    }
}
