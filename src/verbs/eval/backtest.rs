//! Backtesting: forecasts from earlier origins, which are scored on the readings that came next.

use super::splits;
use crate::baselines::{Known, interpolate};
use crate::estimator::Settings;
use crate::predict::Limits;
use crate::score::case::Case;
use crate::score::method::{BaselinePredictions, Baselines, Method};
use crate::score::provenance::{Forecast, Provenance};
use crate::table::{Rows, Schema};
use crate::verbs::observed::Observed;
use crate::verbs::targets::horizon;
use crate::{Job, Length, Points, Result};

/// The default number of origins in each series.
const ORIGINS: usize = 40;
/// By default there are fewer origins where they would copy more rows than this.
const ROWS: usize = 4_000_000;
/// By default there are also fewer origins where they would make more cases than this.
const CASES: usize = 2048;

/// The forecasts to be scored.
pub struct Backtest {
    pub cases: Vec<Case>,
    /// The greatest number of origins in any series.
    pub origins: usize,
    /// The series of each case.
    pub series: Vec<usize>,
}

/// Returns the cases for forecasts from several origins in each series. The last forecast ends with its series, and the
/// other origins are spread over the later half.
pub fn backtest(
    job: &mut Job,
    horizon: Length,
    draws: Option<usize>,
    settings: &Settings,
    schema: &Schema,
    observed: &Observed,
    rows: &Rows,
) -> Result<Backtest> {
    let records = horizon::records(job, horizon, schema, rows)?;
    let wanted = draws.unwrap_or((ROWS / rows.len()).min(CASES / records.len()).clamp(3, ORIGINS));
    let mut backtest = Backtest { cases: Vec::new(), origins: 0, series: Vec::new() };
    for record in records {
        let (members, steps) = (&record.members, record.places());
        let x = |row: &usize| rows.x(*row)[0];
        let (first, last) = (x(&members[0]), x(&members[members.len() - 1]));
        let length = record.length(first, last);
        let room = (length / 2).saturating_sub(steps);
        // An odd stride keeps out of step with most cycles.
        let stride = (room / (wanted - 1).max(1)).saturating_sub(1) | 1;
        let origins = if steps < length { wanted.min(room / stride + 1) } else { 0 };
        backtest.origins = backtest.origins.max(origins);
        let starts = Vec::from_iter(record.walk(last, -1).skip(steps - 1).step_by(stride).take(origins));
        let (series, half) = (rows.series[members[0]] as usize, record.step.length() / 2.0);
        for (_, origin) in starts.into_iter().rev() {
            let places = Vec::from_iter(record.ahead(origin));
            let [start, end] = [origin, places.last().copied().unwrap_or(origin)]
                .map(|place| members.partition_point(|row| x(row) < place + half));
            let [past, future] = [&members[..start], &members[start..end]].map(|subset| {
                let mut part = rows.select(subset);
                part.series.fill(0);
                part
            });
            let naive_error = |output| {
                let known = Known::of(Points { x: &Vec::from_iter(past.x_values(0)), y: &past.y }, 1, output);
                let period = settings.periods.iter().flatten().copied().reduce(f64::min);
                naive_error(&known, period, settings.limits(output))
            };
            let naive_errors = Vec::from_iter((0..rows.y_dim).map(naive_error));
            for case in splits::given(job, &observed.with(&past), &future.dataset([0])) {
                let start = case.provenance.as_ref().map_or(0.0, |provenance| provenance.start);
                let lead = |x: &f64| 1 + places.partition_point(|place| place + half <= start + x);
                let leads = case.episode.targets().x.iter().step_by(rows.x_dim).map(lead).collect();
                let forecast = Some(Forecast { origin, leads, naive_errors: naive_errors.clone() });
                let provenance = Provenance { series, start, forecast, ..Provenance::default() };
                backtest.cases.push(Case { group: backtest.cases.len(), ..case }.with_provenance(provenance));
                backtest.series.push(series);
            }
        }
    }
    Ok(backtest)
}

/// Returns the mean absolute change from one reading to the next or, with a `period`, over that period. `known` is in
/// order of x. It is NaN where there is no change, since MASE then means nothing.
fn naive_error(known: &Known, period: Option<f64>, limits: Limits) -> f64 {
    let earlier = match period {
        Some(period) => {
            let back = known.x.iter().map(|x| x - period).filter(|&x| x >= known.x[0]);
            interpolate(known, &Vec::from_iter(back))
        }
        None => known.y[..known.len().saturating_sub(1)].to_vec(),
    };
    let changes = known
        .y
        .iter()
        .rev()
        .zip(earlier.iter().rev())
        .map(|(&y, &before)| (limits.near(y, before) - before).abs());
    Some(changes.sum::<f64>() / earlier.len() as f64).filter(|mean| *mean > 0.0).unwrap_or(f64::NAN)
}

/// The naive forecasts that serve as baselines: the last value and, where there is a period, the last cycle.
pub struct NaiveForecasts {
    /// The period of each output in each case, if it has one.
    pub periods: Vec<Vec<Option<f64>>>,
    /// For each output, whether it is a class, which has no such baseline.
    pub classes: Vec<bool>,
}

impl Baselines for NaiveForecasts {
    fn guess(
        &self,
        index: usize,
        case: &Case,
        output: usize,
        context: &Known,
    ) -> Vec<(Method, BaselinePredictions)> {
        if self.classes[output] {
            return Vec::new();
        }
        let along = Known {
            columns: 1,
            x: context.x.iter().copied().step_by(context.columns).collect(),
            y: context.y.clone(),
        };
        let at: Vec<f64> = case.episode.targets().x.iter().copied().step_by(context.columns).collect();
        let mut guesses = vec![(Method::LastValue, BaselinePredictions::Values(interpolate(&along, &at)))];
        if let (Some(period), Some(last)) = (self.periods[index][output], along.x.last()) {
            let back = |x: &f64| x - period * ((x - last) / period - 0.01).ceil().max(1.0);
            guesses.push((
                Method::LastCycle,
                BaselinePredictions::Values(interpolate(&along, &Vec::from_iter(at.iter().map(back)))),
            ));
        }
        guesses
    }
}
