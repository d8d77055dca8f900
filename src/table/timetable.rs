//! Finds the days of the week and the times of day at which a log has readings, such as a shop's opening hours.

use jiff::tz::TimeZone;

use super::step::common_divisor;
use super::time::{DAY, offset_in};
use super::{Step, XColumn};
use crate::Axis;

/// The number of most recent weeks that are looked at, since opening hours change.
const WEEKS: f64 = 12.0;
/// The fewest occurrences without a reading that make a time closed.
const LEAST_MISSES: usize = 3;
/// The fewest occurrences without a reading that make a Saturday or a Sunday closed.
const LEAST_WEEKEND_MISSES: usize = 2;
/// A closed time may have a reading once in this many occurrences, such as on a Sunday before Christmas.
const EXCEPTIONS: usize = 10;
/// The significance level: the greatest chance that gaps which fall at random would make some time seem closed.
const SIGNIFICANCE: f64 = 0.05;
/// The most steps for each reading in a log that can have a timetable. That also bounds the work.
const SPARSEST: f64 = 50.0;
const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// The weekday of 1 January 1970, where Monday is 0.
const THURSDAY: i64 = 3;
/// The first day of the weekend, where Monday is 0.
const SATURDAY: usize = 5;

/// The steps of a week at which a log has readings.
pub struct Timetable {
    /// The length of a step in seconds, which divides a day.
    step: f64,
    clock: Clock,
    /// Whether the log is open at each step of a week, from the first one on Monday.
    open: Vec<bool>,
}

/// Numbers the steps, from a Monday on.
struct Clock {
    zone: Option<TimeZone>,
    /// The offset from UTC in seconds, for a column that has no time zone.
    offset: i32,
    /// The local time of step 0.
    start: f64,
}

/// The record of one weekday, time of day or step of the week.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The number of times that it came round.
    occurrences: usize,
    /// The number of those that had a reading.
    readings: usize,
}

impl Tally {
    fn add(&mut self, has_reading: bool) {
        self.occurrences += 1;
        self.readings += usize::from(has_reading);
    }
}

impl Clock {
    /// Returns an instant as seconds on the local clock.
    fn local(&self, x: f64) -> f64 {
        x + f64::from(self.zone.as_ref().map_or(self.offset, |zone| offset_in(zone, x)))
    }

    /// Returns the number of the step that is nearest to `x`.
    fn number(&self, x: f64, step: f64) -> i64 {
        ((self.local(x) - self.start) / step).round() as i64
    }
}

impl Timetable {
    /// Returns the timetable of readings at `x`, which are in order and mostly a `usual` step apart. It returns `None`
    /// if they show no closed days or hours.
    pub fn of(x: &[f64], usual: Step, column: &XColumn) -> Option<Self> {
        let (Some(Axis::Date { offset }), Step::Fixed(usual), &last) = (column.axis, usual, x.last()?) else {
            return None;
        };
        let x = &x[x.partition_point(|&x| x <= last - WEEKS * 7.0 * DAY)..];
        let steps = || x.windows(2).map(|pair| pair[1] - pair[0]);
        let is_whole = |step: &f64| (step / usual - (step / usual).round()).abs() < 0.2;
        // Mondays, Wednesdays and Fridays are not a whole number of usual steps apart, but they are whole days apart.
        // Such a log takes the greatest step that divides a day and all its intervals.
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
        let timetable = Self { step, clock, open };
        // A logger that restarted between its usual times has half of its readings on each of two grids. That is no
        // timetable, and it shows in that too few of the open steps have a reading.
        let is_filled = || 4 * numbers.len() >= 3 * timetable.count(x[0], last);
        (is_even || is_filled()).then_some(timetable)
    }

    /// Returns the step of the timetable, which may be shorter than the log's usual step.
    pub fn step(&self) -> Step {
        Step::Fixed(self.step)
    }

