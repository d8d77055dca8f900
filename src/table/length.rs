//! Distances along an x axis, as options such as `window` and `every` give them.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};

use super::convention::Convention;
use super::number::Decimal;
use super::time::{DAY, MONTH};
use super::{MAX_MAGNITUDE, XColumn};
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Axis, Error, Result};

/// A positive distance along x. It parses from a number, or from a duration such as `10min`, `1d` or `3mo`. As a
/// step along dates, a multiple of `1y` (365.25 days) is whole years of the calendar.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Length {
    /// A distance on a column of numbers, in that column's units.
    Number(f64),
    /// A duration in seconds, on a column of times.
    Seconds(f64),
    /// A number of calendar months, on a column of dates.
    Months(u32),
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let months = |unit: &str, months: u32| {
            text.strip_suffix(unit)?.trim().parse::<u16>().ok().map(|count| u32::from(count) * months)
        };
        if let Some(count @ 1..) = months("mo", 1).or_else(|| months("q", 3)) {
            return Ok(Self::Months(count));
        }
        let duration = || {
            let span: Span = text.parse().ok()?;
            Some(Self::Seconds(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64()))
        };
        // jiff takes no fraction of a day, and no year without a calendar.
        let days =
            |unit, days: f64| Some(Self::Seconds(text.strip_suffix(unit)?.parse::<f64>().ok()? * days * DAY));
        let length = Decimal::Point.read(text).map(Self::Number).or_else(duration);
        match length.or_else(|| days('d', 1.0)).or_else(|| days('D', 1.0)).or_else(|| days('y', 365.25)) {
            Some(length @ (Self::Number(size) | Self::Seconds(size)))
                if size > 0.0 && size <= MAX_MAGNITUDE =>
            {
                Ok(length)
            }
            _ => {
                bail!(
                    Usage,
                    "expected a positive number, or a duration in s, min, h, d, w, mo, q or y, such as 10min or 1d"
                )
            }
        }
    }
}

impl Length {
    /// Returns the length in the units of `column`. An error names `option` as the source of the length.
    pub(crate) fn along(self, column: &XColumn, option: &str) -> Result<f64> {
        let name = quoted(&column.name);
        let size = match self {
            Self::Number(size) | Self::Seconds(size) => size,
            Self::Months(count) => f64::from(count) * MONTH,
        };
        require!(
            size > 0.0 && size <= MAX_MAGNITUDE,
            Usage,
            "{option} must be a positive length, not {size}"
        );
        match (self, column.axis) {
            (Self::Seconds(_) | Self::Months(_), Some(Axis::Number)) => {
                bail!(Input, "{name} holds numbers, not times: give {option} as a number in the same units")
            }
            (Self::Number(_), Some(Axis::Date { .. } | Axis::TimeOfDay)) => {
                bail!(
                    Input,
                    "{name} holds times: give {option} a unit, such as {size}min, {size}h or {size}d"
                )
            }
            _ => Ok(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_parsed_and_bad_ones_refused() {
        for text in ["0", "-1d", "0mo", "inf", "soon"] {
            assert!(text.parse::<Length>().is_err(), "{text}");
        }
        assert!(matches!("10min".parse(), Ok(Length::Seconds(600.0))));
        assert!(matches!("0.5d".parse(), Ok(Length::Seconds(43_200.0))));
        assert!(matches!("1y".parse(), Ok(Length::Seconds(31_557_600.0))));
        assert!(matches!("1w".parse(), Ok(Length::Seconds(604_800.0))));
    }
}
