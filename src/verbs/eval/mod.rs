//! The verb `eval`.

mod backtest;
mod blocks;
mod evaluation;
mod folds;
mod gaps;
mod groups;
mod hidden;
mod hull;
mod partition;
mod space;
mod splits;

use crate::error::require;
use crate::{Columns, Hints, Job, Length, Model, Protocol, Result, Scores, Tabular};

const MAX_DRAWS: usize = 65_535;

/// The options of [`Job::eval`]. Start from the default and set what differs.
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
    /// The least and the greatest size of the context in a random split. By default they are as in training.
    pub context: Option<[usize; 2]>,
    /// The number of random splits of each series (by default up to 64, or 10 in cross-validation), of origins of
    /// forecasts (40), or of batches of 16 generated curves (3,000).
    pub draws: Option<usize>,
    /// The seed of the draws.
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
        evaluation::on_table(self, options, &model, schema, data)?.score(self, &model, options)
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
        evaluation::on_curves(options, model.config(), protocol)?.score(self, model, options)
    }
}

impl EvalOptions<'_> {
    /// Fails if the options contradict each other or are out of range.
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
