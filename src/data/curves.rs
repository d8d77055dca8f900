//! The mix of curves that the `curves` model is trained on. It is meant to cover what a series of measurements tends to
//! look like. Units do not matter, since that model scales by its context.

use std::f64::consts::TAU;

use super::gp::{Kernel, sample};
use crate::{Episode, Random};

/// The least and greatest number of context points.
pub const CONTEXT_SIZES: [usize; 2] = [2, 400];
const TARGETS: usize = 32;
/// Above this many points a Cholesky factor would cost more than the training step, and waves are summed instead.
const EXACT_POINTS: usize = 96;
/// How far from the context's mean a target may lie, in the context's standard deviations.
const REACH: f64 = 25.0;

/// Returns one random curve, split into context and targets.
pub fn draw(random: &mut Random) -> Episode {
    let most = if random.chance(0.85) { 48 } else { CONTEXT_SIZES[1] };
    let least = if random.chance(0.3) { CONTEXT_SIZES[0] } else { most / 12 };
    let context = random.log_integer(least, most);
    let x = places(random, context);
    let y = std::iter::repeat_with(|| values(random, &x, context))
        .find(|y| within_reach(y, context))
        .expect("the draws never end");
    let mut episode = Episode::default();
    episode.push_context(&x[..context], &y[..context]);
    episode.push_target(&x[context..], &y[context..]);
    episode
}

/// Returns whether every value is within [`REACH`] of the context's mean. Two context points that happen to agree would
/// put targets thousands of sds away, and those would dominate their batch's gradient.
fn within_reach(y: &[f64], context: usize) -> bool {
    let mean = y[..context].iter().sum::<f64>() / context as f64;
    let variance = y[..context].iter().map(|y| (y - mean).powi(2)).sum::<f64>() / context as f64;
    y.iter().all(|y| (y - mean).abs() <= REACH * variance.sqrt())
}

/// Returns the x of the context and then of the targets. The context lies between 0 and 1, scattered or evenly spaced
/// and perhaps with a gap. The targets lie among and beyond it.
fn places(random: &mut Random, context: usize) -> Vec<f64> {
    let gap = if random.chance(0.3) { random.uniform(0.05, 0.4) } else { 0.0 };
    let (gap_start, even) = (random.uniform(0.0, 1.0 - gap), random.chance(0.3));
    let mut x: Vec<f64> = (0..context)
        .map(|index| {
            let along = (1.0 - gap)
                * if even { index as f64 / (context - 1) as f64 } else { random.uniform(0.0, 1.0) };
            if along < gap_start { along } else { along + gap }
        })
        .collect();
    let beyond = if random.chance(0.35) { random.log_uniform(0.1, 4.0) } else { 0.0 };
    for target in 0..TARGETS {
        x.push(match target % 8 {
            0..=2 => random.uniform(-beyond, 1.0 + beyond),
            3 if gap > 0.0 => gap_start + random.uniform(0.0, gap),
            // One target repeats an observed x, so that the band there is that of a repeated measurement.
            4 if target == 4 => x[random.integer(0, context - 1)],
            _ => random.uniform(0.0, 1.0),
        });
    }
    x
}

/// Returns the values at `x`: a Gaussian process and noise, and at random a finer process, a cycle, a trend and a step.
fn values(random: &mut Random, x: &[f64], context: usize) -> Vec<f64> {
    // People measure often enough for neighbouring points to agree, so series with more points show more turns.
    let shortest = (0.8 / context as f64).clamp(0.01, 0.12);
    // Longer lengths, or more trends, would have a few points extrapolated too boldly.
    let length = random.log_uniform(shortest, 0.3);
    let mut y = process(random, x, length);
    let mut add =
        |scale: f64, part: Vec<f64>| y.iter_mut().zip(part).for_each(|(y, part)| *y += scale * part);
    if random.chance(0.4) {
        let finer = length * random.uniform(0.1, 0.5);
        add(random.log_uniform(0.03, 0.3), process(random, x, finer));
    }
    if random.chance(0.2) {
        let (cycles, phases) =
            (random.log_uniform(0.7, 0.22 / shortest), [0, 1].map(|_| random.uniform(0.0, TAU)));
        let overtone = random.uniform(0.0, 0.6);
        let wave = |x: &f64| {
            (TAU * cycles * x + phases[0]).sin() + overtone * (2.0 * TAU * cycles * x + phases[1]).sin()
        };
        add(random.log_uniform(0.5, 8.0), x.iter().map(wave).collect());
    }
    if random.chance(0.15) {
        add(random.normal() * random.log_uniform(1.0, 15.0), x.to_vec());
    }
    if random.chance(0.1) {
        let (middle, width) = (random.uniform(0.0, 1.0), random.log_uniform(0.02, 0.4));
        add(
            random.normal() * random.log_uniform(1.0, 10.0),
            x.iter().map(|x| ((x - middle) / width).tanh()).collect(),
        );
    }
    let noisy = random.chance(if context < 12 { 0.15 } else { 0.4 });
    add(
        if noisy { random.log_uniform(0.1, 1.0) } else { random.log_uniform(0.005, 0.1) },
        x.iter().map(|_| random.normal()).collect(),
    );
    y
}

/// Returns a draw with unit variance from a Gaussian process with one of four kernels, from smooth to rough.
fn process(random: &mut Random, x: &[f64], length: f64) -> Vec<f64> {
    let kernels = [(Kernel::Rbf, 0), (Kernel::Matern52, 5), (Kernel::Matern32, 3), (Kernel::Exponential, 1)];
    let (kernel, freedom) = kernels[[0, 1, 1, 2, 2, 2, 3][random.integer(0, 6)]];
    if x.len() <= EXACT_POINTS {
        let jitter = |i, j| if i == j { 1e-8 } else { 0.0 };
        return sample(x.len(), |i, j| kernel.correlation(x[i] - x[j], length) + jitter(i, j), random);
    }
    // A Matern kernel's frequencies follow Student's t, and the RBF's the normal.
    const WAVES: usize = 48;
    let mut y = vec![0.0; x.len()];
    for _ in 0..WAVES {
        let squares: f64 = (0..freedom).map(|_| random.normal().powi(2)).sum();
        let stretch = if freedom == 0 { 1.0 } else { (f64::from(freedom) / squares).sqrt() };
        let (frequency, phase) = (random.normal() * stretch / length, random.uniform(0.0, TAU));
        let height = random.normal() * (2.0 / WAVES as f64).sqrt();
        y.iter_mut()
            .zip(x)
            .for_each(|(y, x)| *y += height * f64::from(((frequency * x + phase) as f32).cos()));
    }
    y
}
