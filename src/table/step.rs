//! The step from one row of a record to the next.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use super::time::DAY;
use super::{significant, tidy};
use crate::Axis;
use crate::guide::Spacing;

const MONTH: f64 = 30.436_875 * DAY;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Fixed(f64),
    /// By the calendar of this offset from UTC, and perhaps from the last day of one month to the last of another.
    Months {
        count: i32,
        offset: i32,
        last_day: bool,
    },
}

impl Step {
    /// That of most of `x`, which is in order. `None` if it has fewer than two values.
    pub fn usual(x: &[f64], axis: Axis) -> Option<Self> {
        let Spacing { step, .. } = Spacing::of(x)?;
        if let (Axis::Date { offset }, count @ 1..) = (axis, (step / MONTH).round() as i32) {
            let offset = offset.unwrap_or(0);
            let dates: Vec<DateTime> = x.iter().rev().take(12).filter_map(|&x| civil(x, offset)).collect();
            let last_day = dates.iter().all(|date| date.day() == date.days_in_month());
            if last_day || dates.iter().all(|date| date.day() == dates[0].day()) {
                return Some(Self::Months { count, offset, last_day });
            }
        }
        // A logger's clock jitters, and the mean of decimal steps is a little off.
        Some(Self::Fixed(match axis {
            Axis::Number => {
                Some(significant(step, 4)).filter(|short| (short / step - 1.0).abs() < 1e-6).unwrap_or(step)
            }
            _ if step >= 10.0 => step.round(),
            _ => (step * 1e6).round().max(1.0) / 1e6,
        }))
    }

    /// On average.
    pub fn length(self) -> f64 {
        match self {
            Self::Fixed(length) => length,
            Self::Months { count, .. } => f64::from(count) * MONTH,
        }
    }

    /// The place so many steps after `start`.
    pub fn after(self, start: f64, steps: i64) -> f64 {
        let evenly = tidy(start + steps as f64 * self.length(), self.length());
        let Self::Months { count, offset, last_day } = self else { return evenly };
        let by_calendar = || {
            let date = civil(start, offset)?
                .checked_add(Span::new().try_months(steps * i64::from(count)).ok()?)
                .ok()?;
            let date = if last_day { date.last_of_month() } else { date };
            Some(Offset::from_seconds(offset).ok()?.to_timestamp(date).ok()?.as_duration().as_secs_f64())
        };
        by_calendar().unwrap_or(evenly)
    }

    /// As a flag would give it.
    pub fn text(self, axis: Axis) -> String {
        match self {
            Self::Fixed(length) => axis.format_length(length),
            Self::Months { count, .. } if count % 12 == 0 => format!("{}y", count / 12),
            Self::Months { count, .. } => format!("{count}mo"),
        }
    }
}

fn civil(seconds: f64, offset: i32) -> Option<DateTime> {
    Some(
        Offset::from_seconds(offset)
            .ok()?
            .to_datetime(Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?),
    )
}
