//! The Gaussian process's kernel, and the search for its settings. x and y are standardised here.
//!
//! k(d) = level² + smooth² Matern52(d / long) + rough² exp(-d / short), plus noise² for a point with itself

use crate::data::gp::Kernel;
use crate::statistics::dot;

use super::{Known, Posterior, in_units, squared_distance};

/// Where the search starts: level, smooth, long, rough, short, noise.
const START: [f64; 6] = [0.5, 0.7, 1.0, 0.2, 1.0, 0.1];
/// Up to this many x columns each get a length of their own.
const STRETCHED_COLUMNS: usize = 4;
/// The points that each trial is scored on, at full effort.
pub const POINTS: f64 = 1200.0;
const MOST_STEPS: usize = 30;
/// A gain in log-likelihood too small to go on for.
const SETTLED: f64 = 0.01;
/// How far a setting's logarithm is expected to lie from the start: it steadies a fit to very few points.
const PRIOR_SD: f64 = 2.0;
/// Keeps the covariance far from singular.
const LEAST_NOISE: f64 = 1e-4;

#[derive(Clone)]
pub struct Covariance {
    /// As in [`START`], then a unit for each x column.
    settings: Vec<f64>,
}

impl Covariance {
    pub fn new(columns: usize) -> Self {
        Self { settings: START.into_iter().chain(vec![1.0; columns]).collect() }
    }

    /// Rows of x in the units that [`between`](Self::between) and [`posterior`](Self::posterior) take.
    pub fn stretch(&self, x: &[f64]) -> Vec<f64> {
        in_units(x, &self.settings[START.len()..])
    }

    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        let ([level, smooth, long, rough, short], d) =
            (std::array::from_fn(|i| self.settings[i]), squared_distance(a, b).sqrt());
        level * level
            + smooth * smooth * Kernel::Matern52.correlation(d, long)
            + rough * rough * Kernel::Exponential.correlation(d, short)
    }

    pub fn variance(&self) -> f64 {
        self.between(&[], &[]) + self.settings[5].max(LEAST_NOISE).powi(2)
    }

    pub fn posterior(&self, known: &Known) -> Posterior {
        let variance = self.variance();
        let entry = |i, j| if i == j { variance } else { self.between(known.place(i), known.place(j)) };
        Posterior::new(&known.y, entry)
    }

    /// The posterior for a piece whose x is not yet stretched.
    pub fn given(&self, piece: &Known) -> Posterior {
        self.posterior(&Known { x: self.stretch(&piece.x), ..piece.clone() })
    }

    /// Raises the marginal likelihood of the first few pieces.
    pub fn improve(&mut self, pieces: &[Known], effort: f64) {
        let columns = self.settings.len() - START.len();
        let stretched = if (2..=STRETCHED_COLUMNS).contains(&columns) { columns } else { 0 };
        self.search(pieces, effort, START.len() + stretched);
    }

    /// The same, but it leaves each column's unit as it is.
    pub fn improve_isotropic(&mut self, pieces: &[Known], effort: f64) {
        self.search(pieces, effort, START.len());
    }

    /// Only the first `free` settings change.
    fn search(&mut self, pieces: &[Known], effort: f64, free: usize) {
        let mut points = 0.0;
        let within = pieces.iter().take_while(|piece| {
            points += piece.len() as f64;
            points - (piece.len() as f64) < POINTS * effort
        });
        let pieces = &pieces[..within.count()];
        let with = |logarithms: &[f64]| Self {
            settings: logarithms
                .iter()
                .map(|log| log.exp())
                .chain(self.settings[free..].iter().copied())
                .collect(),
        };
        let start = self.settings[..free].iter().map(|setting| setting.ln()).collect();
        *self = with(&minimise(start, |logarithms| with(logarithms).cost(pieces)));
    }

    /// The negative log posterior, but for a constant.
    fn cost(&self, pieces: &[Known]) -> f64 {
        let start = START.into_iter().chain(std::iter::repeat(1.0));
        let prior =
            self.settings.iter().zip(start).map(|(now, start)| ((now / start).ln() / PRIOR_SD).powi(2) / 2.0);
        let fits = pieces.iter().map(|piece| self.given(piece));
        prior.chain(fits.map(|fit| fit.misfit() + fit.log_volume())).sum()
    }
}

/// BFGS, with gradients by differences and steps of at most 1 along any axis.
fn minimise(mut at: Vec<f64>, cost: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    const NUDGE: f64 = 1e-4;
    let axes = 0..at.len();
    let unit = |axis: usize| axes.clone().map(|other| f64::from(other == axis)).collect::<Vec<_>>();
    let moved = |from: &[f64], by: f64, along: &[f64]| {
        from.iter().zip(along).map(|(a, b)| a + by * b).collect::<Vec<_>>()
    };
    let slope = |at: &[f64], here: f64| {
        axes.clone().map(|axis| (cost(&moved(at, NUDGE, &unit(axis))) - here) / NUDGE).collect::<Vec<_>>()
    };
    // The estimate of the inverse Hessian.
    let mut inverse: Vec<Vec<f64>> = axes.clone().map(unit).collect();
    let mut here = cost(&at);
    let mut gradient = slope(&at, here);
    for _ in 0..MOST_STEPS {
        let uphill: Vec<f64> = inverse.iter().map(|row| dot(row, &gradient)).collect();
        let longest = uphill.iter().fold(1.0, |longest: f64, part| longest.max(part.abs()));
        let tries = (0..8).map(|halvings| moved(&at, -0.5f64.powi(halvings) / longest, &uphill));
        let Some((there, next)) = tries.map(|next| (cost(&next), next)).find(|(there, _)| *there < here)
        else {
            break;
        };
        let (step, next_gradient) = (moved(&next, -1.0, &at), slope(&next, there));
        let change = moved(&next_gradient, -1.0, &gradient);
        let (curvature, image) =
            (dot(&step, &change), inverse.iter().map(|row| dot(row, &change)).collect::<Vec<_>>());
        if curvature > 0.0 {
            let factor = 1.0 + dot(&change, &image) / curvature;
            for (i, row) in inverse.iter_mut().enumerate() {
                *row = moved(
                    &moved(row, (factor * step[i] - image[i]) / curvature, &step),
                    -step[i] / curvature,
                    &image,
                );
            }
        }
        let gain = here - there;
        (at, here, gradient) = (next, there, next_gradient);
        if gain < SETTLED {
            break;
        }
    }
    at
}
