//! Places and distances on an x axis as typed in a flag: `--grid LO:HI:N`, `--window 1d`, `--every 10min`.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};

use super::convention::Convention;
use super::number::Decimal;
use super::time::{DAY, DateOrder, has_short_year, stamp};
use super::{MAX_MADE_ROWS, MAX_MAGNITUDE, Step, XColumn};
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Axis, Error, Result};

/// Evenly spaced places from one end to the other. It parses from `LO:HI:N`, where the ends may be dates or times, or
/// from `N` alone for a grid that [covers the data](Self::covering).
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    ends: Option<[End; 2]>,
    pub(crate) count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct End {
    x: f64,
    axis: Axis,
}

impl FromStr for Grid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str =
            "expected N or LO:HI:N, such as 100, -2:2:9, 08:00:18:00:11 or 2024-01-01:2024-01-31:31";
        if let Ok(count) = text.trim().parse() {
            return Self::covering(count);
        }
        let (range, count) = text.rsplit_once(':').ok_or(Error::Usage(FORM.into()))?;
        // Times hold colons too: of the splits that make sense, take the one nearest the middle colon.
        let colons: Vec<usize> = range.match_indices(':').map(|(at, _)| at).take(16).collect();
        let mut splits: Vec<_> = (colons.iter().enumerate())
            .filter_map(|(i, &at)| {
                let ends = [place(&range[..at])?, place(&range[at + 1..])?];
                ends[0].axis.is_like(ends[1].axis).then_some(((2 * i + 1).abs_diff(colons.len()), ends))
            })
            .collect();
        splits.sort_by_key(|&(off_middle, _)| off_middle);
        let ends = match splits[..] {
            [] => bail!(Usage, "{FORM} (dates as YYYY-MM-DD)"),
            [(a, _), (b, _), ..] if a == b => {
                bail!(Usage, "write LO and HI alike, both with seconds or both without")
            }
            [(_, ends), ..] => ends,
        };
        Self::between(Some(ends), count.trim().parse().unwrap_or(0))
    }
}

fn place(text: &str) -> Option<End> {
    let text = text.trim();
    let (x, axis) = match (text.parse::<f64>(), DateOrder::USUAL.map(|order| order.read(text))) {
        (Ok(value), _) => (value.abs() <= MAX_MAGNITUDE).then_some((value, Axis::Number)),
        _ if has_short_year(text) => None,
        (_, [Some(a), Some(b)]) => (a == b).then_some(a),
        (_, [a, b]) => a.or(b),
    }?;
    Some(End { x, axis })
}

impl Grid {
    /// `count` places from `low` to `high`, on a column of numbers. For times, parse text instead.
    pub fn new(low: f64, high: f64, count: usize) -> Result<Self> {
        require!(
            low.abs() <= MAX_MAGNITUDE && high.abs() <= MAX_MAGNITUDE,
            Usage,
            "a grid's ends must be within {MAX_MAGNITUDE:e}"
        );
        Self::between(Some([low, high].map(|x| End { x, axis: Axis::Number })), count)
    }

    /// `count` places from the least x of the observed rows to the greatest. One such grid serves all x columns.
    pub fn covering(count: usize) -> Result<Self> {
        Self::between(None, count)
    }

    pub(crate) fn covers_data(&self) -> bool {
        self.ends.is_none()
    }

    /// With the ends of `range`, if it has none of its own.
    pub(crate) fn over(&self, range: Option<[f64; 2]>, column: &XColumn) -> Result<Self> {
        match (self.ends, range) {
            (Some(_), _) => Ok(self.clone()),
            (None, None) => bail!(Input, "there are no observed rows for `grid` to cover: give its ends too"),
            (None, Some([low, high])) => {
                let ends = [low, high].map(|x| End { x, axis: column.axis.unwrap_or_default() });
                Self::between(Some(ends), if low < high { self.count } else { 1 })
            }
        }
    }

    fn between(ends: Option<[End; 2]>, count: usize) -> Result<Self> {
        require!(
            (1..=MAX_MADE_ROWS).contains(&count),
            Usage,
            "N must be a whole number from 1 to the limit of {MAX_MADE_ROWS}"
        );
        Ok(Self { ends, count })
    }

