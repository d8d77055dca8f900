//! The linear map of x under which a context's neighbourhoods are likeliest.
//!
//! It starts from x as given (a map in metres keeps its shape) or from standardised columns (units do not matter),
//! whichever is likelier. From there it is `(I + shear) diag(e^scale) start`, with both shrunk towards zero.

use rayon::prelude::*;

use crate::Random;
use crate::cpu::system::{Neighbourhood, System};
use crate::model::extent;
use crate::statistics::dot;

/// The most points that the fit looks at. Of a larger context it takes some compact patches.
const MOST_POINTS: usize = 4096;
/// The most patches that a large context is reduced to.
const PATCHES: usize = 16;
/// The [`concentration`] from which a neighbourhood is a line, such as part of a track or a borehole. A line says
/// nothing of the direction across it, and its slight bends would be taken for evidence.
const LINE_CONCENTRATION: f64 = 0.9;
/// Where most neighbourhoods are lines, the fit also looks at a sample from all over the context, with one point in
/// this many.
const THINNING: usize = 8;
/// The most points that such a thinned sample aims for.
const MOST_THINNED: usize = 1024;
/// The number of points in a neighbourhood.
const POINTS: usize = 32;
/// The fewest points in a context that say anything of its metric.
const LEAST_POINTS: usize = 12;
/// The most dimensions for which the map is sheared as well as scaled.
const MOST_SHEARED: usize = 3;
/// The number of steps of the fit between one choice of neighbourhoods and the next.
const STEPS: usize = 5;
/// Columns whose spreads are within this factor of each other probably share a unit.
const ALIKE_SPREADS: f64 = 4.0;
/// The prior log odds for starting from x as given if the columns seem to share a unit, and against it if not.
const PRIOR_LOG_ODDS: f64 = 2.0;

/// The fractional part of the golden ratio. Probes that are chosen in steps of it keep in step with no grid.
const GOLDEN: f64 = 0.618_033_988_75;

/// Returns the square matrix that has `scales` on its diagonal.
pub fn diagonal(scales: &[f64]) -> Vec<f64> {
    let size = scales.len();
    (0..size * size).map(|cell| if cell % (size + 1) == 0 { scales[cell / size] } else { 0.0 }).collect()
}

