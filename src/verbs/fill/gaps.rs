//! Predicts the values that go into the gaps, and rounds them as they are written.

use crate::error::require;
use crate::estimator::Estimator;
use crate::predict::Limits;
use crate::table::{Rows, Step, significant};
use crate::verbs::question::Question;
use crate::verbs::results::likeliest;
use crate::{Hints, Job, Length, Result};

/// In a column that often lies on its lower bound, a fill may be put on that bound if it is within this share of the
/// column's range from it.
const SNAP_TO_FLOOR: f64 = 0.02;
/// The number of readings whose decimals are examined.
const DECIMALS_SAMPLE: usize = 200;
/// Readings with more decimals than this count as unrounded.
const MAX_DECIMALS: i32 = 8;
/// The greatest power of ten that an f64 holds exactly.
const MAX_EXACT_POWER: i32 = 22;

/// The prediction for one empty cell, rounded as it is written.
#[derive(Clone)]
pub struct Fill {
    /// The mean or, for a class, the index of the likeliest label.
    pub mean: f64,
    pub sd: f64,
    /// The probability of each label of a class. It is empty for a number.
    pub probabilities: Box<[f64]>,
}

/// The fills of a table. There is none at a reading, in a gap that is too long, or where nothing can be predicted.
pub struct Fills {
    /// The rows that were predicted, in order.
    rows: Vec<usize>,
    outputs: usize,
    /// The fills as `[rows, outputs]`.
    fills: Vec<Option<Fill>>,
}

impl Fills {
    /// Returns the fill of a row's output, if it has one.
    pub fn get(&self, row: usize, output: usize) -> Option<&Fill> {
        self.fills[self.rows.binary_search(&row).ok()? * self.outputs + output].as_ref()
    }
}

/// Fills the gaps among the rows of a question.
pub struct Filler<'a> {
    pub question: &'a Question<'a>,
    /// Each series' rows in order, and the greatest distance between two readings that is still filled.
    pub series: Vec<(Vec<usize>, f64)>,
    /// The formats as `[series, outputs]`. Each comes from its series alone, so that other series do not affect the
    /// fills.
    formats: Vec<Format>,
}

/// The limits and the rounding of one output of one series.
#[derive(Clone, Copy)]
struct Format {
    limits: Limits,
    /// The number of decimals in the readings, if they are rounded.
    decimals: Option<i32>,
}

impl<'a> Filler<'a> {
    /// Works out the longest gap to fill in each series, and the format of each of its outputs.
    pub fn new(
        job: &mut Job,
        question: &'a Question,
        rows: &Rows,
        hints: &Hints,
        max_gap: Option<Length>,
    ) -> Result<Self> {
        let (x, mut series) = (&question.schema.x, Vec::new());
        require!(max_gap.is_none() || x.len() == 1, Usage, "`max_gap` needs one x column");
        for members in rows.in_order() {
            let step = || {
                Step::usual(
                    &Vec::from_iter(members.iter().map(|&row| rows.x(row)[0])),
                    x[0].axis.unwrap_or_default(),
                )
            };
            let longest = match max_gap.and_then(|length| Some((length, step()?))) {
                Some((length @ Length::Number(_), step)) => {
                    (length.steps(step, &x[0], "`max_gap`")? as f64 + 1.5) * step.length()
                }
                Some((length, step)) => length.along(&x[0], "`max_gap`")? + 1.1 * step.length(),
                None => f64::INFINITY,
            };
            series.push((members, longest));
        }
        let (schema, outputs) = (&question.schema, rows.y_dim);
        let format = |members: &[usize], output: usize| {
            let values = members.iter().map(|&row| rows.y(row)[output]).filter(|y| !y.is_nan());
            let are_rounded_to = |&decimals: &i32| {
                values.clone().take(DECIMALS_SAMPLE).all(|value| rounded(value, decimals) == value)
            };
            Format {
                decimals: (0..=MAX_DECIMALS).find(are_rounded_to),
                limits: hints.limits(true, schema, (rows, members), output),
            }
        };
        let formats = Vec::from_iter(
            (0..series.len() * outputs).map(|at| format(&series[at / outputs].0, at % outputs)),
        );
        let differing_limits = |output: usize| {
            let mut of_series = formats.iter().skip(output).step_by(outputs).map(|format| format.limits);
            of_series
                .find(|&limits| limits != Limits::None && limits != question.settings.limits(output))
                .unwrap_or_default()
        };
        hints.note_guesses(
            job,
            schema,
            &Vec::from_iter((0..outputs).map(differing_limits)),
            "in some series, ",
        );
        Ok(Self { question, series, formats })
    }

