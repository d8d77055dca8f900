//! `predict` in two steps, so that one fit serves many tables of targets.

use std::fmt;

use super::observed::Observed;
use super::predict::answer;
use super::question::Question;
use super::results::Quantile;
use super::targets::{ObservedSeries, Places};
use crate::estimator::Settings;
use crate::table::Schema;
use crate::{Hints, Job, Model, PredictOptions, Region, Result, Table, Tabular, Targets, WarningKind};

/// A model with a table's observed rows, which [`Job::fit`] has read and fitted once. Threads can share it, and any
/// device can [predict from it](Job::predict_from).
pub struct Fitted {
    model: Model,
    schema: Schema,
    hints: Hints,
    settings: Settings,
    observed: Observed,
    series: ObservedSeries,
}

/// Returns the names of the options that are set, other than the columns and the hints.
fn unused_fields(options: &PredictOptions) -> Vec<&'static str> {
    let PredictOptions {
        columns: _,
        hints: _,
        targets,
        region,
        fill,
        leave_out,
        stretch,
        above,
        quantiles,
        overview,
    } = options;
    let fields = [
        ("targets", !matches!(targets, Targets::Observed)),
        ("region", *region != Region::default()),
        ("fill", *fill),
        ("leave_out", *leave_out),
        ("stretch", stretch.is_some()),
        ("above", !above.is_empty()),
        ("quantiles", !quantiles.is_empty()),
        ("overview", *overview),
    ];
    fields.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect()
}

impl Job<'_> {
    /// Does the part of [`predict`](Self::predict) that needs no targets, and returns the result for
    /// [`predict_from`](Self::predict_from).
    ///
    /// It uses only the columns and the hints of the options, and warns of any other that is set.
    pub fn fit(&mut self, model: &Model, observed: &dyn Tabular, options: &PredictOptions) -> Result<Fitted> {
        let unused = unused_fields(options);
        if !unused.is_empty() {
            self.warn(
                WarningKind::Result,
                format_args!("fit uses only the columns and the hints, and ignores {}", unused.join(", ")),
            );
        }
        let (model, schema) = options.columns.fit(self, model, observed, true)?;
        let question = Question::read(self, &model, schema, &options.hints, observed, &Targets::Observed)?;
        let mut estimator = question.start(self, 0)?;
        // Predicting one row builds the index of the points, which later calls reuse.
        let first = question.rows().select(&[0][..question.rows().len().min(1)]);
        question.observed.predict(self, &mut estimator, &first, 0..first.len())?;
        let Question { model, schema, settings, observed, targets, .. } = question;
        let Some((table, _)) = targets.table() else { unreachable!("the targets are the table's own rows") };
        Ok(Fitted {
            series: ObservedSeries::of(&schema, table),
            model,
            schema,
            hints: options.hints.clone(),
            settings,
            observed,
        })
    }

    /// Returns what [`predict`](Self::predict) gives [at](crate::Targets::At) these targets, with these quantiles. A
    /// row's result does not depend on the other rows, so the targets can be split in any way.
    pub fn predict_from(
        &mut self,
        fitted: &Fitted,
        targets: &dyn Tabular,
        quantiles: &[f64],
    ) -> Result<Table> {
        let (quantiles, mut schema) = (Quantile::all(quantiles)?, fitted.schema.clone());
        let question = Question {
            targets: Places::at(self, &mut schema, &fitted.series, targets)?,
            schema,
            model: fitted.model.clone(),
            settings: fitted.settings.clone(),
            observed: fitted.observed.clone(),
            geography: None,
        };
        let options = PredictOptions { hints: fitted.hints.clone(), ..PredictOptions::default() };
        Table::collect(|out| answer(self, &question, &options, &quantiles, out))
    }
}

impl fmt::Debug for Fitted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fitted").field("points", &self.observed.rows()).finish_non_exhaustive()
    }
}
