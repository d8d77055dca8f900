//! Parts of a record that are hidden, to learn what guides are worth and how wide a band must be.

use crate::Random;
use crate::baselines::Known;
use crate::data::thinned;
use crate::neighbours::solve;

/// A fold hides one run in so many.
const TURNS: usize = 6;
const MOST_SCALES: usize = 6;
/// In one fold.
const MOST_SCORED: usize = 600;
/// Weights are scored on each such share of the runs after a fit to the others.
const GROUPS: usize = 4;

/// Runs of one length are hidden, and some of their points are scored.
pub struct Fold {
    /// The length's rank, from 0 for single points.
    pub scale: usize,
    pub shown: Vec<usize>,
    pub scored: Vec<usize>,
    /// For each scored point, a number that its run has alone among all folds.
    pub runs: Vec<usize>,
}

/// Runs from single points to about `longest`, as far as the record has room. The ends stay.
pub fn folds(count: usize, longest: f64) -> Vec<Fold> {
    let longest = longest.min(count as f64 / 8.0).min((count as f64 / 40.0).max(200.0)).max(1.0);
    let scales = ((longest.log2() / 2.0).ceil() as usize + 1).min(MOST_SCALES);
    let (mut random, mut folds) = (Random::new(0, 0), Vec::new());
    for scale in 0..scales {
        let length = longest.powf(scale as f64 / (scales - 1).max(1) as f64).round() as usize;
        let blocks = count.div_ceil(TURNS * length);
        let shifts: Vec<usize> = (0..blocks).map(|_| random.integer(0, TURNS - 1)).collect();
        let wanted = (400.0 / (length as f64).sqrt()).max(40.0) as usize;
        for turn in 0..wanted.div_ceil(blocks).min(if count > 5000 { 3 } else { TURNS }) {
            let is_hidden = |point: &usize| {
                let run = point / length;
                (run + shifts[run / TURNS]) % TURNS == turn && (1..count - 1).contains(point)
            };
            let (hidden, shown): (Vec<usize>, _) = (0..count).partition(is_hidden);
            let some = thinned(hidden.len(), MOST_SCORED, &mut random);
            let scored: Vec<usize> = some.into_iter().map(|index| hidden[index]).collect();
            let runs = scored.iter().map(|point| scale * count + point / length).collect();
            folds.push(Fold { scale, shown, scored, runs });
        }
    }
    folds.retain(|fold| !fold.scored.is_empty());
    folds
}

impl Fold {
    /// How far each scored point's value is from a plain guess by the shown points. NaN marks an unknown value.
    pub fn surprises(&self, known: &Known, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let Known { columns, x, .. } = known;
        let mut shown = Vec::new();
        if *columns == 1 {
            // Only the points on either side count.
            for next in self.scored.iter().map(|point| self.shown.partition_point(|own| own < point)) {
                let is_known = |point: &&usize| !value(**point).is_nan();
                shown.extend(self.shown[..next].iter().rev().take(200).find(is_known));
                shown.extend(self.shown[next..].iter().take(200).find(is_known));
            }
        } else {
            shown.extend(self.shown.iter().filter(|&&point| !value(point).is_nan()));
        }
        let places = |points: &[usize]| {
            points.iter().flat_map(|point| &x[point * columns..][..*columns]).copied().collect()
        };
        let known = Known {
            columns: *columns,
            x: places(&shown),
            y: shown.iter().map(|&point| value(point)).collect(),
        };
        let at: Vec<f64> = places(&self.scored);
        self.scored.iter().zip(known.plainly(&at)).map(|(&point, guess)| value(point) - guess).collect()
    }
}

/// A regression of an output's surprises on those of its guides.
pub struct Lessons {
    /// In order of their runs.
    rows: Vec<Lesson>,
    /// What the weights are drawn towards.
    prior: Vec<f64>,
}

struct Lesson {
    scale: usize,
    run: usize,
    weight: f64,
    output: f64,
    guides: Vec<f64>,
}

