//! Forecasts from earlier origins, scored on what came next.

use super::observed::Observed;
use super::{horizon, splits};
use crate::baselines::{Known, interpolate};
use crate::score::scorecard::{Case, Guesses, Method, Rivals};
use crate::table::{Rows, Schema};
use crate::{Job, Length, Result};

const ORIGINS: usize = 40;
/// By default there are fewer origins where they would copy more rows than this, or make more cases.
const ROWS: usize = 4_000_000;
const CASES: usize = 2048;

pub struct Backtest {
    pub cases: Vec<Case>,
    /// The most in any series.
    pub origins: usize,
    /// The series of each case.
    pub series: Vec<usize>,
}

/// The last forecast ends with its series, and the other origins are spread over the later half.
pub fn backtest(
    job: &mut Job,
    horizon: Length,
    draws: Option<usize>,
    schema: &Schema,
    observed: &Observed,
    rows: &Rows,
) -> Result<Backtest> {
    let records = horizon::records(job, horizon, schema, rows)?;
    let wanted = draws.unwrap_or((ROWS / rows.len()).min(CASES / records.len()).clamp(3, ORIGINS));
    let mut found = Backtest { cases: Vec::new(), origins: 0, series: Vec::new() };
    for record in records {
        let (members, steps) = (&record.members, record.places());
        let x = |row: &usize| rows.x(*row)[0];
        let (first, last) = (x(&members[0]), x(&members[members.len() - 1]));
        let length = record.length(first, last);
        let room = (length / 2).saturating_sub(steps);
        // An odd stride keeps out of step with most cycles.
        let stride = (room / (wanted - 1).max(1)).saturating_sub(1) | 1;
        let origins = if steps < length { wanted.min(room / stride + 1) } else { 0 };
        found.origins = found.origins.max(origins);
        let starts = Vec::from_iter(record.walk(last, -1).skip(steps - 1).step_by(stride).take(origins));
        for (_, start) in starts.into_iter().rev() {
            let [start, end] = [start, record.ahead(start).last().unwrap_or(start)]
                .map(|place| members.partition_point(|row| x(row) < place + record.step.length() / 2.0));
            let [past, future] = [&members[..start], &members[start..end]].map(|some| {
                let mut own = rows.select(some);
                own.series.fill(0);
                own
            });
            for case in splits::given(job, &observed.with(&past), &future.dataset([0])) {
                found.cases.push(Case { group: found.cases.len(), ..case });
                found.series.push(rows.series[members[0]] as usize);
            }
        }
    }
    Ok(found)
}

/// The last value, and where there is a period, the last cycle.
pub struct Repeating {
    /// For each case, each output's.
    pub periods: Vec<Vec<Option<f64>>>,
    /// For each output, whether it is a class, which has no such baseline.
    pub classes: Vec<bool>,
}

impl Rivals for Repeating {
    fn guess(&self, index: usize, case: &Case, output: usize, context: &Known) -> Vec<(Method, Guesses)> {
        if self.classes[output] {
            return Vec::new();
        }
        let along = Known {
            columns: 1,
            x: context.x.iter().copied().step_by(context.columns).collect(),
            y: context.y.clone(),
        };
        let at: Vec<f64> = case.episode.targets().x.iter().copied().step_by(context.columns).collect();
        let mut guesses = vec![(Method::LastValue, Guesses::Values(interpolate(&along, &at)))];
        if let (Some(period), Some(last)) = (self.periods[index][output], along.x.last()) {
            let back = |x: &f64| x - period * ((x - last) / period - 0.01).ceil().max(1.0);
            guesses.push((
                Method::LastCycle,
                Guesses::Values(interpolate(&along, &Vec::from_iter(at.iter().map(back)))),
            ));
        }
        guesses
    }
}
