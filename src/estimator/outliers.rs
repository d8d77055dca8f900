//! Finds outliers and frozen values along one x column. A value is an outlier if it stands far out and nothing agrees
//! with it.

use crate::model::extent;
use crate::statistics::quantile;

/// The fewest values that outliers are sought in. Fewer do not show what is usual.
const LEAST_VALUES: usize = 12;
/// If another column shares this many of a column's spikes, they are real, as a pump's are.
const LEAST_SHARED_SPIKES: usize = 3;
/// The shortest run of one value that may be a fault.
const LEAST_FROZEN: usize = 6;
/// A run is frozen if the expected number of runs so long, at the column's usual rate of repeats, is below this.
const FROZEN_CHANCE: f64 = 1e-6;
/// A value agrees with a spike if it departs from the median the same way, by more than this share of the spike.
const AGREEING_SHARE: f64 = 0.2;

/// Returns the rows whose `values` are outliers, each with the median around it. `x` is in order, and a missing value
/// is NaN.
///
/// A spike is real if a neighbour agrees with it, or the value one of the `periods` away does. All spikes are real if
/// several lie in the rows that are `shared` with other columns.
pub fn find(x: &[f64], values: &[f64], periods: &[f64], shared: &[usize]) -> Vec<(usize, f64)> {
    let rows = Vec::from_iter((0..values.len()).filter(|&row| !values[row].is_nan()));
    let y = Vec::from_iter(rows.iter().map(|&row| values[row]));
    let is_alone = |&(point, usual): &(usize, f64)| {
        // The peak of a flood has flanks, and a fault has none.
        let agrees =
            |other: usize| other != point && (y[other] - usual) / (y[point] - usual) > AGREEING_SHARE;
        let around = |point: usize| point.saturating_sub(1)..y.len().min(point + 2);
        let recurs = |shift: f64| around(rows.partition_point(|&row| x[row] < x[rows[point]] + shift));
        let others = periods.iter().flat_map(|&period| [-period, period]).flat_map(recurs);
        !around(point).chain(others).any(agrees)
    };
    let outliers =
        Vec::from_iter(suspects(&y).into_iter().filter(is_alone).map(|(point, usual)| (rows[point], usual)));
    let shared_count = outliers.iter().filter(|(row, _)| shared.binary_search(row).is_ok()).count();
    if shared_count >= LEAST_SHARED_SPIKES.max(outliers.len() / 3) { Vec::new() } else { outliers }
}

/// Returns the rows in which two of the `columns` have an outlier at once, in order. A column that is given twice
/// counts once.
pub fn shared_spikes(x: &[f64], columns: impl Iterator<Item = Vec<f64>>) -> Vec<usize> {
    let of = |values: Vec<f64>| {
        Vec::from_iter(find(x, &values, &[], &[]).into_iter().map(|(row, _)| (row, values[row].to_bits())))
    };
    let mut all = Vec::from_iter(columns.flat_map(of));
    all.sort_unstable();
    all.dedup();
    all.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1).map(|same| same[0].0).collect()
}

/// Returns the rows in which a sensor has frozen: it holds a value that is neither its least nor its greatest, for far
/// longer than it would by chance. Returns none if the `outputs` stand still in those rows too.
pub fn frozen(values: &[f64], outputs: &[Vec<f64>]) -> Vec<usize> {
    let [least, most] = extent(values.iter().copied().filter(|value| !value.is_nan())).unwrap_or_default();
    let runs = || values.chunk_by(|a, b| a == b);
    let short = runs().filter(|run| run.len() < LEAST_FROZEN && !run[0].is_nan());
    let (repeats, count) =
        short.fold((1, 1), |(repeats, count), run| (repeats + run.len() - 1, count + run.len()));
    let held: usize = runs().map(<[f64]>::len).filter(|&length| length >= LEAST_FROZEN).sum();
    let (mut rows, mut end) = (Vec::new(), 0);
    // A column that is held much of the time is a setting, such as a price, and never counts as frozen.
    for run in runs().filter(|_| 4 * held < count) {
        end += run.len();
        let chance = count as f64 * (repeats as f64 / count as f64).powi(run.len() as i32 - 1);
        if run.len() >= LEAST_FROZEN && least < run[0] && run[0] < most && chance < FROZEN_CHANCE {
            rows.extend(end + 1 - run.len()..end);
        }
    }
    let is_other = |output: &&Vec<f64>| output.iter().zip(values).any(|(a, b)| (a - b).abs() > 0.0);
    let changes = outputs
        .iter()
        .filter(is_other)
        .flat_map(|output| rows.iter().map(|&row| output[row] - output[row - 1]));
    let (still, moving): (Vec<f64>, Vec<f64>) =
        changes.filter(|change| !change.is_nan()).partition(|&change| change == 0.0);
    if still.len() >= LEAST_FROZEN + 10 * moving.len() { Vec::new() } else { rows }
}

