//! Gaussian random fields at any places, in linear time.

use std::f64::consts::TAU;

use super::COLUMNS;
use super::places::Places;
use crate::Random;
use crate::cpu::simd::vectorised;
use crate::statistics::dot;

/// The number of waves for each halving of the wavelength, in one to four dimensions.
const WAVES_AN_OCTAVE: [usize; COLUMNS] = [8, 14, 20, 24];

/// Returns a Matern field of unit variance at the places, as a sum of random waves.
///
/// `stretch` multiplies the frequencies along one random direction. `detail` multiplies the number of waves in each
/// octave and the highest frequency. At a `detail` of 1, what is finer than a sixteenth of the spacing is added as
/// white noise.
pub fn matern(
    random: &mut Random,
    places: &Places,
    length: f64,
    smoothness: f64,
    stretch: f64,
    detail: f64,
) -> Vec<f64> {
    let dimensions = places.columns.len();
    let step = 1.0 / (WAVES_AN_OCTAVE[dimensions - 1] as f64 * detail);
    let power = |k: f64| {
        k.powi(dimensions as i32)
            * (1.0 + k * k / (2.0 * smoothness)).powf(-smoothness - dimensions as f64 / 2.0)
    };
    let (lowest, finest) = (0.1, 16.0 * detail * length / places.spacing);
    let waves = ((finest.max(8.0) / lowest).log2() / step) as usize;
    let frequencies: Vec<f64> =
        (0..waves).map(|wave| lowest * (step * (wave as f64 + random.uniform(0.0, 1.0))).exp2()).collect();
    // The power falls by 2^(-2 smoothness) an octave from there on.
    let rest = power(frequencies[waves - 1]) / ((2.0 * smoothness * step).exp2() - 1.0);
    let total = frequencies.iter().map(|&k| power(k)).sum::<f64>() + rest;

    let direction = |random: &mut Random| {
        let vector: Vec<f64> = (0..dimensions).map(|_| random.normal()).collect();
        let norm = dot(&vector, &vector).sqrt();
        vector.into_iter().map(|part| part / norm).collect::<Vec<_>>()
    };
    let (stretch_axis, count) = (direction(random), places.columns[0].len());
    let (mut sums, mut turns) = (vec![0.0f32; count], vec![0.0f32; count]);
    for k in frequencies.into_iter().filter(|&k| power(k) > 1e-12 * total) {
        let (heading, height) =
            (direction(random), (random.normal().hypot(random.normal()) * (power(k) / total).sqrt()) as f32);
        let along = dot(&heading, &stretch_axis) * (stretch - 1.0);
        turns.fill(random.uniform(0.0, 1.0) as f32);
        vectorised!({
            for ((component, stretch_axis), x) in heading.iter().zip(&stretch_axis).zip(&places.columns) {
                let frequency = ((component + along * stretch_axis) * k / length / TAU) as f32;
                turns.iter_mut().zip(x).for_each(|(turns, x)| *turns += frequency * x);
            }
            sums.iter_mut().zip(&turns).for_each(|(sum, &turns)| *sum += height * cosine(turns));
        });
    }
    let noise = if detail < 1.0 { 0.0 } else { (rest / total).sqrt() };
    sums.into_iter()
        .map(|sum| f64::from(sum) + if noise > 1e-6 { noise * random.normal() } else { 0.0 })
        .collect()
}

/// Returns cos(2π `turns`) to within 1e-6, in a form that vectorises.
#[inline(always)]
fn cosine(turns: f32) -> f32 {
    /// Adding and subtracting 1.5 * 2^23 rounds an f32 to a whole number.
    const ROUND: f32 = 12_582_912.0;
    let angle = (0.25 - (turns - ((turns + ROUND) - ROUND)).abs()) * TAU as f32;
    let square = angle * angle;
    angle
        * (1.0
            - square
                * (1.0 / 6.0
                    - square
                        * (1.0 / 120.0
                            - square * (1.0 / 5040.0 - square * (1.0 / 362_880.0 - square / 39_916_800.0)))))
}
