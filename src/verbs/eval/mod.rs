//! The verb `eval`.

mod backtest;
mod blocks;
mod folds;
mod groups;
mod hidden;
mod hull;
mod partition;
mod space;
mod splits;

use serde_json::Value;

use self::backtest::{Backtest, Repeating};
use self::folds::{Folds, Survey};
use self::groups::Groups;
use self::space::Space;
use super::observed::{self, Observed};
use super::targets::{Known, match_series};
use super::unusual;
use crate::Episode;
use crate::Points;
use crate::error::require;
use crate::estimator::{Estimator, Settings};
use crate::score::provenance::DistanceUnit;
use crate::score::residuals::Legend;
use crate::score::rivals::Fitted;
use crate::score::scorecard::{Case, Rivals, Scorecard};
use crate::score::{names, protocol, report};
use crate::table::{Rows, Schema};
use crate::text::listed;
use crate::{Columns, Config, Hints, Job, Length, Model, Protocol, Result, Scores, Tabular};

/// Context sizes for a model that does not record its own.
const USUAL_SIZES: [usize; 2] = [1, 50];
const TOO_SHORT: &str = "a series needs two rows with values, one to show and one to predict";
const MAX_DRAWS: usize = 65_535;

/// What [`Job::eval`] is asked. Start from the default and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EvalOptions<'a> {
    /// The tables' columns.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// Scores forecasts this far ahead, from many origins. A [`Length::Number`] counts steps of the data's spacing.
    pub horizon: Option<Length>,
    /// Takes the contexts from this table, and scores every value of the data. Without it, each series is split at
    /// random; for a model such as `general`, unless `context` is given, it is cross-validated.
    pub observed: Option<&'a dyn Tabular>,
    /// Cross-validates by hiding whole groups, such as stations or boreholes: the rows that agree in these columns.
    pub groups: Vec<String>,
    /// The least and greatest context of a random split. By default as in training.
    pub context: Option<[usize; 2]>,
    /// Random splits of each series (by default up to 64; 10 in cross-validation), origins of forecasts (40), or batches of 16 generated curves (3,000).
    pub draws: Option<usize>,
    /// Fixes the draws.
    pub seed: u64,
    /// Also scores each series' targets jointly, each given those before it, as [`Job::sample`] draws them.
    pub joint: bool,
}

impl Job<'_> {
    /// Scores a model on series that it was not trained on, beside simple baselines.
    pub fn eval(&mut self, model: &Model, data: &dyn Tabular, options: &EvalOptions) -> Result<Scores> {
        options.check()?;
        let (model, mut schema) =
            options.columns.fit(self, model, options.observed.unwrap_or(data), false)?;
        let tables = Vec::from_iter(options.observed.into_iter().chain([data]));
        let model = options.hints.prepare(self, &model, &mut schema, &tables)?;
        require!(
            options.groups.is_empty() || model.config().takes_any_columns(),
            Usage,
            "`groups` needs the model `general`"
        );
        if options.joint {
            model.config().check_plain("`joint`")?;
        }
        table(self, options, &model, schema, data)?.score(self, &model, options)
    }

    /// Scores a model on generated curves, beside the process that drew them.
    pub fn eval_on_curves(
        &mut self,
        model: &Model,
        protocol: Protocol,
        options: &EvalOptions,
    ) -> Result<Scores> {
        options.check()?;
        require!(
            options.observed.is_none()
                && options.context.is_none()
                && options.horizon.is_none()
                && options.groups.is_empty()
                && options.hints == Hints::default(),
            Usage,
            "a protocol draws its own contexts: leave out `observed`, `context` and all that is for a table"
        );
        require!(
            protocol != Protocol::Fields,
            Usage,
            "`gp=fields` is for training: no one process draws them, to score beside"
        );
        curves(options, model.config(), protocol)?.score(self, model, options)
    }
}

