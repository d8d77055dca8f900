//! Draws the cases of a GP protocol, and scores the exact GP, which no method can beat on average.

use crate::data::Protocol;
use crate::data::gp::{Curve, Process};
use crate::{Normal, Random};
use rayon::prelude::*;

use super::case::Case;
use super::method::{BaselinePredictions, Baselines, Method};
use crate::baselines::{Known, Posterior, interpolate};

/// The default number of batches to score.
pub const BATCHES: usize = 3000;
/// The number of curves in each batch.
pub const BATCH_CURVES: usize = 16;
/// The random stream of the first batch. Training draws step n from stream n of its seed, and this lies beyond any
/// step, so no scored curve was trained on.
const FIRST_STREAM: u64 = 1 << 62;

/// The Gaussian process that each case was drawn from, if it was drawn from one.
pub struct Processes(Vec<Option<Process>>);

/// Draws the cases of a protocol, and returns them with their baselines. Each batch is a group, and has the same weight
/// whatever its number of targets.
pub fn draw(protocol: Protocol, batches: usize, seed: u64) -> (Vec<Case>, Processes) {
    let batch = |group: usize| {
        let curves = protocol.curves(&mut Random::new(seed, FIRST_STREAM + group as u64), BATCH_CURVES);
        let weight = 1.0 / curves.iter().map(|curve| curve.episode.targets().x.len()).sum::<usize>() as f64;
        curves
            .into_iter()
            .map(move |Curve { episode, process }| (Case { weight, ..Case::new(group, episode) }, process))
    };
    let (cases, processes) = (0..batches).into_par_iter().flat_map_iter(batch).unzip();
    (cases, Processes(processes))
}

impl Baselines for Processes {
    fn guess(
        &self,
        index: usize,
        case: &Case,
        _: usize,
        context: &Known,
    ) -> Vec<(Method, BaselinePredictions)> {
        let (Known { x, y, .. }, at) = (context, case.episode.targets().x);
        let mut guesses =
            vec![(Method::Interpolation, BaselinePredictions::Values(interpolate(context, at)))];
        if let Some(process) = self.0[index] {
            let posterior = Posterior::new(y, |i, j| process.covariance(x[i] - x[j], i == j));
            let normal = |place: &f64| {
                let (mean, sd) =
                    posterior.at(process.covariance(0.0, true), |i| process.covariance(x[i] - place, false));
                Normal::new(mean, sd, false)
            };
            guesses.push((Method::ExactGp, BaselinePredictions::Normals(at.iter().map(normal).collect())));
        }
        guesses
    }
}
