//! The Gaussian process's kernel, and the search for its settings. x and y are standardised here.
//!
//! k(d) = level² + smooth² Matern52(d / long) + rough² exp(-d / short), plus noise² for a point with itself

use crate::data::gp::Kernel;

use super::bfgs::minimise;
use super::{Known, Posterior, in_units, squared_distance};

/// The settings that the search starts from: level, smooth, long, rough, short and noise.
const START: [f64; 6] = [0.5, 0.7, 1.0, 0.2, 1.0, 0.1];
/// With up to this many x columns, each gets a separate length scale.
const STRETCHED_COLUMNS: usize = 4;
/// The number of points that the likelihood is evaluated on, at full effort.
pub const POINTS: f64 = 1200.0;
/// The sd of the prior on a setting's logarithm, around its start. It steadies a fit to very few points.
const PRIOR_SD: f64 = 2.0;
/// The least sd of the noise, which keeps the covariance far from singular.
const LEAST_NOISE: f64 = 1e-4;

/// The kernel, with its settings.
#[derive(Clone)]
pub struct Covariance {
    /// The settings in the order of [`START`], followed by a length scale for each x column.
    settings: Vec<f64>,
}

impl Covariance {
    /// Returns the kernel that the search starts from, for this many x `columns`.
    pub fn new(columns: usize) -> Self {
        Self { settings: START.into_iter().chain(vec![1.0; columns]).collect() }
    }

    /// Returns the rows of x in the units that [`between`](Self::between) and [`posterior`](Self::posterior) take.
    pub fn stretch(&self, x: &[f64]) -> Vec<f64> {
        in_units(x, &self.settings[START.len()..])
    }

    /// Returns the covariance of two stretched places, without the noise.
    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        let ([level, smooth, long, rough, short], d) =
            (std::array::from_fn(|i| self.settings[i]), squared_distance(a, b).sqrt());
        level * level
            + smooth * smooth * Kernel::Matern52.correlation(d, long)
            + rough * rough * Kernel::Exponential.correlation(d, short)
    }

    /// Returns the prior variance of one value, with the noise.
    pub fn variance(&self) -> f64 {
        self.between(&[], &[]) + self.settings[5].max(LEAST_NOISE).powi(2)
    }

    /// Returns the posterior given points whose x is already stretched.
    pub fn posterior(&self, known: &Known) -> Posterior {
        let variance = self.variance();
        let entry = |i, j| if i == j { variance } else { self.between(known.place(i), known.place(j)) };
        Posterior::new(&known.y, entry)
    }

    /// Returns the posterior given a subsample whose x is not yet stretched.
    pub fn given(&self, subsample: &Known) -> Posterior {
        self.posterior(&Known { x: self.stretch(&subsample.x), ..subsample.clone() })
    }

    /// Adjusts the settings to raise the marginal likelihood of the first few subsamples.
    pub fn improve(&mut self, subsamples: &[Known], effort: f64) {
        let columns = self.settings.len() - START.len();
        let stretched = if (2..=STRETCHED_COLUMNS).contains(&columns) { columns } else { 0 };
        self.search(subsamples, effort, START.len() + stretched);
    }

    /// Adjusts the settings as [`improve`](Self::improve) does, but leaves each column's length scale as it is.
    pub fn improve_isotropic(&mut self, subsamples: &[Known], effort: f64) {
        self.search(subsamples, effort, START.len());
    }

    /// Minimises the cost over the first `free` settings.
    fn search(&mut self, subsamples: &[Known], effort: f64, free: usize) {
        let mut points = 0.0;
        let within = subsamples.iter().take_while(|subsample| {
            points += subsample.len() as f64;
            points - (subsample.len() as f64) < POINTS * effort
        });
        let subsamples = &subsamples[..within.count()];
        let with = |logarithms: &[f64]| Self {
            settings: logarithms
                .iter()
                .map(|log| log.exp())
                .chain(self.settings[free..].iter().copied())
                .collect(),
        };
        let start = self.settings[..free].iter().map(|setting| setting.ln()).collect();
        *self = with(&minimise(start, |logarithms| with(logarithms).cost(subsamples)));
    }

    /// Returns the negative log posterior of the settings, up to a constant.
    fn cost(&self, subsamples: &[Known]) -> f64 {
        let start = START.into_iter().chain(std::iter::repeat(1.0));
        let prior =
            self.settings.iter().zip(start).map(|(now, start)| ((now / start).ln() / PRIOR_SD).powi(2) / 2.0);
        let fits = subsamples.iter().map(|subsample| self.given(subsample));
        prior.chain(fits.map(|fit| fit.misfit() + fit.log_volume())).sum()
    }
}