impl Lessons {
    /// For each fold, the `surprises` of the output and then of each guide. Points that lack one are left out.
    pub fn new(folds: &[Fold], surprises: &[Vec<Vec<f64>>], prior: Vec<f64>) -> Self {
        let mut rows = Vec::new();
        for (fold, columns) in folds.iter().zip(surprises) {
            let whole =
                (0..fold.runs.len()).filter(|&row| columns.iter().all(|column| !column[row].is_nan()));
            rows.extend(whole.map(|row| Lesson {
                scale: fold.scale,
                run: fold.runs[row],
                weight: 0.0,
                output: columns[0][row],
                guides: columns[1..].iter().map(|column| column[row]).collect(),
            }));
        }
        rows.sort_by_key(|row| row.run);
        // Each length counts by its errors' own size, and long runs for more: the network needs little help in short ones.
        for same in rows.chunk_by_mut(|a, b| a.scale == b.scale) {
            let size = |row: &Lesson| row.error(&prior).powi(2) + 1e-4 * row.output.powi(2) + 1e-20;
            let weight = (same[0].scale as f64 + 1.0).powi(2) / same.iter().map(size).sum::<f64>();
            same.iter_mut().for_each(|row| row.weight = weight);
        }
        Self { rows, prior }
    }

    /// The weights of all guides: 0 for those that are not `used`.
    pub fn fit(&self, used: &[usize]) -> Vec<f64> {
        self.fit_to(used, |_| true)
    }

    fn fit_to(&self, used: &[usize], takes: impl Fn(&Lesson) -> bool) -> Vec<f64> {
        let (size, mut weights) = (used.len(), vec![0.0; self.prior.len()]);
        used.iter().for_each(|&guide| weights[guide] = self.prior[guide]);
        let (mut system, mut left) = (vec![vec![0.0; size + 1]; size], 0.0);
        for row in self.rows.iter().filter(|row| takes(row)) {
            let own: Vec<f64> =
                used.iter().map(|&guide| row.guides[guide]).chain([row.error(&weights)]).collect();
            for (sums, a) in system.iter_mut().zip(&own) {
                sums.iter_mut().zip(&own).for_each(|(sum, b)| *sum += row.weight * a * b);
            }
            left += row.weight * own[size].powi(2);
        }
        // A ridge, as if the weights were known beforehand to within a half. The runs of the longest kind count most.
        let runs = self.rows.chunk_by(|a, b| a.run == b.run).count().max(1) as f64;
        for (index, equation) in system.iter_mut().enumerate() {
            equation[index] += 1e-9 * equation[index] + 4.0 * left / runs + 1e-30;
        }
        used.iter().zip(solve(system)).for_each(|(&guide, change)| weights[guide] += change);
        weights
    }

    /// How much better the guides `with` do than those `without`, on runs that their weights were not fitted to.
    pub fn lead(&self, with: &[usize], without: &[usize]) -> Lead {
        let fits = |used: &[usize]| -> [Vec<f64>; GROUPS] {
            std::array::from_fn(|group| self.fit_to(used, |row| row.run % GROUPS != group))
        };
        let (with, without) = (fits(with), fits(without));
        Lead::of(self.rows.iter().map(|row| {
            let squares =
                [&with, &without].map(|fits| row.weight * row.error(&fits[row.run % GROUPS]).powi(2));
            (row.scale, row.run, squares)
        }))
    }
}

impl Lesson {
    fn error(&self, weights: &[f64]) -> f64 {
        self.output - self.guides.iter().zip(weights).map(|(guide, weight)| guide * weight).sum::<f64>()
    }
}

/// By how much one way of predicting beats another.
#[derive(Debug, Clone, Copy)]
pub struct Lead {
    /// The share of the squared error that it saves.
    pub saving: f64,
    /// In standard errors over the runs: of them all, or of the one length where that is most.
    pub certainty: f64,
}

impl Lead {
    /// For a cycle that the spectrum shows. A short record has too few long runs for much certainty, however great the saving.
    pub fn is_clear(self) -> bool {
        (self.certainty > 2.0 && self.saving > 0.02) || (self.certainty > 1.2 && self.saving > 0.3)
    }

    /// From each point's scale, run, and squared errors in the two ways. They come in order of their runs.
    pub fn of(points: impl Iterator<Item = (usize, usize, [f64; 2])>) -> Self {
        let points: Vec<_> = points.collect();
        let (mut sums, mut total) = ([[0.0; 2]; MOST_SCALES + 1], f64::MIN_POSITIVE);
        for run in points.chunk_by(|a, b| a.1 == b.1) {
            let gain: f64 = run.iter().map(|(.., [with, without])| without - with).sum();
            total += run.iter().map(|(.., [_, without])| without).sum::<f64>();
            for scale in [run[0].0, MOST_SCALES] {
                sums[scale] = [sums[scale][0] + gain, sums[scale][1] + gain * gain];
            }
        }
        let certainty = sums.iter().filter(|sums| sums[1] > 0.0).map(|[sum, squares]| sum / squares.sqrt());
        Self { saving: sums[MOST_SCALES][0] / total, certainty: certainty.reduce(f64::max).unwrap_or(0.0) }
    }
}
