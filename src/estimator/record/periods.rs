//! Finds the periods that a record may have, from the lines that stand out of its spectrum.
//!
//! Frequencies are in cycles per record, so the spectrum's resolution is 1.

use std::f64::consts::{LN_2, PI, TAU};

use rayon::prelude::*;
use realfft::RealFftPlanner;

use crate::baselines::{Known, interpolate};
use crate::spacing::Spacing;
use crate::statistics::{line, quantile, solve};

const MOST_PERIODS: usize = 4;
const LEAST_POINTS: usize = 12;
/// The lowest frequency at which a line is sought.
const LEAST_CYCLES: f64 = 1.7;
/// The most steps for each point. A record that is mostly gaps gets a coarser step, to stay within this.
pub const STEPS_A_POINT: f64 = 32.0;
/// The length of a day in seconds, which is the unit of the other calendar periods too.
pub const DAY: f64 = 86_400.0;
pub const WEEK: f64 = 7.0 * DAY;
pub const YEAR: f64 = 365.2425 * DAY;
pub const MONTH: f64 = YEAR / 12.0;
const CALENDAR: [f64; 5] = [3600.0, DAY, WEEK, MONTH, YEAR];
/// The least ratio of a line's power to the background, at a period of the calendar.
const CLEAR_RATIO: f64 = 5.5;
/// At any other period, the ratio must be higher by this plus the logarithm of the frequency, since noise has many
/// places to make a line.
const UNEXPECTED_MARGIN: f64 = 2.0;
/// The number of harmonics in the fit that refines a period.
const HARMONICS: usize = 3;
/// The most lines that are examined, from the strongest down.
const MOST_LINES: usize = 200;

/// The periodogram of a detrended and prewhitened record.
struct Spectrum {
    /// The record at even steps, as residuals of a first-order autoregression, so that a random walk has a flat
    /// spectrum too.
    whitened: Vec<f64>,
    /// The coefficient of that autoregression.
    autocorrelation: f64,
    /// The power in each bin, scaled so that its background is the variance of `whitened`.
    power: Vec<f64>,
    /// The number of bins in one unit of frequency.
    bins_a_cycle: f64,
    /// Pairs of a frequency and the background power from that frequency on.
    backgrounds: Vec<(f64, f64)>,
}

/// Returns the number of calendar months up to a time. Each has 31 days here: a shorter one skips some in its middle,
/// so that first and last days keep their phase.
pub fn months(seconds: f64) -> f64 {
    let Ok(time) = jiff::Timestamp::from_second(seconds.floor() as i64) else { return seconds / MONTH };
    let date = jiff::tz::Offset::UTC.to_datetime(time).date();
    let day = date.day() - 1 + if date.day() > 18 { 31 - date.days_in_month() } else { 0 };
    f64::from(date.year()) * 12.0
        + f64::from(date.month())
        + (f64::from(day) + (seconds / DAY).rem_euclid(1.0)) / 31.0
}

/// Returns the periods of a record, the strongest first. `known` is in order of x. If x is `in_seconds`, the calendar's
/// periods are favoured.
pub fn find(known: &Known, spacing: Spacing, in_seconds: bool) -> Vec<f64> {
    if known.len() < LEAST_POINTS {
        return Vec::new();
    }
    let step = if spacing.even { spacing.step } else { spacing.step / 2.0 };
    let spectrum = Spectrum::of(known, step);
    let length = spectrum.whitened.len() as f64 * step;
    let calendar: Vec<f64> = CALENDAR.iter().filter(|_| in_seconds).map(|period| length / period).collect();
    let is_expected = |line: f64| calendar.iter().any(|expected| (line - expected).abs() < 0.5);

    let mut lines: Vec<f64> = spectrum.peaks(length / spacing.step / 2.0).collect();
    lines.retain(|&line| {
        spectrum.signal_to_noise(line)
            > CLEAR_RATIO + if is_expected(line) { 0.0 } else { UNEXPECTED_MARGIN + line.ln() }
    });
    lines.sort_by(|&a, &b| spectrum.raw_power(b).total_cmp(&spectrum.raw_power(a)));
    let (mut found, mut periods): (Vec<f64>, Vec<f64>) = (Vec::new(), Vec::new());
    for (rank, &line) in lines.iter().enumerate().take(MOST_LINES) {
        let is_leakage = |&stronger: &f64| {
            spectrum.power(line) * (PI * (line - stronger)).powi(2) < 30.0 * spectrum.power(stronger)
        };
        if found.len() == MOST_PERIODS
            || lines[..rank].iter().any(is_leakage)
            || found.iter().any(|&other| is_harmonic(line, other))
        {
            continue;
        }
        let frequency = spectrum.fundamental(line);
        if found.iter().any(|&other| is_harmonic(frequency, other)) {
            continue;
        }
        let steps = (length / frequency / spacing.step).round();
        let whole = spacing.even.then_some(length / spacing.step / steps);
        // A week is a whole number of days, in any unit.
        let multiple =
            found.iter().zip(&periods).find(|(other, _)| (3.0..50.0).contains(&(*other / frequency)));
        let multiple = multiple.map(|(other, period)| period * (other / frequency).round());
        let round: Vec<f64> = CALENDAR.iter().copied().filter(|_| in_seconds).chain(multiple).collect();
        let frequency =
            spectrum.refined(frequency, &Vec::from_iter(round.iter().map(|period| length / period)), whole);
        found.push(frequency);
        let exact = round.iter().find(|period| length / **period == frequency);
        periods.push(match exact {
            Some(&period) => period,
            None if Some(frequency) == whole => steps * spacing.step,
            None => length / frequency,
        });
    }
    // In weekly or monthly data, a short cycle is a whole number of steps. Any other short cycle is an alias.
    let is_weekly_or_coarser = in_seconds && spacing.even && spacing.step > 0.9 * WEEK;
    periods.retain(|period| {
        let steps = period / spacing.step;
        !is_weekly_or_coarser
            || steps > 12.5
            || (steps - steps.round()).abs() < 0.05
            || CALENDAR.contains(period)
    });
    periods
}

