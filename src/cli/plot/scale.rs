//! One axis of a panel: its range, and round places on it in numbers, clock times or dates.

use cnp_wgpu::{Axis, Column};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const MONTH: f64 = 30.44 * DAY;
const SECONDS: [f64; 6] = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
const HOURS: [f64; 9] = [1.0, 2.0, 3.0, 6.0, 12.0, 24.0, 48.0, 168.0, 336.0];

/// One axis of a panel.
#[derive(Clone)]
pub struct Scale {
    pub title: String,
    axis: Axis,
    pub range: [f64; 2],
}

/// A labelled place on an axis.
pub struct Tick {
    pub value: f64,
    pub label: String,
}

impl Scale {
    /// Returns a scale that holds `values`, with a `margin` at each end as a share of their range.
    pub fn new(title: &str, axis: Axis, values: impl IntoIterator<Item = f64>, margin: f64) -> Self {
        let finite: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
        let range = Column::new(title).fitted(finite.into_iter()).range;
        let [low, high] = range.unwrap_or([0.0, 1.0]).map(|end| end.clamp(-1e300, 1e300));
        let room =
            if high > low { margin * (high - low) } else { (0.05 * low.abs()).max(f64::from(low == 0.0)) };
        Self { title: title.into(), axis, range: [low - room, high + room] }
    }

    /// Returns where a value lies on the scale, from 0 at the low end to 1 at the high one.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.range[0]) / (self.range[1] - self.range[0])
    }

    /// Returns as many ticks at round places as fit in a `length`, where each label takes `room(label)`.
    pub fn ticks(&self, length: f64, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let fits = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| {
                length * (self.share(pair[1].value) - self.share(pair[0].value)) >= room(&pair[0].label)
            })
        };
        let tries =
            (1..=12).rev().map(|count| self.ticks_apart((self.range[1] - self.range[0]) / f64::from(count)));
        tries.into_iter().find(fits).unwrap_or_default()
    }

    /// Returns a few ticks for a scale of logarithms to base 10. Each holds a round value, and not its logarithm.
    pub fn logarithmic_ticks(&self) -> Vec<Tick> {
        const MOST: usize = 6;
        let [low, high] = self.range;
        if high - low < 1.0 {
            return Self::new("", Axis::Number, self.range.map(|end| 10f64.powf(end)), 0.0)
                .ticks(1.0, |_| 0.16);
        }
        let round = |factors: &[u8], stride: usize| -> Vec<f64> {
            let powers = (low.floor() as i32..=high as i32 + 1).step_by(stride);
            let values = powers.flat_map(|power| {
                factors.iter().filter_map(move |factor| format!("{factor}e{power}").parse().ok())
            });
            values.filter(|value: &f64| (low..=high).contains(&value.log10())).collect()
        };
        let some = [round(&[1, 2, 5], 1), round(&[1, 3], 1)].into_iter().find(|values| values.len() <= MOST);
        let values = some.unwrap_or_else(|| round(&[1], ((high - low) / MOST as f64).ceil() as usize));
        values.into_iter().map(|value| Tick { value, label: Axis::Number.text(value) }).collect()
    }

    /// Returns ticks at round numbers, clock times or dates that are at least about `least` apart.
    fn ticks_apart(&self, least: f64) -> Vec<Tick> {
        let offset = match self.axis {
            Axis::TimeOfDay => 0.0,
            Axis::Date { offset } => f64::from(offset.unwrap_or(0)),
            _ => return self.numbers(least),
        };
        let local = self.range.map(|end| end + offset);
        let clock = SECONDS.into_iter().chain(SECONDS.map(|n| 60.0 * n)).chain(HOURS.map(|n| HOUR * n));
        let step = clock.into_iter().find(|&step| step >= least).filter(|_| least > 0.5);
        let places = match step {
            None if least > DAY => months(local, least),
            _ => multiples(local, step.unwrap_or(round_step(least))),
        };
        let step = step.unwrap_or(least);
        let style = match step {
            _ if step < 60.0 => "%H:%M:%S%.f",
            _ if step < DAY && local[1] - local[0] <= DAY => "%H:%M",
            _ if step < DAY => "%b %-d %H:%M",
            _ if step <= 14.0 * DAY => "%b %-d",
            _ if step <= 6.0 * MONTH => "%b %Y",
            _ => "%Y",
        };
        let label = |place: f64| match self.axis {
            Axis::TimeOfDay if step >= 60.0 => self.axis.text(place).strip_suffix(":00").map(String::from),
            Axis::TimeOfDay => Some(self.axis.text(place)),
            _ => instant(place).map(|time| time.strftime(style).to_string()),
        };
        let places = places.into_iter().filter(|&place| self.axis != Axis::TimeOfDay || place >= 0.0);
        places.filter_map(|place| Some(Tick { value: place - offset, label: label(place)? })).collect()
    }

    fn numbers(&self, least: f64) -> Vec<Tick> {
        let (step, power) = (round_step(least), |value: f64| value.log10().floor() as i32);
        let largest = power(self.range[0].abs().max(self.range[1].abs()));
        let label = |value: f64| match power(step) {
            _ if value == 0.0 => "0".into(),
            last if largest < -4 || last > 6 => format!("{value:.*e}", (largest - last).max(0) as usize),
            last => format!("{value:.*}", (-last).max(0) as usize),
        };
        multiples(self.range, step).into_iter().map(|value| Tick { value, label: label(value) }).collect()
    }

    /// Returns the title. For a short range of dates it adds the day or the year, which the labels leave out.
    pub fn caption(&self) -> String {
        match self.axis {
            Axis::Date { offset } if self.range[1] - self.range[0] < 6.0 * MONTH => {
                let middle = instant(self.range[0].midpoint(self.range[1]) + f64::from(offset.unwrap_or(0)));
                let style = if self.range[1] - self.range[0] <= DAY { "%Y-%m-%d" } else { "%Y" };
                middle.map_or(self.title.clone(), |time| format!("{} ({})", self.title, time.strftime(style)))
            }
            _ => self.title.clone(),
        }
    }
}

