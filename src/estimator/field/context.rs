//! The readings of a field, prepared to give evidence at any target.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::super::evidence::Evidence;
use super::super::ridge::Ridge;
use super::super::series::{Readings, Target};
use super::super::stack::{Gathered, StackInput};
use super::super::views::{Metric, Question};
use super::Structure;
use super::means::{Level, Local};
use super::stations::KeyIndex;
use crate::Points;
use crate::model::neighbours::MOST_X_COLUMNS;
use crate::neighbours::Index;
use crate::statistics::dot;

/// The most readings that the helpers' slopes are fitted to.
const MOST_FITTED: usize = 3000;
/// The most helpers that a view takes as x columns. With more, it takes their fitted sum and the strongest few.
const MOST_VIEWED: usize = 6;
/// The number of helpers that a view takes beside that sum.
const STRONGEST: usize = 3;

/// A field's readings, with their local means, their regression on the helpers, and the network's index for each view.
pub struct Context {
    readings: Readings,
    /// The index for the view that sees the places alone.
    pub plain: Arc<Index>,
    /// The local means at each scale.
    levels: Vec<Level>,
    /// The sites, and each one's mean departure from the means of its time slices.
    sites: (KeyIndex, Vec<f64>),
    /// The times, and the indices of the readings at each.
    slices: (KeyIndex, Vec<Vec<usize>>),
    /// The slope of the output on each helper, and then on its site's departure.
    pub slopes: Vec<f64>,
    /// The slope of a site's departure on each helper, which predicts it for a site that has no reading.
    site_slopes: Vec<f64>,
    /// Each reading's residual from the slopes, and the index for their view. With time slices, each slice is indexed
    /// when it is needed instead.
    residuals: (Vec<f64>, Option<Arc<Index>>),
    /// The index for the view that takes helpers as further x columns, and which helpers those are.
    pub helper_view: Option<(Arc<Index>, Vec<usize>)>,
}

impl Context {
    /// Prepares the readings. `order` lists them so that neighbours are together. The metrics are fitted, unless there
    /// is an `original` context to take them from.
    pub fn new(
        structure: &Structure,
        readings: Readings,
        plain: Arc<Index>,
        order: &[usize],
        original: Option<&Self>,
    ) -> Self {
        let (known, count) = (&readings.known, readings.len());
        let (mut slices, mut sites) = ((KeyIndex::default(), Vec::new()), (KeyIndex::default(), Vec::new()));
        let mut departures = Vec::new();
        if let Some(stations) = structure.slices() {
            for point in 0..count {
                let slice = slices.0.add(stations.slice(known.place(point)));
                slices.1.resize(slices.0.len(), Vec::new());
                slices.1[slice].push(point);
            }
            if stations.has_sites {
                (sites, departures) =
                    site_departures(&readings, &slices.1, |point| stations.site(known.place(point)));
            }
        }
        let width = 1 + structure.helpers.len() + usize::from(!departures.is_empty());
        let row = |point: usize| {
            let helpers = structure.helpers_at(&readings, readings.target(point));
            [known.y[point]].into_iter().chain(helpers).chain(departures.get(point).copied())
        };
        let (mut values, places) = (Vec::from_iter((0..count).flat_map(row)), structure.places(&known.x));
        let columns = places.len() / count;
        let level = |&size: &usize| {
            let slices = order.chunk_by(|&a, &b| {
                structure
                    .slices()
                    .is_none_or(|stations| stations.slice(known.place(a)) == stations.slice(known.place(b)))
            });
            Level::new(slices.flat_map(|slice| slice.chunks(size)), (&places, columns), (&values, width))
        };
        let levels = Vec::from_iter(structure.sizes.iter().map(level));

        let (mut slopes, mut site_slopes, mut residuals, mut helper_view) =
            (Vec::new(), Vec::new(), (known.y.clone(), None), None);
        if width > 1 {
            let around = |point: usize, cells: &[f64]| {
                levels[0].at(&places[point * columns..][..columns], Some(cells))
            };
            let differences = |point: usize| {
                let cells = &values[point * width..][..width];
                Vec::from_iter(cells.iter().zip(around(point, cells).means).map(|(value, mean)| value - mean))
            };
            let rows = Vec::from_iter((0..count).step_by(count.div_ceil(MOST_FITTED)).map(differences));
            slopes = fitted_slopes(&rows, 0, 1..width);
            if !departures.is_empty() && !structure.helpers.is_empty() {
                site_slopes = fitted_slopes(&rows, width - 1, 1..width - 1);
            }
            for (point, cells) in values
                .chunks_mut(width)
                .enumerate()
                .filter(|(_, cells)| cells.iter().any(|value| value.is_nan()))
            {
                let local = around(point, cells);
                complete(&mut cells[1..], &local);
            }
            residuals.0 = values.chunks(width).map(|cells| cells[0] - dot(&slopes, &cells[1..])).collect();
        }
        if width > 1 && structure.slices().is_none() {
            let points = Points { x: &structure.survey.places(&known.x), y: &residuals.0 };
            residuals.1 = Some(structure.general.index(columns, points, Metric::AsGiven));
        }
        if !structure.helpers.is_empty() && known.columns + 1 + STRONGEST <= MOST_X_COLUMNS {
            let original = original.and_then(|original| original.helper_view.as_ref());
            let viewed = original.map_or_else(
                || viewed(&slopes[..structure.helpers.len()], known.columns),
                |original| original.1.clone(),
            );
            let row =
                |(x, cells): (_, &[f64])| with_helpers(x, &viewed, &slopes[..structure.helpers.len()], cells);
            let x = Vec::from_iter(
                known
                    .x
                    .chunks(known.columns)
                    .zip(values.chunks(width).map(|cells| &cells[1..]))
                    .flat_map(row),
            );
            let metric = original
                .map_or(Metric::Fitted(structure.survey.sphere), |original| Metric::Like(&original.0.survey));
            helper_view = Some((
                structure.general.index(x.len() / count, Points { x: &x, y: &known.y }, metric),
                viewed,
            ));
        }
        Self { readings, plain, levels, sites, slices, slopes, site_slopes, residuals, helper_view }
    }

