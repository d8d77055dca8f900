//! The step from one row of a record to the next.

use jiff::Span;
use jiff::tz::Offset;

use super::time::{DAY, MONTH, civil, offset_in};
use super::{Length, XColumn, significant, tidy};
use crate::error::require;
use crate::spacing::Spacing;
use crate::{Axis, Result};

/// The seconds that the length `1y` is parsed as.
const YEAR: f64 = 365.25 * DAY;
/// The seconds by which a clock is put ahead before dates are read from it. A column has one offset here, but its rows
/// change theirs for summer time. On a clock this far ahead, each midnight is still on the right day.
const SUMMER_MARGIN: i32 = 7200;

/// The distance from one row of a record to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    /// A constant distance, in the units of the column or in seconds.
    Fixed(f64),
    /// A number of calendar months.
    Months {
        count: i32,
        /// The offset from UTC, in seconds, of the clock on which dates are read.
        offset: i32,
        /// The day of the month that the data keeps to, if there is one. A shorter month takes its last day.
        day: Option<i8>,
    },
}

impl Step {
    /// Returns the most usual step of `x`, which is in order. It returns `None` if `x` has fewer than two values.
    pub fn usual(x: &[f64], axis: Axis) -> Option<Self> {
        let Spacing { step, .. } = Spacing::of(x)?;
        if let (Axis::Date { .. }, count @ 1..) = (axis, (step / MONTH).round() as i32)
            && let months @ Self::Months { day: Some(_), .. } = Self::months(count, x, axis)
        {
            return Some(months);
        }
        // The step is rounded, because a logger's clock jitters and the mean of decimal steps is a little off.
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

    /// Returns the step that the user gave as `length`, for a record at `x`. An error names `option`.
    pub fn given(length: Length, x: &[f64], column: &XColumn, option: &str) -> Result<Self> {
        let (size, axis) = (length.along(column, option)?, column.axis.unwrap_or_default());
        let is_months =
            matches!(axis, Axis::Date { .. }) && (matches!(length, Length::Months(_)) || size % YEAR == 0.0);
        Ok(if is_months { Self::months((size / MONTH).round() as i32, x, axis) } else { Self::Fixed(size) })
    }

    /// Returns a step of `count` months, on the day of the month that the last dates of `x` keep to, if there is one.
    fn months(count: i32, x: &[f64], axis: Axis) -> Self {
        let offset = if let Axis::Date { offset: Some(offset) } = axis { offset + SUMMER_MARGIN } else { 0 };
        let dates = || x.iter().rev().take(12).filter_map(|&x| civil(x, offset));
        let fits = |day: &i8| dates().all(|date| date.day() == date.days_in_month().min(*day));
        // Day 31 is tried first, since it stands for the last day of every month.
        let day =
            [31].into_iter().chain(dates().map(|date| date.day()).max()).find(fits).filter(|_| !x.is_empty());
        Self::Months { count, offset, day }
    }

    /// Returns the mean length of the step.
    pub fn length(self) -> f64 {
        match self {
            Self::Fixed(length) => length,
            Self::Months { count, .. } => f64::from(count) * MONTH,
        }
    }

    /// Returns the place that is this many steps after `start`.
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

    /// Returns `place`, which is some days or months from `start`, moved to the same clock time in the column's time
    /// zone. It is unchanged for other steps, for a column with no zone, and for a record of midnights in UTC.
    pub fn on_clock(self, column: &XColumn, start: f64, place: f64) -> f64 {
        let by_calendar = matches!(self, Self::Months { .. }) || self.length() % DAY == 0.0;
        let moved = column.zone.as_ref().filter(|_| by_calendar).and_then(|zone| {
            let offset = Some(offset_in(zone, start)).filter(|&offset| offset == 0 || place % DAY != 0.0)?;
            zone.to_timestamp(civil(place, offset)?).ok()
        });
        moved.map_or(place, |instant| instant.as_duration().as_secs_f64())
    }

    /// Returns the step that goes from one round place to the next, and the last round place at or before `x`. A round
    /// place is a whole number of steps from midnight, from New Year or from zero.
    pub fn floor(self, x: f64, axis: Axis) -> (Self, f64) {
        let utc_offset = if let Axis::Date { offset: Some(offset) } = axis { offset } else { 0 };
        let Self::Months { count, .. } = self else {
            let step = self.length();
            return (
                self,
                tidy(((x + f64::from(utc_offset)) / step).floor() * step - f64::from(utc_offset), step),
            );
        };
        let months = civil(x, utc_offset)
            .map_or(0, |date| 12 * (i32::from(date.year()) - 1970) + i32::from(date.month()) - 1);
        let from_first = Self::Months { count, offset: utc_offset, day: None };
        (from_first, from_first.after(-f64::from(utc_offset), months.div_euclid(count).into()))
    }

    /// Returns the step as a user would type it, such as `10min` or `3mo`.
    pub fn text(self, axis: Axis) -> String {
        match self {
            Self::Fixed(length) => axis.format_length(length),
            Self::Months { count, .. } if count % 12 == 0 => format!("{}y", count / 12),
            Self::Months { count, .. } => format!("{count}mo"),
        }
    }
}

impl Length {
    /// Returns the length as a number of steps, which is at least one. A bare number already counts steps.
    pub(crate) fn steps(self, step: Step, column: &XColumn, option: &str) -> Result<usize> {
        if let Self::Number(count) = self {
            require!(
                count >= 1.0 && count.fract() == 0.0,
                Usage,
                "a bare number in {option} counts steps, so it must be whole, not {count}"
            );
            return Ok(count as usize);
        }
        Ok(((self.along(column, option)? / step.length() + 0.1) as usize).max(1))
    }
}

/// Returns the greatest common divisor of two whole numbers that are not negative.
pub fn common_divisor(a: f64, b: f64) -> f64 {
    if b == 0.0 { a } else { common_divisor(b, a % b) }
}
