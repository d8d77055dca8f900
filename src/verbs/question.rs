//! What the verbs that predict start from.

use super::observed::{self, Observed};
use super::targets::{Places, Targets};
use super::unusual;
use crate::estimator::{Estimator, Findings, Settings};
use crate::table::{Rows, Schema, significant};
use crate::text::listed;
use crate::{Axis, Hints, Job, Model, Result, Tabular, WarningKind};

/// Of what was found in the series, so much is said.
const MOST_NOTES: usize = 4;
/// A table with more outputs than this gets notes of them all together.
pub const WIDE: usize = 8;

/// Observed rows as a model's contexts, and the places that it is asked about.
pub struct Question<'a> {
    /// Adapted to the columns.
    pub model: Model,
    pub schema: Schema,
    pub settings: Settings,
    pub observed: Observed,
    pub targets: Places<'a>,
}

impl<'a> Question<'a> {
    /// The targets are the observed rows themselves.
    pub fn read(
        job: &mut Job,
        model: &Model,
        mut schema: Schema,
        hints: &Hints,
        table: &'a dyn Tabular,
    ) -> Result<Self> {
        let model = hints.prepare(job, model, &mut schema, &[table])?;
        let (table, rows) = schema.read(job, table)?;
        let context = schema.context(&rows);
        let settings = hints.settings(job, &model, &schema, &context)?;
        let observed = Observed::new(model.config(), &schema, &context);
        drop(context);
        Ok(Self { model, schema, settings, observed, targets: Places::of_table(table, rows) })
    }

    /// Takes other targets than the observed rows.
    pub fn at(mut self, job: &mut Job, targets: &Targets<'a>) -> Result<Self> {
        self.targets = self.targets.replaced(job, targets, self.model.config(), &mut self.schema)?;
        Ok(self)
    }

    pub fn rows(&self) -> &Rows {
        &self.targets.rows
    }

    /// Call it once the input has proved good. It says what was found in the first few series. The verb will go over the rows
    /// about so many `times`.
    pub fn start(&self, job: &mut Job, times: usize) -> Result<Estimator> {
        let times = times * if self.model.config().takes_any_columns() { self.schema.y.len() } else { 1 };
        let rows = [self.observed.rows(), self.rows().len()].map(|rows| rows.saturating_mul(times));
        let mut estimator = observed::start(job, &self.model, self.settings.clone(), rows)?;
        unusual::warn_of(job, &mut estimator.predictor, &self.schema, &self.observed, self.rows())?;
        let outputs = self.schema.y.len();
        for series in self.rows().present_series().into_iter().take((MOST_NOTES / outputs).max(1)) {
            let Some(fitted) = self.observed.fitted_by(&estimator, series)? else { break };
            for (output, found) in (0..outputs).map(|output| (output, fitted.findings(output))) {
                let whose = unusual::subject(&self.schema, series, Some(output));
                if self.settings.periods.as_ref().is_some_and(|given| found.periods.len() < given.len()) {
                    job.warn(
                        WarningKind::Result,
                        format_args!(
                            "{whose} is too short or too coarse for a --period, and goes without it"
                        ),
                    );
                }
                if let Some(words) = self.describe(&found, output).filter(|_| outputs <= WIDE) {
                    job.note(format_args!("{whose} {words}"));
                }
            }
        }
        Ok(estimator)
    }

    fn describe(&self, found: &Findings, output: usize) -> Option<String> {
        let Schema { x, helpers, .. } = &self.schema;
        let periods =
            Vec::from_iter(found.periods.iter().map(|&period| length(x[0].axis.unwrap_or_default(), period)));
        let mut parts = match &periods[..] {
            [] => vec![],
            [one] => vec![format!("has a cycle of {one}")],
            [some @ .., last] => vec![format!("has cycles of {} and {last}", some.join(", "))],
        };
        parts.extend(found.trend.then(|| "has a trend".into()));
        let others = helpers.len() - usize::from(self.settings.own_helper[output].is_some());
        match &found.helpers[..] {
            [] if self.settings.named_helpers && others > 0 => {
                parts.push("gains nothing from the helpers".into())
            }
            [] => {}
            used => {
                let named = Vec::from_iter(used.iter().filter_map(|&helper| helpers.get(helper)));
                let series = (named.len() < used.len()).then(|| "other series".into());
                let all =
                    Vec::from_iter((!named.is_empty()).then(|| listed(&named)).into_iter().chain(series));
                parts.push(format!("is helped by {}", all.join(" and by ")));
            }
        }
        (!parts.is_empty()).then(|| parts.join("; it "))
    }
}

/// To four digits, in the largest unit that it has one of.
fn length(axis: Axis, period: f64) -> String {
    let units = [
        (31_556_952.0, "y"),
        (2_629_746.0, "mo"),
        (604_800.0, "w"),
        (86_400.0, "d"),
        (3600.0, "h"),
        (60.0, "min"),
        (1.0, "s"),
    ];
    let fits = |&(size, unit): &(f64, &str)| {
        period >= 0.9999 * size && (!matches!(unit, "w" | "mo") || period % size == 0.0)
    };
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, "s"));
    if axis.is_number() {
        axis.text(significant(period, 4))
    } else {
        format!("{}{unit}", significant(period / size, 4))
    }
}