    /// Returns the questions for the network and the stack's input for each target. View 0 sees the places alone, view
    /// 1 the residuals from the slopes, and view 2 the helpers as further x columns.
    pub fn gather(&self, structure: &Structure, targets: &[Target]) -> Gathered {
        let at = Vec::from_iter(targets.iter().flat_map(|target| target.x).copied());
        let places = structure.places(&at);
        let each = targets.par_iter().zip(places.par_chunks(places.len() / targets.len())).with_min_len(256);
        let (inputs, helpers): (Vec<_>, Vec<_>) =
            each.map(|(&target, place)| self.stack_input(structure, target, place)).unzip();
        let with_shift = |target: usize| (target, [dot(&self.slopes, &helpers[target]), 1.0]);

        let mut questions = vec![Question::plain(0, &self.plain, at.clone(), targets.len())];
        if let Some(index) = &self.residuals.1 {
            let (at, targets) = (structure.survey.places(&at), (0..targets.len()).map(with_shift).collect());
            questions.push(Question { view: 1, index: Arc::clone(index), at, targets });
        }
        if let Some(stations) = structure.slices() {
            let mut asked = BTreeMap::<usize, Vec<usize>>::new();
            for (target, point) in targets.iter().enumerate() {
                self.slices
                    .0
                    .get(stations.slice(point.x))
                    .into_iter()
                    .for_each(|slice| asked.entry(slice).or_default().push(target));
            }
            let flat = |places: Vec<f64>, count: usize| {
                let columns = places.len() / count.max(1);
                Vec::from_iter(places.chunks(columns.max(1)).flat_map(|place| &place[..columns - 1]).copied())
            };
            let question = |(slice, asked): (usize, Vec<usize>)| {
                let points = &self.slices.1[slice];
                let x = flat(structure.places(&self.readings.known.select(points).x), points.len());
                let y = Vec::from_iter(points.iter().map(|&point| self.residuals.0[point]));
                let at = Vec::from_iter(asked.iter().flat_map(|&target| targets[target].x).copied());
                let index =
                    structure.general.index(x.len() / y.len(), Points { x: &x, y: &y }, Metric::AsGiven);
                Question {
                    view: 1,
                    index,
                    at: flat(structure.places(&at), asked.len()),
                    targets: asked.into_iter().map(with_shift).collect(),
                }
            };
            // The view must exist even if no target has readings at its time.
            questions.push(Question::plain(1, &self.plain, Vec::new(), 0));
            questions.par_extend(
                asked.into_par_iter().filter(|(slice, _)| self.slices.1[*slice].len() > 2).map(question),
            );
        }
        if let Some((index, viewed)) = &self.helper_view {
            let row = |(target, values): (&Target, &Vec<f64>)| {
                with_helpers(target.x, viewed, &self.slopes[..structure.helpers.len()], values)
            };
            questions.push(Question::plain(
                2,
                index,
                targets.iter().zip(&helpers).flat_map(row).collect(),
                targets.len(),
            ));
        }
        Gathered { questions, inputs }
    }

