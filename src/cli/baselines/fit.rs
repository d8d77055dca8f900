//! The Gaussian process's kernel, and the search for its settings. x and y are standardised here.
//!
//! k(d) = level² + smooth² Matern52(d / long) + rough² exp(-d / short), plus noise² for a point with itself

use cnp_wgpu::internal::data::gp::Kernel;

use super::{Known, Posterior, in_units, squared_distance};

/// Where the search starts: level, smooth, long, rough, short, noise.
const START: [f64; 6] = [0.5, 0.7, 1.0, 0.2, 1.0, 0.1];
/// Up to this many x columns each get a length of their own.
const STRETCHED_COLUMNS: usize = 4;
/// The points that each trial is scored on, at full effort.
const POINTS: f64 = 1200.0;
const SWEEPS: usize = 12;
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

    /// Raises the marginal likelihood of the first few pieces, one setting at a time, with steps that grow while they
    /// help and shrink when they do not.
    pub fn improve(&mut self, pieces: &[Known], effort: f64) {
        let mut points = 0.0;
        let within = pieces.iter().take_while(|piece| {
            points += piece.len() as f64;
            points - (piece.len() as f64) < POINTS * effort
        });
        let pieces = &pieces[..within.count()];
        let columns = self.settings.len() - START.len();
        let free = START.len() + if (2..=STRETCHED_COLUMNS).contains(&columns) { columns } else { 0 };
        let (mut steps, mut best) = (vec![-0.5f64; free], self.cost(pieces));
        for _ in 0..SWEEPS {
            for (setting, step) in steps.iter_mut().enumerate() {
                let better = [*step, -*step].into_iter().find_map(|step| {
                    let mut trial = self.clone();
                    trial.settings[setting] *= step.exp();
                    let cost = trial.cost(pieces);
                    (cost < best).then_some((trial, cost, (1.5 * step).clamp(-2.0, 2.0)))
                });
                match better {
                    Some(found) => (*self, best, *step) = found,
                    None => *step *= 0.4,
                }
            }
        }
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
