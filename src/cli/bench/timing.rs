//! Wall-clock timing in samples.

use std::time::Instant;

use anyhow::Result;

/// Calls are grouped into samples this long, so that the wait for the device is not what is timed.
const SAMPLE_SECONDS: f64 = 0.05;
/// Slow calls may take this many times the budget to reach three samples.
const OVERRUN: f64 = 8.0;

/// The time of one call, summarised over samples.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Timing {
    pub median_seconds: f64,
    /// Half the range between the quartiles, as a share of the median. One sample has none.
    pub spread: Option<f64>,
    pub samples: usize,
}

impl Timing {
    /// Times `run(calls)`, which has been warmed up and returns once its calls are done, for about `budget` seconds.
    pub fn measure(budget: f64, mut run: impl FnMut(usize) -> Result<()>) -> Result<Self> {
        let (mut samples, mut calls, mut spent) = (Vec::new(), 1, 0.0);
        while samples.is_empty() || spent < budget * if samples.len() < 3 { OVERRUN } else { 1.0 } {
            let start = Instant::now();
            run(calls)?;
            let seconds = start.elapsed().as_secs_f64();
            if seconds < SAMPLE_SECONDS.min(budget) {
                // Any samples so far were long only by accident, such as a driver compiling late.
                (samples, calls, spent) = (Vec::new(), 2 * calls, 0.0);
            } else {
                samples.push(seconds / calls as f64);
                spent += seconds;
            }
        }
        Ok(Self::of(samples))
    }

    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quantile = |share: f64| {
            let place = share * (samples.len() - 1) as f64;
            let (below, above) = (samples[place.floor() as usize], samples[place.ceil() as usize]);
            below + place.fract() * (above - below)
        };
        let spread = (samples.len() > 1).then(|| (quantile(0.75) - quantile(0.25)) / 2.0 / quantile(0.5));
        Self { median_seconds: quantile(0.5), spread, samples: samples.len() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let timing = Timing::of(vec![5.0, 900.0, 4.0, 1.0, 3.0]);
        assert_eq!(timing, Timing { median_seconds: 4.0, spread: Some(0.25), samples: 5 });
        assert_eq!(Timing::of(vec![1.0, 3.0]).median_seconds, 2.0);
        assert_eq!(Timing::of(vec![7.0]).spread, None);
    }
}
