//! Measures how fast a device works, so that each submit can be kept short.
//!
//! Windows resets a GPU that stays in one submit for two seconds, and the desktop stutters long before that. Devices
//! differ a thousandfold in speed, so no fixed amount of work suits them all.

use std::time::{Duration, Instant};

/// The time that the work of one submit is planned for.
pub const SUBMIT_SECONDS: f64 = 0.06;
/// The operations a second that are assumed until some have been timed. The weakest GPUs reach about this.
const ASSUMED_RATE: f64 = 1e10;
/// The most that one measurement may multiply the rate by. If the host notices the previous submit's end late, the
/// next submit looks too fast.
const MOST_GROWTH: f64 = 2.0;

/// An estimate of a device's speed. Operations are counted from the start,
/// so a count also marks a place in the device's queue.
#[derive(Debug)]
pub struct Pace {
    /// In operations a second.
    rate: f64,
    is_fixed: bool,
    is_measured: bool,
    /// The device has been busy since this time, when it had done so many operations.
    busy_since: Option<(Instant, u64)>,
}

impl Pace {
    pub fn new(fixed_rate: Option<f64>) -> Self {
        let is_fixed = fixed_rate.is_some();
        Self { rate: fixed_rate.unwrap_or(ASSUMED_RATE), is_fixed, is_measured: is_fixed, busy_since: None }
    }

    /// Returns the operations that one submit may hold.
    pub fn budget(&self) -> u64 {
        (self.rate * SUBMIT_SECONDS).max(1.0) as u64
    }

    /// Returns whether to wait for a submit of so many operations, in order to learn the rate before a second one is sized.
    pub fn wants_to_time(&self, operations: u64) -> bool {
        !self.is_measured && operations >= self.budget() / 4
    }

    /// Notes that an idle device gets work now, having done so many operations.
    pub fn started(&mut self, now: Instant, done: u64) {
        self.reached(now, done, false);
        self.busy_since = Some((now, done));
    }

    /// Notes that the device has done so many operations. Unless the host `has_waited` for them, they may have ended
    /// long ago, and then they give only a least rate.
    pub fn reached(&mut self, now: Instant, done: u64, has_waited: bool) {
        let Some((since, before)) = self.busy_since.filter(|&(_, before)| done > before) else { return };
        let (operations, seconds) = (done - before, (now - since).as_secs_f64());
        let seen = (operations as f64 / seconds).min(MOST_GROWTH * self.rate);
        // The time of a short submit is mostly latency, so it too gives only a least rate.
        let is_exact = has_waited && seconds > SUBMIT_SECONDS / 2.0;
        self.is_measured |= has_waited && self.wants_to_time(operations);
        self.set_rate(if is_exact { seen } else { seen.max(self.rate) });
        if has_waited {
            self.busy_since = Some((now, done));
        }
    }

    /// Notes the time of some work that ran alone.
    pub fn timed(&mut self, operations: u64, time: Duration) {
        self.set_rate(operations as f64 / time.as_secs_f64().max(1e-6));
        self.is_measured = true;
    }

    fn set_rate(&mut self, rate: f64) {
        if !self.is_fixed {
            self.rate = rate;
        }
    }
}

/// Returns the number of workgroups for a dispatch's next slice, given the last one's number and time.
pub fn next_slice(workgroups: usize, time: Duration) -> usize {
    // Workgroups differ in cost, so a slice aims lower than a whole submit, and grows gradually.
    let factor = (SUBMIT_SECONDS / 2.0 / time.as_secs_f64()).min(4.0);
    ((workgroups as f64 * factor) as usize).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the seconds of each full submit on a simulated device, which has one of these `rates` for each.
    fn submit_times(rates: &[f64]) -> Vec<f64> {
        let (mut pace, mut now, mut done) = (Pace::new(None), Instant::now(), 0);
        pace.started(now, 0);
        let submit = |rate: &f64| {
            let seconds = pace.budget() as f64 / rate;
            (now, done) = (now + Duration::from_secs_f64(seconds), done + pace.budget());
            pace.reached(now, done, true);
            seconds
        };
        rates.iter().map(submit).collect()
    }

    #[test]
    fn submits_settle_on_the_planned_time_on_any_device() {
        for rate in [1e8, 1e10, 3e13] {
            let times = submit_times(&[rate; 20]);
            assert!(times[1..].iter().all(|&seconds| seconds < 1.01 * SUBMIT_SECONDS), "{times:?}");
            assert!(times[19] > 0.99 * SUBMIT_SECONDS, "{times:?}");
        }
    }

    #[test]
    fn a_device_that_slows_down_gets_one_long_submit() {
        let times = submit_times(&[1e10, 1e10, 1e9, 1e9, 1e9]);
        assert_eq!(times.iter().filter(|&&seconds| seconds > 1.01 * SUBMIT_SECONDS).count(), 1);
    }

    #[test]
    fn a_host_that_looks_late_does_not_lower_the_rate() {
        let (mut pace, start) = (Pace::new(None), Instant::now());
        let budget = pace.budget();
        pace.started(start, 0);
        pace.reached(start + Duration::from_secs(9), budget, false);
        pace.started(start + Duration::from_secs(10), budget);
        assert_eq!(pace.budget(), budget);
    }
}
