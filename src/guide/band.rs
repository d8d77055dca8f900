//! How the network's band holds on hidden parts of one record, by the distance to the nearest reading.

use super::hidden::Lead;
use super::record::quantile;
use crate::Distribution;

pub const Z_90: f64 = 1.644_853_626_951_472;
/// The network's own band counts for as much as so many hidden runs: against widening it, and against narrowing it.
/// The guides were fitted to those runs, which flatters them.
const PRIOR_RUNS: [f64; 2] = [5.0, 40.0];

/// A prediction of a hidden value.
pub struct Trial {
    pub scale: usize,
    pub run: usize,
    /// In steps.
    pub distance: f64,
    pub found: Distribution,
    pub truth: f64,
}

impl Trial {
    pub fn square(&self) -> f64 {
        (self.truth - self.found.mean()).powi(2)
    }

    /// The greatest distance in the first lengths of run where `own` do far worse than `others`, of the same points.
    pub fn worse_within(own: &[Self], others: &[Self]) -> Option<f64> {
        let scales = own.chunk_by(|a, b| a.scale == b.scale).zip(others.chunk_by(|a, b| a.scale == b.scale));
        let squares = |trials: &[Self]| trials.iter().map(Self::square).sum::<f64>();
        let worse = scales.take_while(|(own, others)| squares(own) > 4.0 * squares(others));
        worse.flat_map(|(own, _)| own).map(|trial| trial.distance).reduce(f64::max)
    }

    /// How much better `own` are than `others`, which are of the same points.
    pub fn lead(own: &[Self], others: &[Self]) -> Lead {
        Lead::of(
            own.iter().zip(others).map(|(own, other)| (own.scale, own.run, [own.square(), other.square()])),
        )
    }
}

/// What the network's standard deviations are to be multiplied by.
#[derive(Debug, Clone, Copy)]
pub struct Factors {
    /// For the 90% band to hold 90%.
    pub width: f64,
    /// For them to be the size of the errors.
    pub error: f64,
}

/// The logarithms of the factors at distances of 1, 3, 9, ... steps. With none, the band is taken as it is.
#[derive(Debug, Clone, Default)]
pub struct Band(Vec<[f64; 2]>);

fn rank(distance: f64) -> f64 {
    distance.max(1.0).log(3.0)
}

impl Band {
    /// `trials` are in order of their runs. The band is the mean ± 1.64 sd if it is `symmetric`, else that of the quantiles.
    pub fn new(trials: &[Trial], symmetric: bool) -> Self {
        let class = |trial: &Trial| rank(trial.distance).round() as usize;
        let mut logs = Vec::new();
        for own in 0..trials.iter().map(class).max().map_or(0, |last| last + 1) {
            let trials: Vec<&Trial> = trials.iter().filter(|trial| class(trial) == own).collect();
            let needed = |Trial { found, truth, .. }: &&Trial| {
                let (error, mean) = (truth - found.mean(), found.mean());
                let reach =
                    if symmetric { Z_90 * found.sd() } else { (found.at(Z_90.copysign(error)) - mean).abs() };
                error.abs() / reach.max(0.1 * found.sd())
            };
            let width = quantile(trials.iter().map(needed).collect(), 0.9).clamp(0.4, 5.0);
            let squares = |of: fn(&Trial) -> f64| trials.iter().map(|trial| of(trial).powi(2)).sum::<f64>();
            let error = (squares(|trial| trial.truth - trial.found.mean())
                / squares(|trial| trial.found.sd()))
            .sqrt();
            // With few runs, a class leans on the one before it.
            let runs = trials.chunk_by(|a, b| a.run == b.run).count() as f64;
            let before = logs.last().copied().unwrap_or([0.0; 2]);
            let blend = |own: f64, before: f64, prior: f64| {
                if runs > 0.0 { (runs * own.ln() + prior * before) / (runs + prior) } else { before }
            };
            let prior = PRIOR_RUNS[usize::from(width < 1.0)];
            logs.push([
                blend(width, before[0], prior),
                blend(error.clamp(0.05, 20.0), before[1], PRIOR_RUNS[0]),
            ]);
        }
        Self(logs)
    }

    /// Further out than was tried, a band is never narrowed.
    pub fn at(&self, distance: f64) -> Factors {
        let beyond = self.0.last().map_or([0.0; 2], |&[width, error]| [width.max(0.0), error]);
        let rank = rank(distance).min(self.0.len() as f64);
        let [near, far] = [0, 1].map(|next| self.0.get(rank as usize + next).copied().unwrap_or(beyond));
        let [width, error] = [0, 1].map(|part| (near[part] + rank.fract() * (far[part] - near[part])).exp());
        Factors { width, error }
    }
}