    /// Returns the stack's input for a target, and the values that the slopes apply to there. A missing helper is
    /// replaced by its local mean.
    fn stack_input(&self, structure: &Structure, target: Target, place: &[f64]) -> (StackInput, Vec<f64>) {
        let locals = Vec::from_iter(self.levels.iter().map(|level| level.at(place, None)));
        let mut helpers = Vec::from_iter(structure.helpers_at(&self.readings, target));
        let missing = helpers.iter().filter(|value| value.is_nan()).count() as f64;
        let site = structure
            .slices()
            .filter(|stations| stations.has_sites)
            .map(|stations| self.sites.0.get(stations.site(target.x)));
        complete(&mut helpers, &locals[0]);
        let residuals = |helpers: &[f64], local: &Local| {
            Vec::from_iter(helpers.iter().zip(&local.means[1..]).map(|(value, mean)| value - mean))
        };
        let unseen =
            || locals[0].means[helpers.len() + 1] + dot(&self.site_slopes, &residuals(&helpers, &locals[0]));
        let departure = site.map(|site| site.map_or_else(unseen, |site| self.sites.1[site]));
        helpers.extend(departure);

        let residuals = |local: &Local| residuals(&helpers, local);
        let mut terms =
            Vec::from_iter(locals.iter().take(2).flat_map(residuals).map(|residual| 0.3 * residual));
        let mut means = Vec::from_iter(locals.iter().map(|local| local.means[0]).chain([0.0]));
        means.extend(
            (!helpers.is_empty()).then(|| locals[0].means[0] + dot(&self.slopes, &residuals(&locals[0]))),
        );
        // In a table, the columns themselves are evidence, as a helper is.
        let columns = Vec::from_iter(
            target.x.iter().zip(&structure.units).map(|(x, unit)| (x - unit.mean) / unit.spread_or(1.0)),
        );
        terms.extend(columns.iter().filter(|_| structure.is_table()).map(|x| 0.1 * x.clamp(-5.0, 5.0)));
        let logs =
            locals.iter().take(2).flat_map(|local| local.distances).map(|distance| (distance + 1e-4).ln());
        let [nearest, furthest] = locals[0].distances;
        let evidence = Evidence {
            distance: (nearest + 0.1 * furthest + 1e-4).min(50.0).ln(),
            features: logs.chain(helpers.iter().copied()).chain(columns).collect(),
            variance_features: vec![missing.min(1.0)],
            missingness: missing,
            terms,
            ..Evidence::default()
        };
        (
            StackInput {
                evidence,
                means,
                kind: site.map(|site| f64::from(site.is_some())),
                // Every example had other readings at its time, so a time with none is left to the network.
                network_share: f64::from(
                    structure
                        .slices()
                        .is_some_and(|stations| self.slices.0.get(stations.slice(target.x)).is_none()),
                ),
                ..StackInput::default()
            },
            helpers,
        )
    }
}

/// Replaces each missing helper by its local mean.
fn complete(helpers: &mut [f64], local: &Local) {
    helpers
        .iter_mut()
        .zip(&local.means[1..])
        .filter(|value| value.0.is_nan())
        .for_each(|(value, mean)| *value = *mean);
}