impl EvalOptions<'_> {
    fn check(&self) -> Result<()> {
        let Self { observed, context, draws, horizon, .. } = *self;
        require!(
            horizon.is_none() || (observed.is_none() && context.is_none()),
            Usage,
            "`horizon` makes its own contexts: leave out `observed` and `context`"
        );
        require!(
            self.groups.is_empty() || (observed.is_none() && context.is_none() && horizon.is_none()),
            Usage,
            "`groups` makes its own contexts: leave out `observed`, `context` and `horizon`"
        );
        require!(
            observed.is_none() || (context, draws) == (None, None),
            Usage,
            "`observed` gives the contexts: leave out `context` and `draws`"
        );
        require!(
            draws.is_none_or(|draws| (1..=MAX_DRAWS).contains(&draws)),
            Usage,
            "ask for 1 to {MAX_DRAWS} draws"
        );
        context.map_or(Ok(()), crate::model::config::check_context_sizes)
    }
}

/// What is to be scored.
struct Trial<'a> {
    cases: Vec<Case>,
    rivals: Box<dyn Rivals + 'a>,
    /// Of the outputs.
    names: Vec<String>,
    /// What the values are, and what the reader should know of the baselines.
    subject: String,
    footnote: Option<&'static str>,
    legend: Legend,
    /// Whether the text has the scores by distance. Random splits are told apart by the size of their context.
    shows_distance: bool,
    /// What cross-validation hid, for the JSON.
    hidden: Option<Value>,
    /// Observed rows and targets, where they were given.
    given: Option<(Schema, Observed, Rows)>,
    settings: Settings,
    /// If it has been needed already.
    estimator: Option<Estimator>,
}

impl Trial<'_> {
    fn score(self, job: &mut Job, model: &Model, options: &EvalOptions) -> Result<Scores> {
        let points =
            |side: fn(&Episode) -> Points| self.cases.iter().map(|case| side(&case.episode).y.len()).sum();
        let rows = [points(Episode::context), points(Episode::targets)];
        let mut estimator =
            self.estimator.map_or_else(|| observed::start(job, model, self.settings, rows), Ok)?;
        if let Some((schema, observed, targets)) = self.given {
            unusual::warn_of(job, &mut estimator.predictor, &schema, &observed, &targets)?;
        }
        let mut card = Scorecard::of(job, &mut estimator, &self.cases, &*self.rivals)?;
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

fn curves(options: &EvalOptions, config: &Config, protocol: Protocol) -> Result<Trial<'static>> {
    require!(
        config.x.len() == 1 && matches!(&config.y[..], [y] if !y.is_class() && !y.log),
        Input,
        "`gp` needs a model of one x column and one plain number, with no `log`"
    );
    let batches = options.draws.unwrap_or(protocol::BATCHES);
    let (cases, processes) = protocol::draw(protocol, batches, options.seed);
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
        legend: Legend::default(),
        shows_distance: false,
        hidden: None,
        given: None,
        settings: Settings::default(),
        estimator: None,
    })
}