/// Returns the map, as `[dimensions, dimensions]`, for `rows` of `[points, dimensions + 1]`.
///
/// `value` gives a row's value, and `origin` and `spreads` are the mean and the sd along each dimension. The dimensions
/// that are `on_sphere` start in one unit. Without the kernels' `settings` nothing is fitted, and all dimensions get
/// one scale.
pub fn choose(
    rows: &[f64],
    value: &dyn Fn(&[f64]) -> f64,
    origin: &[f64],
    spreads: &[f64],
    on_sphere: impl Fn(usize) -> bool,
    settings: Option<&[f32]>,
) -> Vec<f64> {
    let dimensions = spreads.len();
    let widest = |of: &dyn Fn(usize) -> bool| {
        (0..dimensions).filter(|&i| of(i)).map(|i| spreads[i]).fold(0.0, f64::max)
    };
    let common = Some(widest(&|_| true)).filter(|spread| spread.is_normal()).unwrap_or(1.0);
    let column_spreads = (0..dimensions).map(|i| if on_sphere(i) { widest(&on_sphere) } else { spreads[i] });
    let standardised: Vec<f64> =
        column_spreads.map(|spread| if spread.is_normal() { spread } else { common }.recip()).collect();
    let given = vec![common.recip(); dimensions];
    let Some(settings) = settings else { return diagonal(&given) };
    // Unlike spreads far more often mean unlike units than a long, thin map. The spans are compared as well, since a
    // dense track narrows the spread across it but not the span.
    let points = rows.chunks_exact(dimensions + 1);
    let ends =
        Vec::from_iter((0..dimensions).map(|i| extent(points.clone().map(|row| row[i])).unwrap_or_default()));
    let longest = ends.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    let alike = standardised.iter().all(|scale| scale * common < ALIKE_SPREADS)
        || ends.iter().all(|[low, high]| 2.0 * (high - low) > longest);
    // On a map of two values, such as whether each place has a label, a fit would stretch the rarer value into streaks.
    let levels = extent(points.clone().map(value)).unwrap_or_default();
    let is_binary = dimensions == 2 && points.clone().all(|row| levels.contains(&value(row)));
    if dimensions == 1 || is_binary || rows.len() / (dimensions + 1) < LEAST_POINTS {
        return diagonal(if alike { &given } else { &standardised });
    }

    let (mut samples, count) =
        (vec![Sample::new(rows, value, origin, &standardised, settings)], rows.len() / (dimensions + 1));
    let starts = [&given, &standardised]
        .map(|scales| scales.iter().zip(&standardised).map(|(a, b)| a / b).collect::<Vec<_>>());
    let maps = starts.each_ref().map(|start| diagonal(start));
    let has_lines = || 2 * samples[0].neighbourhoods(&maps[usize::from(!alike)]).len() < samples[0].probes;
    let thinned = (count / THINNING).min(MOST_THINNED);
    if dimensions <= MOST_SHEARED && thinned >= POINTS && has_lines() {
        let some =
            Some(thin(rows, &ends, thinned)).filter(|some| some.len() / (dimensions + 1) >= LEAST_POINTS);
        samples.extend(some.map(|some| Sample::new(&some, value, origin, &standardised, settings)));
    }
    let log_odds = |sample: &Sample| {
        let neighbourhoods = maps.each_ref().map(|map| sample.neighbourhoods(map)).concat();
        let [as_given, as_standardised] =
            maps.each_ref().map(|map| sample.fit(map, 0.0, &neighbourhoods, false).log_likelihood);
        // Each point is in both sets of neighbourhoods.
        (as_given - as_standardised) * sample.weight() / 2.0
    };
    let log_odds =
        samples.iter().map(log_odds).sum::<f64>() + if alike { PRIOR_LOG_ODDS } else { -PRIOR_LOG_ODDS };
    let map = fit_map(&samples, &starts[usize::from(log_odds < 0.0)]);
    map.iter().zip(standardised.iter().cycle()).map(|(weight, scale)| weight * scale).collect()
}

/// Returns up to about `count` of the rows. Each has a chance in inverse proportion to the points in its cell of a
/// coarse grid between the `ends`, so that a dense track does not crowd out the rest.
fn thin(rows: &[f64], ends: &[[f64; 2]], count: usize) -> Vec<f64> {
    const SIDE: usize = 8;
    let cell = |row: &[f64]| {
        let index = |(x, [low, high]): (&f64, &[f64; 2])| {
            (((x - low) / (high - low) * SIDE as f64) as usize).min(SIDE - 1)
        };
        row.iter().zip(ends).map(index).fold(0, |cell, along| SIDE * cell + along)
    };
    let (rows, mut cell_counts) = (rows.chunks_exact(ends.len() + 1), vec![0.0; SIDE.pow(ends.len() as u32)]);
    rows.clone().for_each(|row| cell_counts[cell(row)] += 1.0);
    // A crowded cell keeps no more than a typical one has, or its track would still be a line among them.
    let mut sizes = Vec::from_iter(cell_counts.iter().copied().filter(|&points| points > 0.0));
    sizes.sort_by(f64::total_cmp);
    let share = (count as f64 / sizes.len() as f64).min(sizes[sizes.len() / 2]);
    let mut random = Random::new(0, 0);
    rows.filter(|row| random.chance(share / cell_counts[cell(row)])).flatten().copied().collect()
}

/// Some of a context's points, on whose neighbourhoods a map is scored.
struct Sample<'a> {
    dimensions: usize,
    /// Each point's standardised coordinates, followed by its value.
    points: Vec<Vec<f64>>,
    /// The number of neighbourhoods that are scored.
    probes: usize,
    /// How many neighbourhoods the whole context has that do not overlap.
    independent: f64,
    settings: &'a [f32],
}