fn instant(seconds: f64) -> Option<Timestamp> {
    Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()
}

/// Returns the smallest number that is 1, 2 or 5 times a power of ten and at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|n| n * power).into_iter().find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// Returns the multiples of `step` in a range, up to 16 of them.
fn multiples([low, high]: [f64; 2], step: f64) -> Vec<f64> {
    let first = (low / step - 1e-9).ceil();
    (0..16).map(|i| (first + f64::from(i)) * step).filter(|&place| place <= high + 1e-9 * step).collect()
}

/// Returns the starts of months or years in a range, at least about `least` seconds apart.
fn months([low, high]: [f64; 2], least: f64) -> Vec<f64> {
    let step = [1.0, 2.0, 3.0, 6.0].into_iter().find(|n| n * MONTH >= least);
    let step = step.unwrap_or(12.0 * round_step((least / MONTH / 12.0).max(1.0)));
    let count = |end: f64| 1970.0 * 12.0 + end / MONTH;
    let start = |count: f64| {
        let date = Date::new(count.div_euclid(12.0) as i16, count.rem_euclid(12.0) as i8 + 1, 1).ok()?;
        Some(Offset::UTC.to_timestamp(date.into()).ok()?.as_second() as f64)
    };
    let counts = multiples([count(low) - 1.0, count(high) + 1.0], step);
    counts.into_iter().filter_map(start).filter(|place| (low..=high).contains(place)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, low: f64, high: f64) -> String {
        let ticks = Scale::new("", axis, [low, high], 0.0).ticks(100.0, |_| 24.0);
        ticks.into_iter().map(|tick| tick.label).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn labels_are_round_and_tell_places_apart() {
        // 2024-03-14
        let (march, date) = (1_710_374_400.0, Axis::Date { offset: None });
        assert_eq!(labels(Axis::Number, -0.1, 0.65), "0|0.2|0.4|0.6");
        assert_eq!(
            labels(Axis::Number, 1e9, 1e9 + 0.0031),
            "1000000000.000|1000000000.001|1000000000.002|1000000000.003"
        );
        assert_eq!(labels(Axis::Number, 0.0, 3e-9), "0|1e-9|2e-9|3e-9");
        assert_eq!(labels(Axis::TimeOfDay, -60.0, DAY), "00:00|06:00|12:00|18:00|24:00");
        assert_eq!(
            labels(Axis::Date { offset: Some(3600) }, march, march + 20.0 * HOUR),
            "06:00|12:00|18:00"
        );
        assert_eq!(labels(date, march, march + 3.0 * DAY), "Mar 14|Mar 15|Mar 16|Mar 17");
        assert_eq!(labels(date, march, march + 360.0 * DAY), "Apr 2024|Jul 2024|Oct 2024|Jan 2025");
        assert_eq!(labels(date, march, march + 7000.0 * DAY), "2025|2030|2035|2040");
    }
}
