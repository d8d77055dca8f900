//! Periods that a record may have: the lines that stand out of its spectrum.
//!
//! Frequencies are in cycles a record, so that 1 is the spectrum's resolution.

use std::f64::consts::{LN_2, PI, TAU};

use rayon::prelude::*;
use realfft::RealFftPlanner;

use super::record::{Spacing, quantile};
use super::trend::line;
use crate::baselines::{Known, interpolate};
use crate::neighbours::solve;

const MOST_PERIODS: usize = 4;
const LEAST_POINTS: usize = 12;
const LEAST_CYCLES: f64 = 1.7;
/// A record that is mostly gaps is looked at more coarsely, so that it has no more steps for each point than this.
pub const STEPS_A_POINT: f64 = 32.0;
/// An hour, a day, a week and a year, in seconds.
const CALENDAR: [f64; 4] = [3600.0, 86_400.0, 604_800.0, 31_556_952.0];
/// A line's power over the background, where it is expected. Elsewhere it needs the logarithm of its frequency more.
const CLEAR: f64 = 5.5;
/// Of a cycle, in the fit that sharpens its period.
const HARMONICS: usize = 3;

struct Spectrum {
    /// The record at even steps, less what each value's predecessor foretells, so that a random walk is flat too.
    whitened: Vec<f64>,
    /// The share of the predecessor that was taken.
    carried: f64,
    /// Scaled so that its background is the variance of `whitened`.
    power: Vec<f64>,
    bins_a_cycle: f64,
    /// The background from each of these frequencies on.
    backgrounds: Vec<(f64, f64)>,
}

/// The strongest first. `known` is in order of x, which is `in_seconds` or in units of its own.
pub fn find(known: &Known, spacing: Spacing, in_seconds: bool) -> Vec<f64> {
    if known.len() < LEAST_POINTS {
        return Vec::new();
    }
    let step = if spacing.even { spacing.step } else { spacing.step / 2.0 };
    let spectrum = Spectrum::of(known, step);
    let length = spectrum.whitened.len() as f64 * step;
    let calendar: Vec<f64> = CALENDAR.iter().filter(|_| in_seconds).map(|period| length / period).collect();
    let is_expected = |line: f64| calendar.iter().any(|own| (line - own).abs() < 0.5);

    let mut lines: Vec<f64> = spectrum.peaks(length / spacing.step / 2.0).collect();
    lines.retain(|&line| spectrum.clarity(line) > CLEAR + if is_expected(line) { 0.0 } else { line.ln() });
    lines.sort_by(|&a, &b| spectrum.strength(b).total_cmp(&spectrum.strength(a)));
    let (mut found, mut periods): (Vec<f64>, Vec<f64>) = (Vec::new(), Vec::new());
    for (rank, &line) in lines.iter().enumerate().take(200) {
        let is_spill = |&stronger: &f64| {
            spectrum.power(line) * (PI * (line - stronger)).powi(2) < 30.0 * spectrum.power(stronger)
        };
        if found.len() == MOST_PERIODS
            || lines[..rank].iter().any(is_spill)
            || found.iter().any(|&own| is_harmonic(line, own))
        {
            continue;
        }
        let own = spectrum.fundamental(line);
        if found.iter().any(|&other| is_harmonic(own, other)) {
            continue;
        }
        let steps = (length / own / spacing.step).round();
        let whole = spacing.even.then_some(length / spacing.step / steps);
        // A week is a whole number of days, in any unit.
        let multiple = found.iter().zip(&periods).find(|(other, _)| (3.0..50.0).contains(&(*other / own)));
        let multiple = multiple.map(|(other, period)| period * (other / own).round());
        let round: Vec<f64> = CALENDAR.iter().copied().filter(|_| in_seconds).chain(multiple).collect();
        let own = spectrum.sharpened(own, &Vec::from_iter(round.iter().map(|period| length / period)), whole);
        found.push(own);
        let exact = round.iter().find(|period| length / **period == own);
        periods.push(match exact {
            Some(&period) => period,
            None if Some(own) == whole => steps * spacing.step,
            None => length / own,
        });
    }
    periods
}