    /// The places, on the axis of `column`. Ends with no offset take that of the column's timestamps.
    pub(crate) fn places(&self, column: &mut XColumn) -> Result<Vec<f64>> {
        let Some(ends) = self.ends else { return Ok(Vec::new()) };
        let stamps = ends
            .map(|end| stamp(&end.axis.text(end.x)).map(|x| End { x, axis: Axis::Date { offset: None } }));
        let ends = if let (Some(Axis::Date { .. }), [Some(low), Some(high)]) = (column.axis, stamps) {
            [low, high]
        } else {
            ends
        };
        let own = ends[0].axis;
        let axis = *column.axis.get_or_insert(own);
        if !axis.is_like(own) {
            bail!(Input, "`grid` has {}, but {} holds {}", own.plural(), quoted(&column.name), axis.plural());
        }
        let [low, high] = ends.map(|end| match (end.axis, axis) {
            (Axis::Date { offset: None }, Axis::Date { offset: Some(offset) }) => end.x - f64::from(offset),
            _ => end.x,
        });
        if let Axis::Date { offset: Some(_) } = own {
            column.axis = Some(own);
        }
        let last = (self.count - 1).max(1) as f64;
        let step = (high - low) / last;
        let place = |i| if i as f64 == last { high } else { tidy(low + step * i as f64, step) };
        Ok((0..self.count).map(|i| if i == 0 { low } else { place(i) }).collect())
    }
}

/// Takes the rounding error off a multiple of `step`: 0.3 for 0.30000000000000004.
pub fn tidy(value: f64, step: f64) -> f64 {
    let scale = 10f64.powi(3 - step.abs().log10().floor().clamp(-19.0, 3.0) as i32);
    let rounded = (value * scale).round() / scale + 0.0;
    if (rounded - value).abs() <= 1e-9 * step.abs() { rounded } else { value }
}

/// A positive distance along x. It parses from a number, or from a duration such as `10min`, `1d` or `3mo`. As a
/// step along dates, a multiple of `1y` (365.25 days) is whole years of the calendar.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Length {
    /// On a column of numbers, in its units.
    Number(f64),
    /// On a column of times.
    Seconds(f64),
    /// On a column of dates, by the calendar.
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
    /// As a number of steps, which a bare number is already. At least one.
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

    /// The length in the units of `column`. `flag` is named in the error.
    pub(crate) fn along(self, column: &XColumn, option: &str) -> Result<f64> {
        let name = quoted(&column.name);
        let size = match self {
            Self::Number(size) | Self::Seconds(size) => size,
            Self::Months(count) => f64::from(count) * super::step::MONTH,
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

    fn places(text: &str) -> Vec<String> {
        let mut column = XColumn { name: "x".into(), axis: None, ..XColumn::default() };
        let places = text.parse::<Grid>().unwrap().places(&mut column).unwrap();
        places.iter().map(|&x| column.axis.unwrap().format(x, false)).collect()
    }

    #[test]
    fn grids_hold_the_places_a_person_would_write() {
        assert_eq!(places("-0.3:0.3:7"), ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(places("5:9:1"), ["5"]);
        assert_eq!(places("08:00:18:00:3"), ["08:00:00", "13:00:00", "18:00:00"]);
        assert_eq!(places("08:00:00:08:00:30:2"), ["08:00:00", "08:00:30"]);
        assert_eq!(places("2024-01-01:2024-01-01T12:00:2"), ["2024-01-01 00:00:00", "2024-01-01 12:00:00"]);
        assert_eq!(
            places("2024-01-01T00:00+01:00:2024-01-01T00:00Z:2"),
            ["2024-01-01T00:00:00+01:00", "2024-01-01T01:00:00+01:00"]
        );
    }

    #[test]
    fn bad_grids_and_lengths_are_refused() {
        for text in ["", "0:1", "0:1:0", "0:1:1e12", "0:nan:3", "0:2024-01-01:3", "03/04/2020:05/06/2020:3"] {
            assert!(text.parse::<Grid>().is_err(), "{text}");
        }
        for text in ["0", "-1d", "0mo", "inf", "soon"] {
            assert!(text.parse::<Length>().is_err(), "{text}");
        }
        assert!(matches!("10min".parse(), Ok(Length::Seconds(600.0))));
        assert!(matches!("0.5d".parse(), Ok(Length::Seconds(43_200.0))));
        assert!(matches!("1y".parse(), Ok(Length::Seconds(31_557_600.0))));
        assert!(matches!("1w".parse(), Ok(Length::Seconds(604_800.0))));
    }
}