    /// Returns whether the timetable is open at the step nearest to `x`.
    pub fn keeps(&self, x: f64) -> bool {
        self.open[self.clock.number(x, self.step).rem_euclid(self.open.len() as i64) as usize]
    }

    /// Returns the share of a week's steps that are open.
    pub fn share(&self) -> f64 {
        self.open.iter().filter(|&&open| open).count() as f64 / self.open.len() as f64
    }

    /// Returns the number of open steps from `first` to `last`.
    fn count(&self, first: f64, last: f64) -> usize {
        let steps = ((last - first) / self.step).round() as usize;
        (0..=steps).filter(|&number| self.keeps(first + number as f64 * self.step)).count()
    }

    /// Returns the closed times in the words of a message, such as "Saturdays and Sundays".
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

/// Returns whether each step of a week is open, for a log that has readings at these step `numbers`. It returns `None`
/// if all steps are open, or none is.
fn open_steps(numbers: &[i64], per_day: i64) -> Option<Vec<bool>> {
    let (first, last) = (*numbers.first()?, *numbers.last()?);
    if last - first < numbers.len() as i64 {
        return None;
    }
    let (mut days, mut times) = ([Tally::default(); 7], vec![Tally::default(); per_day as usize]);
    let (mut slots, mut remaining) = (vec![Tally::default(); 7 * times.len()], numbers.iter().peekable());
    for day in first.div_euclid(per_day)..=last.div_euclid(per_day) {
        let (start, weekday) = (day * per_day, day.rem_euclid(7) as usize);
        let has_reading = remaining.peek().is_some_and(|&&next| next < start + per_day);
        days[weekday].add(has_reading);
        // A day without readings tells nothing of the hours.
        for number in (start.max(first)..(start + per_day).min(last + 1)).filter(|_| has_reading) {
            let (time, has_reading) = ((number - start) as usize, remaining.next_if_eq(&&number).is_some());
            slots[weekday * times.len() + time].add(has_reading);
            times[time].add(has_reading);
        }
    }
    let days = closed(&days, |weekday| if weekday >= SATURDAY { LEAST_WEEKEND_MISSES } else { LEAST_MISSES });
    let [times, slots] = [times, slots].map(|tallies| closed(&tallies, |_| LEAST_MISSES));
    let open =
        (0..slots.len()).map(|slot| !(days[slot / times.len()] || times[slot % times.len()] || slots[slot]));
    Some(Vec::from_iter(open)).filter(|open| open.contains(&false) && open.contains(&true))
}

/// Returns whether each time is closed: it was missed at least its `least_misses` times, and more often than the log's
/// other gaps explain.
fn closed(tallies: &[Tally], least_misses: impl Fn(usize) -> usize) -> Vec<bool> {
    let is_rare = |tally: &Tally| EXCEPTIONS * tally.readings <= tally.occurrences;
    let others = tallies.iter().filter(|tally| !is_rare(tally));
    let [occurrences, readings] = others.fold([0, 0], |[occurrences, readings], tally| {
        [occurrences + tally.occurrences, readings + tally.readings]
    });
    // This is Laplace's rule of succession, since a log with no gap so far may still have one.
    let gap_chance = (occurrences - readings + 1) as f64 / (occurrences + 2) as f64;
    let is_closed = |(index, tally): (usize, &Tally)| {
        let misses = tally.occurrences - tally.readings;
        // This bounds the binomial tail from above. The level is divided among all times (Bonferroni's correction).
        let log_chance =
            tally.readings as f64 * (tally.occurrences as f64).ln() + misses as f64 * gap_chance.ln();
        is_rare(tally)
            && misses >= least_misses(index)
            && log_chance < (SIGNIFICANCE / tallies.len() as f64).ln()
    };
    tallies.iter().enumerate().map(is_closed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    /// The start of Monday, 4 March 2024.
    const START: f64 = 19_786.0 * DAY;
    const HOUR: f64 = 3600.0;

    /// Returns the timetable of a log that has a reading at those of its `steps` for which `has` is true.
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