/// The harmonics of a cycle that is seen only a few times would cover every line, so its first few alone count.
fn is_harmonic(line: f64, fundamental: f64) -> bool {
    let multiple = (line / fundamental).round().max(1.0);
    let room = (0.02 * line).min(0.15 * fundamental).max(0.6);
    multiple <= if fundamental < 8.0 { 6.0 } else { 200.0 } && (line - multiple * fundamental).abs() < room
}

impl Spectrum {
    fn of(known: &Known, step: f64) -> Self {
        let (first, last) = (known.x[0], known.x[known.len() - 1]);
        let nodes: Vec<f64> =
            (0..=((last - first) / step).round() as usize).map(|node| first + node as f64 * step).collect();
        let mut values = interpolate(known, &nodes);
        let (height, _) = line(&nodes, &values);
        values.iter_mut().zip(nodes).for_each(|(value, x)| *value -= height(x));
        let product = |lag: usize| values.iter().zip(&values[lag..]).map(|(a, b)| a * b).sum::<f64>();
        let carried = (product(1) / product(0).max(f64::MIN_POSITIVE)).max(0.0);
        let whitened: Vec<f64> = values.windows(2).map(|pair| pair[1] - carried * pair[0]).collect();

        let count = whitened.len();
        let size = (count * if count < 1 << 16 { 4 } else { 2 }).next_power_of_two();
        let (transform, mut padded) = (RealFftPlanner::new().plan_fft_forward(size), whitened.clone());
        let mut waves = transform.make_output_vec();
        padded.resize(size, 0.0);
        transform.process(&mut padded, &mut waves).expect("the lengths are the plan's");
        let power: Vec<f64> = waves.iter().map(|wave| wave.norm_sqr() / count as f64).collect();

        let (bins_a_cycle, mut backgrounds, mut from) = (size as f64 / count as f64, Vec::new(), 0.0f64);
        while from <= count as f64 / 2.0 {
            let reach = (from / 16.0).clamp(12.0, 400.0);
            let bin = |frequency: f64| ((frequency.max(0.5) * bins_a_cycle) as usize).min(power.len());
            // Powers are exponential about their mean. What is left of an exact record is rounding.
            let median = quantile(power[bin(from - reach)..bin(from + 1.25 * reach)].to_vec(), 0.5);
            backgrounds.push((from, (median / LN_2).max(1e-12)));
            from += reach / 4.0;
        }
        Self { whitened, carried, power, bins_a_cycle, backgrounds }
    }

    /// The greatest within a third of the resolution.
    fn power(&self, frequency: f64) -> f64 {
        let [low, high] = [-0.33, 0.33].map(|side| ((frequency + side) * self.bins_a_cycle).round() as usize);
        self.power.iter().skip(low).take(high - low + 1).copied().fold(0.0, f64::max)
    }

    fn background(&self, frequency: f64) -> f64 {
        self.backgrounds[self.backgrounds.partition_point(|&(from, _)| from <= frequency) - 1].1
    }

    fn clarity(&self, frequency: f64) -> f64 {
        self.power(frequency) / self.background(frequency)
    }

    /// The power in the record itself.
    fn strength(&self, frequency: f64) -> f64 {
        let turn = TAU * frequency / self.whitened.len() as f64;
        self.power(frequency)
            / ((1.0 - self.carried).powi(2) + 4.0 * self.carried * (turn / 2.0).sin().powi(2))
    }

    fn peaks(&self, highest: f64) -> impl Iterator<Item = f64> {
        let is_peak = |&bin: &usize| {
            let next = self.power.get(bin + 1).unwrap_or(&0.0);
            self.power[bin] > self.power[bin - 1] && self.power[bin] >= *next
        };
        let frequencies = (1..self.power.len()).filter(is_peak).map(|bin| bin as f64 / self.bins_a_cycle);
        frequencies.filter(move |frequency| (LEAST_CYCLES..=highest + 0.01).contains(frequency))
    }