    /// Returns the fills of all gaps. `rows` are the question's rows, with only the readings that are trusted.
    pub fn fill(&self, job: &mut Job, estimator: &mut Estimator, rows: &Rows) -> Result<Fills> {
        let has_gap = |row: &usize| self.question.rows().y(*row).iter().any(|y| y.is_nan());
        let (observed, mut gap_rows) =
            (&self.question.observed, Vec::from_iter((0..rows.len()).filter(has_gap)));
        if let Some(geography) = &self.question.geography {
            gap_rows = geography.select(rows, gap_rows.iter().copied());
        }
        let predicted =
            observed.predict_some(job, estimator, &rows.select(&gap_rows), 0..gap_rows.len(), true)?;
        let (outputs, mut fills) = (rows.y_dim, vec![None; gap_rows.len() * rows.y_dim]);
        for (at, &Format { limits, decimals }) in self.formats.iter().enumerate() {
            let ((members, longest), output) = (&self.series[at / outputs], at % outputs);
            let (x, y) =
                (|index: usize| rows.x(members[index])[0], |index: usize| rows.y(members[index])[output]);
            if members.iter().all(|&row| !self.question.rows().y(row)[output].is_nan()) {
                continue;
            }
            let Some(fitted) = observed.fitted_by(estimator, rows.series[members[0]] as usize)? else {
                break;
            };
            let counter = fitted.counter(output);
            // An output such as sunlight often lies on its lower bound, at times that a cycle or a helper predicts.
            // Fills near that bound are put on it.
            let readings = (0..members.len()).map(y).filter(|y| !y.is_nan());
            let floor = limits.hold(f64::MIN);
            let near_floor =
                floor + SNAP_TO_FLOOR * readings.clone().fold(0.0, |most, y| (y - floor).max(most));
            let mut rests_on_floor = matches!(limits, Limits::Between(_))
                && 4 * readings.clone().filter(|&y| y == floor).count() > readings.count();
            if rests_on_floor {
                let findings = fitted.findings(output);
                rests_on_floor = !(findings.periods.is_empty() && findings.helpers.is_empty());
            }
            let mut end = 0;
            for run in members.chunk_by(|&a, &b| rows.y(a)[output].is_nan() == rows.y(b)[output].is_nan()) {
                let start = end;
                end += run.len();
                let (before, after) = (start.checked_sub(1), Some(end).filter(|&end| end < members.len()));
                // A gap at an end is measured as if a reading followed it.
                let beyond = if before.is_some() && after.is_some() {
                    0.0
                } else {
                    (x(members.len() - 1) - x(0)) / members.len() as f64
                };
                if !y(start).is_nan()
                    || x(after.unwrap_or(end - 1)) - x(before.unwrap_or(start)) + beyond > *longest
                {
                    continue;
                }
                let (mut targets, mut at, mut moments) = (Vec::new(), Vec::new(), Vec::new());
                for target in run.iter().filter_map(|row| gap_rows.binary_search(row).ok()) {
                    if let Some(all) = predicted.probabilities(target, output) {
                        let probabilities =
                            all.iter().map(|&probability| significant(probability, 3)).collect();
                        fills[target * outputs + output] =
                            Some(Fill { mean: likeliest(all) as f64, sd: 0.0, probabilities });
                    } else if let Some(distribution) =
                        predicted.number(target, output).filter(|distribution| !distribution.mean().is_nan())
                    {
                        let distribution = distribution.within(limits);
                        targets.push(target);
                        at.push(rows.x(gap_rows[target])[0]);
                        moments.push([distribution.mean(), distribution.sd()]);
                    }
                }
                let round = |[mean, sd]: [f64; 2]| {
                    let is_on_floor =
                        rests_on_floor && counter.is_none() && mean < near_floor.min(floor + sd);
                    let (mean, sd) = written(if is_on_floor { floor } else { mean }, sd, decimals);
                    [limits.hold(mean), sd]
                };
                let moments = match &counter {
                    Some(counter) => counter.fill(&at, &moments, round),
                    None => moments.into_iter().map(round).collect(),
                };
                for (target, [mean, sd]) in targets.into_iter().zip(moments) {
                    fills[target * outputs + output] = Some(Fill { mean, sd, probabilities: Box::default() });
                }
            }
        }
        Ok(Fills { rows: gap_rows, outputs, fills })
    }
}

/// Returns a mean and an sd as they are written. The sd is at least the error of the readings' rounding, and has three
/// digits. The mean has the readings' decimals, or more if it needs them to reach the sd's second digit.
fn written(mean: f64, sd: f64, decimals: Option<i32>) -> (f64, f64) {
    // An f64 rounds too, which shows in whole numbers of over 15 digits.
    let sd = sd.max(mean.abs() * f64::EPSILON);
    let sd = significant(sd.max(decimals.map_or(0.0, |decimals| 10f64.powi(-decimals) / 12f64.sqrt())), 3);
    let sd_decimals = Some(sd).filter(|&sd| sd > 0.0).map(|sd| 1 - sd.log10().floor() as i32);
    (sd_decimals.max(decimals).map_or(mean, |decimals| rounded(mean, decimals)), sd)
}

/// Rounds a value to a number of decimals, which may be negative. A value that cannot be scaled exactly is returned as
/// it is.
fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals.abs());
    let result = if decimals < 0 { (value / scale).round() * scale } else { (value * scale).round() / scale };
    if decimals.abs() <= MAX_EXACT_POWER && result.is_finite() { result + 0.0 } else { value }
}