/// Returns each site's mean departure from the means of its time slices. Also returns that mean for each reading with
/// the reading itself left out, which is NaN if its site has no other.
fn site_departures(
    readings: &Readings,
    slices: &[Vec<usize>],
    site: impl Fn(usize) -> [f64; 2],
) -> ((KeyIndex, Vec<f64>), Vec<f64>) {
    let (y, mut numbers, mut departures) =
        (&readings.known.y, KeyIndex::default(), vec![(0, 0.0); readings.len()]);
    for points in slices {
        let mean = points.iter().map(|&point| y[point]).sum::<f64>() / points.len() as f64;
        points.iter().for_each(|&point| departures[point] = (numbers.add(site(point)), y[point] - mean));
    }
    let mut sums = vec![[0.0; 2]; numbers.len()];
    departures
        .iter()
        .for_each(|&(site, departure)| sums[site] = [sums[site][0] + departure, sums[site][1] + 1.0]);
    let others = departures
        .iter()
        .map(|&(site, departure)| (sums[site][0] - departure) / (sums[site][1] - 1.0).max(0.0));
    let others = others.map(|value| if value.is_finite() { value } else { f64::NAN }).collect();
    ((numbers, sums.into_iter().map(|[sum, count]| sum / count).collect()), others)
}

/// Returns the slopes of a ridge regression of one column of the `rows` on some others. Each row holds the differences
/// between a reading and its neighbours.
fn fitted_slopes(rows: &[Vec<f64>], of: usize, on: std::ops::Range<usize>) -> Vec<f64> {
    let known = |value: &f64| if value.is_nan() { 0.0 } else { *value };
    let truths = Vec::from_iter(rows.iter().map(|row| known(&row[of]).clamp(-5.0, 5.0)));
    let terms = Vec::from_iter(rows.iter().map(|row| row[on.clone()].iter().map(known).collect()));
    Ridge::plain(&terms, &truths, |row| row).weights
}

/// Returns the helpers that a view takes as x columns, beside `columns` others.
fn viewed(slopes: &[f64], columns: usize) -> Vec<usize> {
    let mut all = Vec::from_iter(0..slopes.len());
    if all.len() > MOST_VIEWED.min(MOST_X_COLUMNS - columns) {
        all.sort_by(|&a, &b| slopes[b].abs().total_cmp(&slopes[a].abs()));
        all.truncate(STRONGEST);
    }
    all
}

/// Returns a row of x followed by the `viewed` helpers. If some are not viewed, the fitted sum of all helpers is
/// appended to stand in for them.
fn with_helpers(x: &[f64], viewed: &[usize], slopes: &[f64], helpers: &[f64]) -> Vec<f64> {
    let sum = (viewed.len() < slopes.len()).then(|| dot(slopes, &helpers[..slopes.len()]));
    x.iter().copied().chain(viewed.iter().map(|&helper| helpers[helper])).chain(sum).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::Random;

    #[test]
    fn slopes_are_found_though_some_helpers_are_missing() {
        let mut random = Random::new(0, 0);
        let row = |_| {
            let [a, b] = [random.normal(), random.normal()];
            vec![0.8 * a + 0.1 * random.normal(), a, if b > 1.0 { f64::NAN } else { b }]
        };
        assert_abs_diff_eq!(
            fitted_slopes(&Vec::from_iter((0..500).map(row)), 0, 1..3)[..],
            [0.8, 0.0][..],
            epsilon = 0.03
        );
    }

    #[test]
    fn of_many_helpers_a_view_takes_the_strongest_and_the_sum() {
        let slopes = [0.0, -3.0, 0.0, 1.0, 0.0, 2.0, 0.5];
        let some = viewed(&slopes, 2);
        assert_eq!(
            with_helpers(&[9.0], &some, &slopes, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
            [9.0, 1.0, 5.0, 3.0, 13.0]
        );
        assert_eq!(viewed(&slopes[..2], 2), [0, 1]);
    }
}
