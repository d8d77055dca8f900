//! What the verbs that predict start from.

use super::observed::Observed;
use super::targets::{Places, Targets};
use super::unusual;
use crate::guide::{Estimator, Findings, Guides, Kept};
use crate::table::{Rows, Schema, significant};
use crate::text::listed;
use crate::{Axis, Hints, Job, Model, Result, Tabular, WarningKind};

/// Of what was found in the series, so much is said.
const MOST_NOTES: usize = 4;

/// Observed rows as a model's contexts, and the places that it is asked about.
pub struct Question<'a> {
    /// Adapted to the columns.
    pub model: Model,
    pub schema: Schema,
    pub guides: Guides,
    pub observed: Observed,
    pub targets: Places<'a>,
    /// From an earlier question of the same observed rows.
    pub kept: Kept,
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
        let model = hints.prepare(model, &mut schema)?;
        let (table, rows) = schema.read(job, table)?;
        let context = schema.context(&rows);
        let guides = hints.guides(job, &model, &schema, &context)?;
        let observed = Observed::new(model.config(), &schema, &context);
        drop(context);
        Ok(Self {
            model,
            schema,
            guides,
            observed,
            targets: Places::of_table(table, rows),
            kept: Kept::default(),
        })
    }

    /// Takes other targets than the observed rows.
    pub fn at(mut self, job: &mut Job, targets: &Targets<'a>) -> Result<Self> {
        self.targets = self.targets.replaced(job, targets, self.model.config(), &mut self.schema)?;
        Ok(self)
    }

    pub fn rows(&self) -> &Rows {
        &self.targets.rows
    }

    /// Call it once the input has proved good. It says what guides the first few series. The verb will go over the rows
    /// about so many `times`.
    pub fn start(&self, job: &mut Job, times: usize) -> Result<Estimator> {
        let times = times * if self.model.config().takes_any_columns() { self.schema.y.len() } else { 1 };
        let rows = [self.observed.rows(), self.rows().len()].map(|rows| rows.saturating_mul(times));
        let mut estimator = job.start_guided(&self.model, self.guides.clone(), rows)?;
        estimator.kept.clone_from(&self.kept);
        unusual::warn_of(job, &mut estimator.predictor, &self.schema, &self.observed, self.rows())?;
        let told =
            (MOST_NOTES / self.schema.y.len()).max(1) * usize::from(self.model.config().takes_any_columns());
        for series in self.rows().present_series().into_iter().take(told) {
            for (output, found) in
                estimator.findings(self.observed.series(series), Some(series))?.iter().enumerate()
            {
                let whose = unusual::subject(&self.schema, series, Some(output));
                if self.guides.periods.as_ref().is_some_and(|given| found.periods.len() < given.len()) {
                    job.warn(
                        WarningKind::Result,
                        format_args!(
                            "{whose} is too short or too coarse for a --period, and goes without it"
                        ),
                    );
                }
                if let Some(words) = self.describe(found, output) {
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
        let others = helpers.len() - usize::from(self.guides.own[output].is_some());
        match &found.helpers[..] {
            [] if self.guides.named_helpers && others > 0 => {
                parts.push("gains nothing from the helpers".into())
            }
            [] => {}
            used => {
                parts.push(format!("is helped by {}", listed(used.iter().map(|&helper| &helpers[helper]))))
            }
        }
        (!parts.is_empty()).then(|| parts.join("; it "))
    }
}

/// To four digits, in the largest unit that it has one of.
fn length(axis: Axis, period: f64) -> String {
    let units =
        [(31_556_952.0, "y"), (604_800.0, "w"), (86_400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];
    let fits = |&(size, unit): &(f64, &str)| period >= 0.9999 * size && (unit != "w" || period % size == 0.0);
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, "s"));
    if axis.is_number() {
        axis.text(significant(period, 4))
    } else {
        format!("{}{unit}", significant(period / size, 4))
    }
}