/// Returns the points that depart from the median of the five around them far more than is usual, each with that
/// median. The threshold rises if many points do, since spikes are then normal for the column.
pub fn suspects(y: &[f64]) -> Vec<(usize, f64)> {
    if y.len() < LEAST_VALUES {
        return Vec::new();
    }
    let median = |point: usize| {
        let mut five: [f64; 5] =
            std::array::from_fn(|index| y[point.saturating_sub(2).min(y.len() - 5) + index]);
        five.sort_unstable_by(f64::total_cmp);
        five[2]
    };
    let medians = Vec::from_iter((0..y.len()).map(median));
    let departures = Vec::from_iter(y.iter().zip(&medians).map(|(y, median)| (y - median).abs()));
    let largest = |sizes: Vec<f64>, rank: usize| quantile(sizes, 1.0 - (rank as f64 - 0.5) / y.len() as f64);
    let mut threshold = (8.0 * largest(departures.clone(), y.len().div_ceil(5)))
        .max(5.0 * largest(departures.clone(), 3 + y.len() / 100));
    // Along a smooth slope the departures are zero, and the corner of a peak is no fault.
    threshold =
        threshold.max(4.0 * quantile(y.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect(), 0.7));
    // A shower in a dry record is no fault.
    if 3 * y.iter().filter(|&&value| value == 0.0).count() > y.len() {
        let most = largest(y.iter().map(|y| y.abs()).collect(), 2 + y.len() / 1000);
        threshold = if most > 0.0 { threshold.max(10.0 * most) } else { f64::INFINITY };
    }
    (0..y.len()).filter(|&point| departures[point] > threshold).map(|point| (point, medians[point])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    fn outliers_of(changes: &[(usize, f64)], periods: &[f64]) -> Vec<usize> {
        let mut random = Random::new(0, 0);
        let mut y = Vec::from_iter((0..100).map(|_| 5.0 + 0.1 * random.normal()));
        changes.iter().for_each(|&(row, value)| y[row] = value);
        let x = Vec::from_iter((0..100).map(f64::from));
        find(&x, &y, periods, &[]).into_iter().map(|(row, _)| row).collect()
    }

    #[test]
    fn a_lone_spike_is_an_outlier_and_noise_is_not() {
        assert_eq!(outliers_of(&[], &[]), [0; 0]);
        assert_eq!(outliers_of(&[(40, 850.0), (41, f64::NAN), (99, -70.0)], &[]), [40, 99]);
    }

    #[test]
    fn spikes_that_two_columns_share_are_real() {
        let (x, mut random) = (Vec::from_iter((0..2000).map(f64::from)), Random::new(0, 0));
        let mut column = |height: f64| {
            Vec::from_iter(
                (0..2000).map(|row| 5.0 + 0.1 * random.normal() + height * f64::from(row % 300 == 7)),
            )
        };
        let [flow, power] = [column(50.0), column(8.0)];
        assert_eq!(
            find(&x, &flow, &[], &shared_spikes(&x, [flow.clone(), flow.clone()].into_iter())).len(),
            7
        );
        assert_eq!(find(&x, &flow, &[], &shared_spikes(&x, [flow.clone(), power].into_iter())), []);
    }

    #[test]
    fn a_held_value_is_frozen_but_a_floor_is_not() {
        let mut values = Vec::from_iter((0..300).map(|row| (f64::from(row) / 3.0).sin().abs()));
        values[100..110].fill(0.4);
        values[200..220].fill(0.0);
        let mut output = Vec::from_iter((0..300).map(f64::from));
        assert_eq!(frozen(&values, &[values.clone(), output.clone()]), Vec::from_iter(101..110));
        output[100..110].fill(7.0);
        assert_eq!(frozen(&values, &[output]), [0; 0]);
    }

    #[test]
    fn a_value_that_another_agrees_with_is_real() {
        assert_eq!(outliers_of(&[(40, 310.0), (41, f64::NAN), (42, 385.0)], &[]), [0; 0]);
        assert_eq!(outliers_of(&[(20, 60.0), (72, 70.0)], &[]), [20, 72]);
        assert_eq!(outliers_of(&[(20, 60.0), (72, 70.0)], &[52.0]), [0; 0]);
    }
}