    /// A cycle's second to fourth harmonic may be stronger than its first.
    fn fundamental(&self, line: f64) -> f64 {
        let is_peak = |own: f64| self.power(own) > self.power(own - 1.0).max(self.power(own + 1.0));
        let mut lower = (2..=4).rev().map(|harmonic| line / f64::from(harmonic));
        lower.find(|&own| own >= 3.0 && self.clarity(own) > 1.5 * CLEAR && is_peak(own)).unwrap_or(line)
    }

    /// The frequency near by whose harmonics fit best, or an expected one that fits about as well.
    fn sharpened(&self, frequency: f64, calendar: &[f64], whole: Option<f64>) -> f64 {
        let (mut best, mut left, mut reach) = (frequency, self.unexplained(frequency), 0.2);
        for _ in 0..4 {
            let [below, above] = [best - reach, best + reach].map(|own| self.unexplained(own));
            let bend = (below + above - 2.0 * left).max(f64::MIN_POSITIVE);
            let next = best + reach * ((below - above) / (2.0 * bend)).clamp(-1.0, 1.0);
            let own = self.unexplained(next);
            (best, left) = if own < left { (next, own) } else { (best, left) };
            reach /= 4.0;
        }
        // A real cycle's phase wanders, which moves its line by more than noise does.
        let chance = self.background(frequency).min(left / self.whitened.len() as f64 * 30.0);
        let room = (6.0 * chance).max(0.02 * left);
        let expected = calendar.iter().map(|&own| (own, 4.0 * room)).chain(whole.map(|own| (own, room)));
        let mut near = expected.filter(|(own, _)| (own - best).abs() < 0.6);
        near.find(|&(own, room)| self.unexplained(own) < left + room).map_or(best, |(own, _)| own)
    }

    /// The sum of squares that a line and the first harmonics leave.
    fn unexplained(&self, frequency: f64) -> f64 {
        const SIZE: usize = 2 + 2 * HARMONICS;
        const CHUNK: usize = 4096;
        let count = self.whitened.len() as f64;
        // Over many cycles the terms are all but orthogonal.
        let (turn, is_long) = (TAU * frequency / count, count > 20_000.0 && frequency > 20.0);
        let heard =
            |harmonic: usize| f64::from(harmonic == 1 || harmonic as f64 * frequency.round() < count / 2.0);
        // Harmonics past half the sampling rate would fit other lines.
        let heard: [f64; HARMONICS + 1] = std::array::from_fn(heard);
        let rotate = |(a, b): (f64, f64), (c, d): (f64, f64)| (a * d + b * c, b * d - a * c);
        let sums = self.whitened.par_chunks(CHUNK).enumerate().map(|(chunk, values)| {
            let (mut sums, mut row) = ([[0.0; SIZE + 1]; SIZE + 1], [1.0; SIZE + 1]);
            let (mut wave, step) = ((turn * (chunk * CHUNK) as f64).sin_cos(), turn.sin_cos());
            for (node, &value) in (chunk * CHUNK..).zip(values) {
                let mut own = wave;
                for harmonic in 1..=HARMONICS {
                    (row[2 * harmonic], row[2 * harmonic + 1]) =
                        (heard[harmonic] * own.0, heard[harmonic] * own.1);
                    own = rotate(own, wave);
                }
                (row[1], row[SIZE], wave) = (node as f64 / count, value, rotate(wave, step));
                if is_long {
                    sums.iter_mut().zip(row).for_each(|(sums, a)| sums[SIZE] += a * value);
                    continue;
                }
                for (sums, a) in sums.iter_mut().zip(row) {
                    sums.iter_mut().zip(row).for_each(|(sum, b)| *sum += a * b);
                }
            }
            sums
        });
        let sums: Vec<_> = sums.collect();
        let total = |row: usize, column: usize| sums.iter().map(|own| own[row][column]).sum::<f64>();
        let cell = |row: usize, column: usize| {
            total(row, column) + f64::from(row == column) * count * if is_long { 0.5 } else { 1e-9 }
        };
        let weights =
            solve((0..SIZE).map(|row| (0..=SIZE).map(|column| cell(row, column)).collect()).collect());
        let explained: f64 = weights.iter().enumerate().map(|(row, weight)| weight * total(row, SIZE)).sum();
        (total(SIZE, SIZE) - explained).max(0.0)
    }
}