/// The summed log-likelihood of some neighbourhoods under a map, and its gradients for the map and for the zoom.
struct Fit {
    log_likelihood: f64,
    gradient: Vec<f64>,
    by_zoom: f64,
}

impl<'a> Sample<'a> {
    /// Standardises the rows. Of more than [`MOST_POINTS`], it keeps some cells of a k-d partition, so that the points
    /// that remain are as dense as the context.
    fn new(
        rows: &[f64],
        value: &dyn Fn(&[f64]) -> f64,
        origin: &[f64],
        scales: &[f64],
        settings: &'a [f32],
    ) -> Self {
        let (dimensions, count) = (origin.len(), rows.len() / (origin.len() + 1));
        let at = |point: u32, dimension: usize| {
            (rows[point as usize * (dimensions + 1) + dimension] - origin[dimension]) * scales[dimension]
        };
        let mut order: Vec<u32> = (0..count as u32).collect();
        let (mut cells, mut depth) = (vec![&mut order[..]], 0);
        while cells.iter().map(|cell| cell.len()).sum::<usize>() > MOST_POINTS {
            let keeps_both = cells.len() < PATCHES;
            let halves = cells.into_iter().enumerate().flat_map(|(index, cell)| {
                let middle = cell.len() / 2;
                cell.select_nth_unstable_by(middle, |&a, &b| {
                    at(a, depth % dimensions).total_cmp(&at(b, depth % dimensions))
                });
                let halves = <[_; 2]>::from(cell.split_at_mut(middle)).into_iter().enumerate();
                halves
                    .filter(move |(side, _)| keeps_both || *side == (index + depth / dimensions) % 2)
                    .map(|(_, half)| half)
            });
            cells = halves.collect();
            depth += 1;
        }
        let point = |&point: &u32| {
            (0..dimensions)
                .map(|dimension| at(point, dimension))
                .chain([value(&rows[point as usize * (dimensions + 1)..])])
                .collect()
        };
        let probes = (count / 12).clamp(2, if dimensions > MOST_SHEARED { 128 } else { 64 });
        Self {
            dimensions,
            points: cells.iter().flat_map(|cell| cell.iter().map(point)).collect(),
            probes,
            independent: (count as f64 / POINTS as f64).max(1.0),
            settings,
        }
    }

    /// Returns the weight of each neighbourhood's log-likelihood. It is below 1 where the neighbourhoods must overlap.
    fn weight(&self) -> f64 {
        (self.independent / self.probes as f64).min(1.0)
    }

    /// Returns the indices of the points nearest to each probe under `map`. Neighbourhoods that are lines are left out.
    fn neighbourhoods(&self, map: &[f64]) -> Vec<Vec<usize>> {
        let mapped = |point: &Vec<f64>| {
            map.chunks(self.dimensions)
                .map(|weights| dot(weights, &point[..self.dimensions]))
                .collect::<Vec<_>>()
        };
        let places: Vec<f64> = self.points.iter().flat_map(mapped).collect();
        let nearest = |probe: usize| {
            let centre = ((0.5 + probe as f64 * GOLDEN).fract() * self.points.len() as f64) as usize;
            let centre = &places[centre * self.dimensions..][..self.dimensions];
            let distance =
                |place: &[f64]| place.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum::<f64>() as f32;
            let mut keys: Vec<(u32, u32)> =
                places.chunks(self.dimensions).map(|place| distance(place).to_bits() >> 8).zip(0..).collect();
            let count = POINTS.min(keys.len());
            keys.select_nth_unstable(count - 1);
            keys[..count].sort_unstable();
            keys[..count].iter().map(|&(_, point)| point as usize).collect()
        };
        let is_wide = |points: &Vec<usize>| {
            self.dimensions > MOST_SHEARED
                || concentration(&places, self.dimensions, points) < LINE_CONCENTRATION
        };
        (0..self.probes).into_par_iter().map(nearest).filter(is_wide).collect()
    }