/// Returns whether a `line` is a multiple of a `fundamental` frequency. The harmonics of a cycle that is seen only a
/// few times would cover every line, so all but its first few must match closely.
fn is_harmonic(line: f64, fundamental: f64) -> bool {
    let multiple = (line / fundamental).round().max(1.0);
    let is_high = fundamental < 8.0 && multiple > 6.0;
    let tolerance = if is_high { 0.2 } else { (0.02 * line).min(0.15 * fundamental).max(0.6) };
    multiple <= 200.0 && (line - multiple * fundamental).abs() < tolerance
}

impl Spectrum {
    /// Interpolates the record at even steps, and takes its spectrum.
    fn of(known: &Known, step: f64) -> Self {
        let (first, last) = (known.x[0], known.x[known.len() - 1]);
        let nodes: Vec<f64> =
            (0..=((last - first) / step).round() as usize).map(|node| first + node as f64 * step).collect();
        let mut values = interpolate(known, &nodes);
        let height = line(&nodes, &values);
        values.iter_mut().zip(nodes).for_each(|(value, x)| *value -= height(x));
        let product = |lag: usize| values.iter().zip(&values[lag..]).map(|(a, b)| a * b).sum::<f64>();
        let autocorrelation = (product(1) / product(0).max(f64::MIN_POSITIVE)).max(0.0);
        let whitened: Vec<f64> = values.windows(2).map(|pair| pair[1] - autocorrelation * pair[0]).collect();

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
            // Powers are exponentially distributed, so their mean is the median over ln 2. The floor covers a record
            // with no noise, where only rounding is left.
            let median = quantile(power[bin(from - reach)..bin(from + 1.25 * reach)].to_vec(), 0.5);
            backgrounds.push((from, (median / LN_2).max(1e-12)));
            from += reach / 4.0;
        }
        Self { whitened, autocorrelation, power, bins_a_cycle, backgrounds }
    }

    /// Returns the greatest power within a third of the resolution of a frequency.
    fn power(&self, frequency: f64) -> f64 {
        let [low, high] = [-0.33, 0.33].map(|side| ((frequency + side) * self.bins_a_cycle).round() as usize);
        self.power.iter().skip(low).take(high - low + 1).copied().fold(0.0, f64::max)
    }

    fn background(&self, frequency: f64) -> f64 {
        self.backgrounds[self.backgrounds.partition_point(|&(from, _)| from <= frequency) - 1].1
    }

    /// Returns the ratio of the power at a frequency to its background.
    fn signal_to_noise(&self, frequency: f64) -> f64 {
        self.power(frequency) / self.background(frequency)
    }

    /// Returns the power at a frequency in the record before it was prewhitened.
    fn raw_power(&self, frequency: f64) -> f64 {
        let turn = TAU * frequency / self.whitened.len() as f64;
        self.power(frequency)
            / ((1.0 - self.autocorrelation).powi(2) + 4.0 * self.autocorrelation * (turn / 2.0).sin().powi(2))
    }

    /// Returns the frequencies of the local maxima of the power, up to the `highest`.
    fn peaks(&self, highest: f64) -> impl Iterator<Item = f64> {
        let is_peak = |&bin: &usize| {
            let next = self.power.get(bin + 1).unwrap_or(&0.0);
            self.power[bin] > self.power[bin - 1] && self.power[bin] >= *next
        };
        let frequencies = (1..self.power.len()).filter(is_peak).map(|bin| bin as f64 / self.bins_a_cycle);
        frequencies.filter(move |frequency| (LEAST_CYCLES..=highest + 0.01).contains(frequency))
    }

    /// Returns the fundamental frequency of a line. A cycle's second to fourth harmonic may be stronger than its first.
    fn fundamental(&self, line: f64) -> f64 {
        let is_peak = |trial: f64| self.power(trial) > self.power(trial - 1.0).max(self.power(trial + 1.0));
        let mut lower = (2..=4).rev().map(|harmonic| line / f64::from(harmonic));
        lower
            .find(|&trial| trial >= 3.0 && self.signal_to_noise(trial) > 1.5 * CLEAR_RATIO && is_peak(trial))
            .unwrap_or(line)
    }

    /// Returns the nearby frequency whose harmonics fit best. One of the `calendar`, or one whose period is a `whole`
    /// number of steps, is preferred if it fits about as well.
    fn refined(&self, frequency: f64, calendar: &[f64], whole: Option<f64>) -> f64 {
        let (mut best, mut left, mut reach) = (frequency, self.unexplained(frequency), 0.2);
        for _ in 0..4 {
            let [below, above] = [best - reach, best + reach].map(|trial| self.unexplained(trial));
            let bend = (below + above - 2.0 * left).max(f64::MIN_POSITIVE);
            let next = best + reach * ((below - above) / (2.0 * bend)).clamp(-1.0, 1.0);
            let unexplained = self.unexplained(next);
            (best, left) = if unexplained < left { (next, unexplained) } else { (best, left) };
            reach /= 4.0;
        }
        // A real cycle's phase wanders, which moves its line by more than noise does.
        let chance = self.background(frequency).min(left / self.whitened.len() as f64 * 30.0);
        let tolerance = (6.0 * chance).max(0.02 * left);
        let expected = calendar
            .iter()
            .map(|&trial| (trial, 4.0 * tolerance))
            .chain(whole.map(|trial| (trial, tolerance)));
        let mut near = expected.filter(|(trial, _)| (trial - best).abs() < 0.6);
        near.find(|&(trial, tolerance)| self.unexplained(trial) < left + tolerance)
            .map_or(best, |(trial, _)| trial)
    }

    /// Returns the residual sum of squares of a fit of a straight line and a frequency's first harmonics.
    fn unexplained(&self, frequency: f64) -> f64 {
        const SIZE: usize = 2 + 2 * HARMONICS;
        const CHUNK: usize = 4096;
        let count = self.whitened.len() as f64;
        // Over many cycles the terms are all but orthogonal.
        let (turn, is_long) = (TAU * frequency / count, count > 20_000.0 && frequency > 20.0);
        // Harmonics past half the sampling rate would alias onto other lines, so they are masked out.
        let mask =
            |harmonic: usize| f64::from(harmonic == 1 || harmonic as f64 * frequency.round() < count / 2.0);
        let mask: [f64; HARMONICS + 1] = std::array::from_fn(mask);
        let rotate = |(a, b): (f64, f64), (c, d): (f64, f64)| (a * d + b * c, b * d - a * c);
        let sums = self.whitened.par_chunks(CHUNK).enumerate().map(|(chunk, values)| {
            let (mut sums, mut row) = ([[0.0; SIZE + 1]; SIZE + 1], [1.0; SIZE + 1]);
            let (mut wave, step) = ((turn * (chunk * CHUNK) as f64).sin_cos(), turn.sin_cos());
            for (node, &value) in (chunk * CHUNK..).zip(values) {
                let mut overtone = wave;
                for harmonic in 1..=HARMONICS {
                    (row[2 * harmonic], row[2 * harmonic + 1]) =
                        (mask[harmonic] * overtone.0, mask[harmonic] * overtone.1);
                    overtone = rotate(overtone, wave);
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
        let total = |row: usize, column: usize| sums.iter().map(|chunk| chunk[row][column]).sum::<f64>();
        let cell = |row: usize, column: usize| {
            total(row, column) + f64::from(row == column) * count * if is_long { 0.5 } else { 1e-9 }
        };
        let weights = solve(cell, (0..SIZE).map(|row| total(row, SIZE)).collect());
        let explained: f64 = weights.iter().enumerate().map(|(row, weight)| weight * total(row, SIZE)).sum();
        (total(SIZE, SIZE) - explained).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::Random;

    fn periods(count: u32, step: f64, mut y: impl FnMut(f64) -> f64) -> Vec<f64> {
        let x = Vec::from_iter((0..count).map(|row| f64::from(row) * step));
        let known = Known { columns: 1, y: (0..count).map(|row| y(row.into())).collect(), x };
        find(&known, Spacing { step, even: true }, step > 1.0)
    }

    #[test]
    fn a_tide_is_found_and_a_random_walk_has_no_period() {
        let (mut random, mut sum) = (Random::new(0, 0), 0.0);
        let found = periods(500, 1.0, |x| (TAU * x / 12.42).sin() + 0.2 * random.normal());
        assert_eq!(found.len(), 1);
        assert_relative_eq!(found[0], 12.42, max_relative = 1e-3);
        assert_eq!(periods(500, 1.0, |_| (sum += random.normal(), sum).1), [0.0; 0]);
    }

    #[test]
    fn months_have_a_year_but_no_cycle_of_some_days() {
        assert_eq!(periods(240, MONTH, |x| (TAU * x / 12.0).sin() + (TAU * x / 2.383).sin()), [YEAR]);
    }
}
