//! Puts into words the cycles, trends and helpers that the estimator found.

use super::{Question, WIDE};
use crate::estimator::{Estimator, Findings};
use crate::table::{Schema, significant};
use crate::text::listed;
use crate::verbs::unusual;
use crate::{Axis, Job, Result, WarningKind};

/// The notes on what was fitted cover this many outputs of series, or all the outputs of the first series.
const MAX_NOTES: usize = 4;

impl Question<'_> {
    /// Notes what was found in the first few series, and warns of any given period that one of them cannot use.
    pub(super) fn note_findings(&self, job: &mut Job, estimator: &Estimator) -> Result<()> {
        let outputs = self.schema.y.len();
        for series in self.rows().present_series().into_iter().take((MAX_NOTES / outputs).max(1)) {
            let Some(fitted) = self.observed.fitted_by(estimator, series)? else { break };
            for (output, findings) in (0..outputs).map(|output| (output, fitted.findings(output))) {
                let subject = unusual::subject(&self.schema, series, Some(output));
                if self.settings.periods.as_ref().is_some_and(|given| findings.periods.len() < given.len()) {
                    job.warn(
                        WarningKind::Result,
                        format_args!(
                            "{subject} is too short or too coarse for a `period`, and goes without it"
                        ),
                    );
                }
                if let Some(words) = self.describe(&findings, output).filter(|_| outputs <= WIDE) {
                    job.note(format_args!("{subject} {words}"));
                }
            }
        }
        Ok(())
    }

    /// Returns the part of a sentence that names an output's cycles, trend and helpers, or `None` if there is nothing
    /// to say.
    fn describe(&self, findings: &Findings, output: usize) -> Option<String> {
        let Schema { x, helpers, .. } = &self.schema;
        let periods = Vec::from_iter(
            findings.periods.iter().map(|&period| format_period(x[0].axis.unwrap_or_default(), period)),
        );
        let mut parts = match &periods[..] {
            [] => vec![],
            [one] => vec![format!("has a cycle of {one}")],
            [others @ .., last] => vec![format!("has cycles of {} and {last}", others.join(", "))],
        };
        parts.extend(findings.trend.then(|| "has a trend".into()));
        let others = helpers.len() - usize::from(self.settings.helper_of_output[output].is_some());
        match &findings.helpers[..] {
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

/// Formats a period to four digits. A time takes the largest unit that is no longer than it, though weeks and months
/// must divide it exactly.
pub fn format_period(axis: Axis, period: f64) -> String {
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