    /// Scores the neighbourhoods under `map`. Lengths are measured against the size of the neighbourhoods, as the model
    /// will measure them, so the map's overall scale changes nothing. They are then multiplied by `e^zoom`.
    fn fit(&self, map: &[f64], zoom: f64, neighbourhoods: &[Vec<usize>], with_gradient: bool) -> Fit {
        let size = self.dimensions;
        // This gives the offsets from the first point, before and after the map, each as `[dimensions, points]`.
        let offsets = |points: &Vec<usize>| {
            let from_first = |dimension| {
                points
                    .iter()
                    .map(move |&point| self.points[point][dimension] - self.points[points[0]][dimension])
            };
            let before: Vec<Vec<f64>> = (0..size).map(|dimension| from_first(dimension).collect()).collect();
            let along = |weights: &[f64]| {
                (0..points.len())
                    .map(|point| weights.iter().zip(&before).map(|(weight, x)| weight * x[point]).sum())
                    .collect()
            };
            let after: Vec<Vec<f64>> = map.chunks(size).map(along).collect();
            [before, after]
        };
        let all: Vec<_> = neighbourhoods.iter().map(offsets).collect();
        let squares =
            |after: &[Vec<f64>]| after.iter().map(|along| dot(along, along)).sum::<f64>().max(1e-60);
        let count = neighbourhoods.first().map_or(1, Vec::len);
        let mean_log =
            all.iter().map(|[_, after]| (squares(after) / count as f64).ln()).sum::<f64>() / all.len() as f64;
        // The eighth of 32 neighbours is at about this share of their root mean square distance.
        let unit = (mean_log / 2.0 - zoom).exp()
            * 0.25f64.powf(1.0 / size as f64)
            * (1.0 + 2.0 / size as f64).sqrt();

        let one = |system: &mut System, (points, [before, after]): (&Vec<usize>, &[Vec<Vec<f64>>; 2])| {
            let values = points.iter().map(|&point| self.points[point][size]);
            let moments = crate::model::Moments::of(values.clone()).filter(|moments| moments.sd > 0.0)?;
            let values: Vec<f32> = values.map(|value| ((value - moments.mean) / moments.sd) as f32).collect();
            let offsets: Vec<f32> =
                after.iter().flatten().map(|offset| (offset / unit).clamp(-1e4, 1e4) as f32).collect();
            let mut d_offsets = vec![0.0; if with_gradient { size * count } else { 0 }];
            let neighbourhood = Neighbourhood {
                values: &values,
                weights: &[1.0; POINTS],
                spreads: &[0.0; POINTS],
                offsets: &offsets,
                stride: count,
                prior: 1e-6,
                repeats: [0.0; 2],
                unit: 1.0,
            };
            let log_likelihood = f64::from(system.likelihood(self.settings, neighbourhood, &mut d_offsets));
            let d_offsets: Vec<f64> = d_offsets.iter().map(|&d_offset| f64::from(d_offset) / unit).collect();
            let gradient = d_offsets
                .chunks(count)
                .flat_map(|d_offsets| before.iter().map(|x| dot(d_offsets, x)))
                .collect();
            Some(Fit { log_likelihood, gradient, by_zoom: 0.0 })
        };
        let fits: Vec<_> = neighbourhoods.par_iter().zip(&all).map_init(System::default, one).collect();
        let mut sum = Fit { log_likelihood: 0.0, gradient: vec![0.0; size * size], by_zoom: 0.0 };
        for fit in fits.iter().flatten() {
            sum.log_likelihood += fit.log_likelihood;
            sum.gradient.iter_mut().zip(&fit.gradient).for_each(|(sum, slope)| *sum += slope);
        }
        sum.by_zoom = dot(&sum.gradient, map);
        // The unit depends on the map too, which adds a term to the gradient.
        for [before, after] in &all {
            let share = sum.by_zoom / all.len() as f64 / squares(after);
            sum.gradient
                .iter_mut()
                .enumerate()
                .for_each(|(cell, sum)| *sum -= share * dot(&after[cell / size], &before[cell % size]));
        }
        sum
    }
}