fn table<'a>(
    job: &mut Job,
    options: &EvalOptions,
    model: &'a Model,
    mut schema: Schema,
    data: &dyn Tabular,
) -> Result<Trial<'a>> {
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
        let found = backtest::backtest(job, horizon, options.draws, &settings, &schema, &observed, &rows)?;
        require!(
            found.origins > 0,
            Input,
            "{scored} has nothing to score: it must be longer than the horizon"
        );
        let estimator = observed::start(job, model, settings, [observed.rows(); 2])?;
        return forecasts(found, estimator, &schema, &observed, Legend::of(&schema, has_series));
    }
    if config.takes_any_columns() && (options.observed.is_some(), options.context) == (false, None) {
        let space = Space::of(&schema, &rows, None);
        let groups =
            (!options.groups.is_empty()).then(|| Groups::read(&table, &rows, &options.groups)).transpose()?;
        let survey = Survey { rows: &rows, columns: schema.x.len(), space: &space, groups: groups.as_ref() };
        let mut folds = survey.cross_validate(options.draws, options.seed);
        let lack =
            if groups.is_some() { "`groups` needs two groups with values in one series" } else { TOO_SHORT };
        require!(folds.series > 0, Input, "{scored} has nothing to score: {lack}");
        set_helpers_apart(&mut folds.cases, &schema);
        space.measure(&mut folds.cases, schema.x.len(), schema.y.len());
        let mut legend = Legend::of(&schema, has_series);
        legend.groups = groups.map(|groups| groups.keys).unwrap_or_default();
        space.explain(&schema, &mut legend);
        return Ok(cross_validated(folds, config, &schema, settings, legend, space.unit));
    }
    let mut targets = None;
    let (mut cases, lack) = if options.observed.is_some() {
        let known = Known::of(&schema, &table);
        schema.sets_suspects_aside = false;
        let (truth, mut rows) = schema.read(job, data)?;
        (scored, has_series) = (truth.name, schema.has_series(&truth));
        match_series(&schema, &known, &truth, &mut rows)?;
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
    require!(groups > 0, Input, "{scored} has nothing to score: {lack}");
    let space = Space::of(&schema, &rows, targets.as_ref());
    drop(rows);
    space.measure(&mut cases, schema.x.len(), schema.y.len());
    let mut legend = Legend::of(&schema, has_series);
    space.explain(&schema, &mut legend);
    let rivals = Fitted::across(config, &cases, observed.window.is_some());
    let kind = if observed.window.is_some() { "windows" } else { "series" };
    let how = if options.observed.is_some() { "given the observed points" } else { "split at random" };
    Ok(Trial {
        cases,
        names: schema.y.iter().map(|y| y.name.clone()).collect(),
        subject: format!("{groups} {kind}, {how}"),
        footnote: rivals.describe(),
        rivals: Box::new(rivals),
        legend,
        shows_distance: options.observed.is_some(),
        hidden: None,
        given: targets.map(|targets| (schema, observed, targets)),
        settings,
        estimator: None,
    })
}

fn set_helpers_apart(cases: &mut [Case], Schema { x, helpers, .. }: &Schema) {
    for case in cases.iter_mut().filter(|_| !helpers.is_empty()) {
        case.set_helpers_apart(x.len(), x.len() + helpers.len());
    }
}

fn forecasts(
    found: Backtest,
    estimator: Estimator,
    schema: &Schema,
    observed: &Observed,
    legend: Legend,
) -> Result<Trial<'static>> {
    let Backtest { mut cases, origins, series } = found;
    set_helpers_apart(&mut cases, schema);
    let (config, mut periods) = (estimator.config().clone(), Vec::new());
    for &series in &series {
        let fitted = observed.fitted_by(&estimator, series)?;
        let period = |output: usize| fitted.as_ref()?.findings(output).periods.first().copied();
        periods.push((0..config.y.len()).map(|output| period(output).or(config.window)).collect());
    }
    Ok(Trial {
        cases,
        rivals: Box::new(Repeating { periods, classes: config.y.iter().map(|y| y.is_class()).collect() }),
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

fn cross_validated<'a>(
    folds: Folds,
    config: &'a Config,
    schema: &Schema,
    settings: Settings,
    legend: Legend,
    unit: DistanceUnit,
) -> Trial<'a> {
    // One series' other folds hold the values that are scored, so the baselines learn nothing from them.
    let rivals = if folds.series == 1 {
        Fitted::within(config, &folds.cases)
    } else {
        Fitted::across(config, &folds.cases, false)
    };
    let (subject, hidden) = hidden::describe(&folds, &legend.groups.columns, unit);
    Trial {
        names: schema.y.iter().map(|y| y.name.clone()).collect(),
        subject,
        cases: folds.cases,
        footnote: rivals.describe(),
        rivals: Box::new(rivals),
        legend,
        shows_distance: true,
        hidden: Some(hidden),
        given: None,
        settings,
        estimator: None,
    }
}
