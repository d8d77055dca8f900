//! The numbers that go into the gaps.

use crate::error::require;
use crate::estimator::Estimator;
use crate::predict::Limits;
use crate::table::{Rows, Step, significant};
use crate::verbs::question::Question;
use crate::verbs::results::likeliest;
use crate::{Hints, Job, Length, Result};

/// The share of a column's range above its floor within which a fill may be put on the floor.
const DUSK: f64 = 0.02;

/// As it is written.
#[derive(Clone)]
pub struct Fill {
    /// Of a class, its likeliest label's number.
    pub mean: f64,
    pub sd: f64,
    pub probabilities: Box<[f64]>,
}

/// For some rows, in order, each output's fill: none at a reading, in too long a gap, or where nothing is known.
pub struct Fills {
    rows: Vec<usize>,
    outputs: usize,
    fills: Vec<Option<Fill>>,
}

impl Fills {
    pub fn get(&self, row: usize, output: usize) -> Option<&Fill> {
        self.fills[self.rows.binary_search(&row).ok()? * self.outputs + output].as_ref()
    }
}

pub struct Filler<'a> {
    pub question: &'a Question<'a>,
    /// Each series' rows in order, and the longest way from one reading to the next that is filled.
    pub series: Vec<(Vec<usize>, f64)>,
    /// `[series, outputs]`. Each is of that series alone, so that it is filled alike in any company.
    forms: Vec<Form>,
}

#[derive(Clone, Copy)]
struct Form {
    limits: Limits,
    /// Of the readings, if those are few.
    decimals: Option<i32>,
}

impl<'a> Filler<'a> {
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
        let form = |members: &[usize], output: usize| {
            let values = members.iter().map(|&row| rows.y(row)[output]).filter(|y| !y.is_nan());
            let has =
                |&decimals: &i32| values.clone().take(200).all(|value| rounded(value, decimals) == value);
            Form { decimals: (0..=8).find(has), limits: hints.limits(true, schema, (rows, members), output) }
        };
        let forms =
            Vec::from_iter((0..series.len() * outputs).map(|at| form(&series[at / outputs].0, at % outputs)));
        let other = |output: usize| {
            let mut own = forms.iter().skip(output).step_by(outputs).map(|form| form.limits);
            own.find(|&own| own != Limits::None && own != question.settings.limits(output))
                .unwrap_or_default()
        };
        hints.note_guesses(job, schema, &Vec::from_iter((0..outputs).map(other)), "in some series, ");
        Ok(Self { question, series, forms })
    }

    /// `rows` are the question's, with the readings that are trusted.
    pub fn fill(&self, job: &mut Job, estimator: &mut Estimator, rows: &Rows) -> Result<Fills> {
        let is_open = |row: &usize| self.question.rows().y(*row).iter().any(|y| y.is_nan());
        let (observed, mut open) = (&self.question.observed, Vec::from_iter((0..rows.len()).filter(is_open)));
        if let Some(geography) = &self.question.geography {
            open = geography.select(rows, open.iter().copied());
        }
        let predicted = observed.predict_some(job, estimator, &rows.select(&open), 0..open.len(), true)?;
        let (outputs, mut fills) = (rows.y_dim, vec![None; open.len() * rows.y_dim]);
        for (at, &Form { limits, decimals }) in self.forms.iter().enumerate() {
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
            // The sun: much of it lies on its lower bound, at times that a cycle or a helper tells.
            let readings = (0..members.len()).map(y).filter(|y| !y.is_nan());
            let floor = limits.hold(f64::MIN);
            let dusk = floor + DUSK * readings.clone().fold(0.0, |most, y| (y - floor).max(most));
            let mut has_nights = matches!(limits, Limits::Between(_))
                && 4 * readings.clone().filter(|&y| y == floor).count() > readings.count();
            if has_nights {
                let found = fitted.findings(output);
                has_nights = !(found.periods.is_empty() && found.helpers.is_empty());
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
                let (mut targets, mut at, mut found) = (Vec::new(), Vec::new(), Vec::new());
                for target in run.iter().filter_map(|row| open.binary_search(row).ok()) {
                    if let Some(all) = predicted.probabilities(target, output) {
                        let probabilities = all.iter().map(|&own| significant(own, 3)).collect();
                        fills[target * outputs + output] =
                            Some(Fill { mean: likeliest(all) as f64, sd: 0.0, probabilities });
                    } else if let Some(own) =
                        predicted.number(target, output).filter(|own| !own.mean().is_nan())
                    {
                        let own = own.within(limits);
                        targets.push(target);
                        at.push(rows.x(open[target])[0]);
                        found.push([own.mean(), own.sd()]);
                    }
                }
                let round = |[mean, sd]: [f64; 2]| {
                    let is_night = has_nights && counter.is_none() && mean < dusk.min(floor + sd);
                    let (mean, sd) = written(if is_night { floor } else { mean }, sd, decimals);
                    [limits.hold(mean), sd]
                };
                let found = match &counter {
                    Some(counter) => counter.fill(&at, &found, round),
                    None => found.into_iter().map(round).collect(),
                };
                for (target, [mean, sd]) in targets.into_iter().zip(found) {
                    fills[target * outputs + output] = Some(Fill { mean, sd, probabilities: Box::default() });
                }
            }
        }
        Ok(Fills { rows: open, outputs, fills })
    }
}

/// No surer than the readings' own rounding, and to their decimals or two digits of the sd.
fn written(mean: f64, sd: f64, decimals: Option<i32>) -> (f64, f64) {
    // An f64 rounds too, which shows in whole numbers of over 15 digits.
    let sd = sd.max(mean.abs() * f64::EPSILON);
    let sd = significant(sd.max(decimals.map_or(0.0, |decimals| 10f64.powi(-decimals) / 12f64.sqrt())), 3);
    let own = Some(sd).filter(|&sd| sd > 0.0).map(|sd| 1 - sd.log10().floor() as i32);
    (own.max(decimals).map_or(mean, |decimals| rounded(mean, decimals)), sd)
}

fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals.abs());
    let own = if decimals < 0 { (value / scale).round() * scale } else { (value * scale).round() / scale };
    if decimals.abs() <= 22 && own.is_finite() { own + 0.0 } else { value }
}
