//! The days of the week and the times of day that a log keeps, such as a shop's opening hours.

use jiff::tz::TimeZone;

use super::step::common_divisor;
use super::time::{DAY, offset_in};
use super::{Step, XColumn};
use crate::Axis;

/// Only the last weeks count, since opening hours change.
const WEEKS: f64 = 12.0;
/// A time is closed only if it was missed so often. For a Saturday or a Sunday, twice will do.
const LEAST_MISSES: usize = 3;
/// A closed time may have a reading once in so many turns, such as a Sunday before Christmas.
const EXCEPTIONS: usize = 10;
/// The greatest chance that gaps which fall at random would leave some time closed.
const CHANCE: f64 = 0.05;
/// A log has a reading at one in so many of its steps, or more. That also bounds the work.
const SPARSEST: f64 = 50.0;
const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// The weekday of 1 January 1970.
const THURSDAY: i64 = 3;

pub struct Timetable {
    /// In seconds. It divides a day.
    step: f64,
    clock: Clock,
    /// For each step of a week, from the first one on Monday.
    open: Vec<bool>,
}

/// Numbers the steps, from a Monday on.
struct Clock {
    zone: Option<TimeZone>,
    offset: i32,
    /// The local time of step 0.
    start: f64,
}

/// How often a time came round, and how often it had a reading.
#[derive(Clone, Copy, Default)]
struct Tally {
    turns: usize,
    kept: usize,
}

impl Tally {
    fn add(&mut self, is_kept: bool) {
        self.turns += 1;
        self.kept += usize::from(is_kept);
    }
}

impl Clock {
    fn local(&self, x: f64) -> f64 {
        x + f64::from(self.zone.as_ref().map_or(self.offset, |zone| offset_in(zone, x)))
    }

    fn number(&self, x: f64, step: f64) -> i64 {
        ((self.local(x) - self.start) / step).round() as i64
    }
}

impl Timetable {
    /// That of readings at `x`, in order and mostly a `usual` step apart. `None` if they keep all days and hours.
    pub fn of(x: &[f64], usual: Step, column: &XColumn) -> Option<Self> {
        let (Some(Axis::Date { offset }), Step::Fixed(usual), &last) = (column.axis, usual, x.last()?) else {
            return None;
        };
        let x = &x[x.partition_point(|&x| x <= last - WEEKS * 7.0 * DAY)..];
        let steps = || x.windows(2).map(|pair| pair[1] - pair[0]);
        let is_whole = |step: &f64| (step / usual - (step / usual).round()).abs() < 0.2;
        // Mondays, Wednesdays and Fridays are no whole steps apart, but they are whole days.
        let is_even = 10 * steps().filter(is_whole).count() >= 9 * steps().count();
        let step = if is_even { usual } else { steps().map(f64::round).fold(DAY, common_divisor) };
        if usual >= 6.0 * DAY
            || step < 1.0
            || DAY % step != 0.0
            || (last - x[0]) / step > SPARSEST * x.len() as f64
        {
            return None;
        }

        let mut clock = Clock { zone: column.zone.clone(), offset: offset.unwrap_or(0), start: 0.0 };
        // A clock that jitters may put the first reading of a day just before midnight.
        let slack = (step / 10.0).min(60.0);
        clock.start = (clock.local(last) + slack).rem_euclid(step) - slack - THURSDAY as f64 * DAY;
        let mut numbers = Vec::from_iter(x.iter().map(|&x| clock.number(x, step)));
        numbers.sort_unstable();
        numbers.dedup();
        let open = open_steps(&numbers, (DAY / step) as i64)?;
        let table = Self { step, clock, open };
        // A logger that restarted between its usual times has half of its readings on each of two grids.
        let is_filled = || 4 * numbers.len() >= 3 * table.count(x[0], last);
        (is_even || is_filled()).then_some(table)
    }

    pub fn step(&self) -> Step {
        Step::Fixed(self.step)
    }

    pub fn keeps(&self, x: f64) -> bool {
        self.open[self.clock.number(x, self.step).rem_euclid(self.open.len() as i64) as usize]
    }

    /// The share of all steps that it keeps.
    pub fn share(&self) -> f64 {
        self.open.iter().filter(|&&open| open).count() as f64 / self.open.len() as f64
    }

    /// The steps that it keeps from `first` to `last`.
    fn count(&self, first: f64, last: f64) -> usize {
        let steps = ((last - first) / self.step).round() as usize;
        (0..=steps).filter(|&number| self.keeps(first + number as f64 * self.step)).count()
    }

    /// What it leaves out, such as "Saturdays and Sundays".
    pub fn closed(&self) -> String {
        let days = || self.open.chunks(self.open.len() / 7);
        let closed = days().zip(DAY_NAMES).filter(|(day, _)| !day.contains(&true));
        let mut parts = Vec::from_iter(closed.map(|(_, name)| format!("{name}s")));
        parts.extend(
            days().any(|day| day.contains(&true) && day.contains(&false)).then(|| "some times of day".into()),
        );
        match &parts[..] {
            [some @ .., last] if !some.is_empty() => format!("{} and {last}", some.join(", ")),
            _ => parts.concat(),
        }
    }
}