/// Returns the sum of the squared shares of the variance along the principal axes of some `points`. It is 1 for a line,
/// and a half for a disc.
fn concentration(places: &[f64], dimensions: usize, points: &[usize]) -> f64 {
    let centred = |dimension: usize| {
        let along = points.iter().map(|point| places[point * dimensions + dimension]);
        let mean = along.clone().sum::<f64>() / points.len() as f64;
        Vec::from_iter(along.map(|x| x - mean))
    };
    let axes = Vec::from_iter((0..dimensions).map(centred));
    let squares: f64 = axes.iter().flat_map(|a| axes.iter().map(|b| dot(a, b).powi(2))).sum();
    squares / axes.iter().map(|a| dot(a, a)).sum::<f64>().powi(2)
}

/// A number that Rprop fits, from the signs of its slopes alone.
#[derive(Clone, Copy)]
struct RpropValue {
    value: f64,
    step: f64,
    slope: f64,
}

impl RpropValue {
    fn new(step: f64) -> Self {
        Self { value: 0.0, step, slope: 0.0 }
    }

    /// Takes one step uphill, and keeps the value within `limit` of zero. The step shrinks if the slope has changed
    /// sign, and otherwise grows.
    fn climb(&mut self, slope: f64, limit: f64) {
        self.step = (self.step * if slope * self.slope < 0.0 { 0.5 } else { 1.25 }).min(0.5);
        self.slope = slope;
        if slope.is_normal() {
            self.value = (self.value + self.step.copysign(slope)).clamp(-limit, limit);
        }
    }
}

/// Returns the map that Rprop reaches from the diagonal map `start`, by climbing the samples' likelihood and a prior.
fn fit_map(samples: &[Sample], start: &[f64]) -> Vec<f64> {
    let size = start.len();
    let (rounds, most_shear) = if size > MOST_SHEARED { (6, 0.0) } else { (size, 0.9 / (size - 1) as f64) };
    // The diagonal holds the logarithms of the scales, and the other cells hold the shears.
    let mut settings = vec![RpropValue::new(0.12); size * size];
    // Each sample has a separate length scale, its zoom, which is dropped afterwards. Without it, a stretch of the map
    // would stand in for a length scale.
    let mut zooms = vec![RpropValue::new(0.4); samples.len()];
    let scale =
        |settings: &[RpropValue], column: usize| start[column] * settings[column * (size + 1)].value.exp();
    let map_of = |settings: &[RpropValue]| -> Vec<f64> {
        let shear = |cell: usize| if cell.is_multiple_of(size + 1) { 1.0 } else { settings[cell].value };
        (0..size * size).map(|cell| shear(cell) * scale(settings, cell % size)).collect()
    };
    for _ in 0..rounds {
        let neighbourhoods =
            Vec::from_iter(samples.iter().map(|sample| sample.neighbourhoods(&map_of(&settings))));
        for _ in 0..STEPS {
            let (map, old) = (map_of(&settings), settings.clone());
            let mut gradient = vec![0.0; size * size];
            for ((sample, neighbourhoods), zoom) in samples.iter().zip(&neighbourhoods).zip(&mut zooms) {
                let fit = sample.fit(&map, zoom.value, neighbourhoods, true);
                zoom.climb(fit.by_zoom, 3.0);
                gradient
                    .iter_mut()
                    .zip(fit.gradient)
                    .for_each(|(sum, slope)| *sum += slope * sample.weight());
            }
            for (cell, (row, column)) in (0..size * size).map(|cell| (cell / size, cell % size)).enumerate() {
                let (likelihood, limit): (f64, _) = if row == column {
                    ((column..size * size).step_by(size).map(|cell| gradient[cell] * map[cell]).sum(), 7.0)
                } else {
                    (
                        (gradient[cell] * scale(&old, column)
                            + gradient[column * size + row] * scale(&old, row))
                            / 2.0,
                        most_shear,
                    )
                };
                // The prior is Cauchy. It is firm near no change, but still lets an irrelevant column be switched off.
                let value = old[cell].value;
                settings[cell].climb(likelihood - 16.0 * value / (1.0 + 8.0 * value * value), limit);
            }
        }
    }
    map_of(&settings)
}
