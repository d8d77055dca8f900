//! The step from one row of a record to the next.

use jiff::Span;
use jiff::tz::Offset;

use super::time::{DAY, civil, offset_in};
use super::{Length, XColumn, significant, tidy};
use crate::spacing::Spacing;
use crate::{Axis, Result};

pub const MONTH: f64 = 30.436_875 * DAY;
/// As `1y` is parsed.
const YEAR: f64 = 365.25 * DAY;
/// A column has one offset here, but its rows change theirs for summer. Read on a clock this far ahead, each midnight
/// is still on its own day.
const SUMMER: i32 = 7200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Fixed(f64),
    /// By the calendar of this offset from UTC, and on this day of each month, or its last, where the data keeps to one.
    Months {
        count: i32,
        offset: i32,
        day: Option<i8>,
    },
}

impl Step {
    /// That of most of `x`, which is in order. `None` if it has fewer than two values.
    pub fn usual(x: &[f64], axis: Axis) -> Option<Self> {
        let Spacing { step, .. } = Spacing::of(x)?;
        if let (Axis::Date { .. }, count @ 1..) = (axis, (step / MONTH).round() as i32)
            && let months @ Self::Months { day: Some(_), .. } = Self::months(count, x, axis)
        {
            return Some(months);
        }
        // A logger's clock jitters, and the mean of decimal steps is a little off.
        Some(Self::Fixed(match axis {
            Axis::Number => {
                Some(significant(step, 4)).filter(|short| (short / step - 1.0).abs() < 1e-6).unwrap_or(step)
            }
            _ if step > 0.99 * DAY
                && ((step / DAY - (step / DAY).round()).abs() < 0.01
                    || Axis::whole_days(x.iter().copied())) =>
            {
                (step / DAY).round() * DAY
            }
            _ if step >= 10.0 => step.round(),
            _ => (step * 1e6).round().max(1.0) / 1e6,
        }))
    }

    /// As a `flag` gives it, for a record at `x`.
    pub fn given(length: Length, x: &[f64], column: &XColumn, option: &str) -> Result<Self> {
        let (size, axis) = (length.along(column, option)?, column.axis.unwrap_or_default());
        let is_months =
            matches!(axis, Axis::Date { .. }) && (matches!(length, Length::Months(_)) || size % YEAR == 0.0);
        Ok(if is_months { Self::months((size / MONTH).round() as i32, x, axis) } else { Self::Fixed(size) })
    }

    fn months(count: i32, x: &[f64], axis: Axis) -> Self {
        let offset = if let Axis::Date { offset: Some(offset) } = axis { offset + SUMMER } else { 0 };
        let dates = || x.iter().rev().take(12).filter_map(|&x| civil(x, offset));
        let fits = |day: &i8| dates().all(|date| date.day() == date.days_in_month().min(*day));
        let day =
            [31].into_iter().chain(dates().map(|date| date.day()).max()).find(fits).filter(|_| !x.is_empty());
        Self::Months { count, offset, day }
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
        let Self::Months { count, offset, day } = self else { return evenly };
        let by_calendar = || {
            let date = civil(start, offset)?
                .checked_add(Span::new().try_months(steps.checked_mul(count.into())?).ok()?)
                .ok()?;
            let date = date.with().day(day.unwrap_or(date.day()).min(date.days_in_month())).build().ok()?;
            Some(Offset::from_seconds(offset).ok()?.to_timestamp(date).ok()?.as_duration().as_secs_f64())
        };
        by_calendar().unwrap_or(evenly)
    }

    /// Moves a place that is some days or months from `start` to the same clock time in the column's zone, if it has one.
    /// A record of UTC's midnights keeps to those.
    pub fn on_clock(self, column: &XColumn, start: f64, place: f64) -> f64 {
        let by_calendar = matches!(self, Self::Months { .. }) || self.length() % DAY == 0.0;
        let moved = column.zone.as_ref().filter(|_| by_calendar).and_then(|zone| {
            let offset = Some(offset_in(zone, start)).filter(|&offset| offset == 0 || place % DAY != 0.0)?;
            zone.to_timestamp(civil(place, offset)?).ok()
        });
        moved.map_or(place, |instant| instant.as_duration().as_secs_f64())
    }

    /// The last round place at or before `x`: a whole number of steps from midnight, from New Year or from zero.
    pub fn floor(self, x: f64, axis: Axis) -> (Self, f64) {
        let east = if let Axis::Date { offset: Some(offset) } = axis { offset } else { 0 };
        let Self::Months { count, .. } = self else {
            let step = self.length();
            return (self, tidy(((x + f64::from(east)) / step).floor() * step - f64::from(east), step));
        };
        let months = civil(x, east)
            .map_or(0, |date| 12 * (i32::from(date.year()) - 1970) + i32::from(date.month()) - 1);
        let from_first = Self::Months { count, offset: east, day: None };
        (from_first, from_first.after(-f64::from(east), months.div_euclid(count).into()))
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

/// The greatest common divisor of two whole numbers that are not negative.
pub fn common_divisor(a: f64, b: f64) -> f64 {
    if b == 0.0 { a } else { common_divisor(b, a % b) }
}