/// For each step of a week, whether it is kept by a log that has readings at these step `numbers`. `None` if all are.
fn open_steps(numbers: &[i64], per_day: i64) -> Option<Vec<bool>> {
    let (first, last) = (*numbers.first()?, *numbers.last()?);
    if last - first < numbers.len() as i64 {
        return None;
    }
    let (mut days, mut times) = ([Tally::default(); 7], vec![Tally::default(); per_day as usize]);
    let (mut slots, mut readings) = (vec![Tally::default(); 7 * times.len()], numbers.iter().peekable());
    for day in first.div_euclid(per_day)..=last.div_euclid(per_day) {
        let (start, weekday) = (day * per_day, day.rem_euclid(7) as usize);
        let is_kept = readings.peek().is_some_and(|&&next| next < start + per_day);
        days[weekday].add(is_kept);
        // A day without readings tells nothing of the hours.
        for number in (start.max(first)..(start + per_day).min(last + 1)).filter(|_| is_kept) {
            let (time, is_kept) = ((number - start) as usize, readings.next_if_eq(&&number).is_some());
            slots[weekday * times.len() + time].add(is_kept);
            times[time].add(is_kept);
        }
    }
    let days = closed(&days, |weekday| if weekday >= 5 { 2 } else { LEAST_MISSES });
    let [times, slots] = [times, slots].map(|tallies| closed(&tallies, |_| LEAST_MISSES));
    let open =
        (0..slots.len()).map(|slot| !(days[slot / times.len()] || times[slot % times.len()] || slots[slot]));
    Some(Vec::from_iter(open)).filter(|open| open.contains(&false) && open.contains(&true))
}

/// For each time, whether it was missed at least its `least_misses`, and more surely than the log's other gaps explain.
fn closed(tallies: &[Tally], least_misses: impl Fn(usize) -> usize) -> Vec<bool> {
    let is_rare = |tally: &Tally| EXCEPTIONS * tally.kept <= tally.turns;
    let others = tallies.iter().filter(|tally| !is_rare(tally));
    let [turns, kept] = others.fold([0, 0], |[turns, kept], tally| [turns + tally.turns, kept + tally.kept]);
    // Laplace's rule: a log with no gap so far may still have one.
    let gap_chance = (turns - kept + 1) as f64 / (turns + 2) as f64;
    let is_closed = |(index, tally): (usize, &Tally)| {
        let misses = tally.turns - tally.kept;
        // An upper bound on the binomial tail, over all times.
        let log_chance = tally.kept as f64 * (tally.turns as f64).ln() + misses as f64 * gap_chance.ln();
        is_rare(tally) && misses >= least_misses(index) && log_chance < (CHANCE / tallies.len() as f64).ln()
    };
    tallies.iter().enumerate().map(is_closed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    /// Monday, 4 March 2024.
    const START: f64 = 19_786.0 * DAY;
    const HOUR: f64 = 3600.0;

    /// For a log that has some of so many steps.
    fn found(step: f64, steps: usize, mut has: impl FnMut(usize) -> bool) -> Option<Timetable> {
        let x = Vec::from_iter(
            (0..steps).filter(|&number| has(number)).map(|number| START + number as f64 * step),
        );
        let axis = Axis::Date { offset: None };
        Timetable::of(&x, Step::usual(&x, axis)?, &XColumn { axis: Some(axis), ..XColumn::default() })
    }

    #[test]
    fn closed_days_are_found_among_holidays_and_exceptions() {
        let closed = |days, has: fn(usize) -> bool| found(DAY, days, has).unwrap().closed();
        assert_eq!(closed(19, |day| day % 7 < 5), "Saturdays and Sundays");
        assert_eq!(closed(140, |day| (day % 7 < 6 && day % 23 != 0) || day == 104), "Sundays");
        assert_eq!(
            closed(70, |day| [0, 2, 4].contains(&(day % 7))),
            "Tuesdays, Thursdays, Saturdays and Sundays"
        );
        assert_eq!(closed(400, |day| day % 7 < 5 || (day > 370 && day % 7 == 5)), "Sundays");
    }

    #[test]
    fn each_day_may_have_its_own_hours() {
        let is_open = |hour: usize| (9..[18, 18, 18, 20, 18, 13, 0][hour / 24 % 7]).contains(&(hour % 24));
        let table = found(HOUR, 5 * 168, is_open).unwrap();
        assert!((0..168).all(|hour| table.keeps(START + (1680 + hour) as f64 * HOUR) == is_open(hour)));
        assert_eq!(table.closed(), "Sundays and some times of day");
        let twice_a_day = found(HOUR, 300, |hour| [8, 17].contains(&(hour % 24))).unwrap();
        assert_eq!((twice_a_day.step(), twice_a_day.share()), (Step::Fixed(3.0 * HOUR), 0.25));
    }

    #[test]
    fn gaps_outages_and_coarse_steps_close_nothing() {
        let mut random = Random::new(0, 0);
        for (step, steps) in [(DAY, 30), (DAY, 200), (HOUR, 100), (HOUR, 700), (600.0, 3000)] {
            for chance in [0.02, 0.2, 0.5, 0.8] {
                assert!(found(step, steps, |_| !random.chance(chance)).is_none(), "{step} {steps} {chance}");
            }
            assert!(found(step, steps, |number| !(steps / 5..steps * 4 / 5).contains(&number)).is_none());
        }
        for step in [5.0 * HOUR, 2.0 * DAY, 7.0 * DAY, 30.0 * DAY] {
            assert!(found(step, 100, |number| number != 90).is_none(), "{step}");
        }
        assert!(found(1200.0, 3000, |number| number % 3 == usize::from(number > 1500)).is_none());
    }
}
