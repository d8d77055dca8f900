//! Evenly spaced places on an x axis, as the option `grid` gives them.

use std::str::FromStr;

use super::convention::Convention;
use super::time::{DateOrder, has_short_year, stamp};
use super::{MAX_MADE_ROWS, MAX_MAGNITUDE, XColumn, tidy};
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Axis, Error, Result};

/// Evenly spaced places from one end to the other. It parses from `LO:HI:N`, where the ends may be dates or times, or
/// from `N` alone for a grid that [covers the data](Self::covering).
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The first and the last place, or `None` for a grid that covers the data.
    ends: Option<[End; 2]>,
    /// The number of places.
    pub(crate) count: usize,
}

/// One end of a grid, with the axis that its text showed.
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
        // Times hold colons too. Of the splits that give two ends of one kind, the one nearest the middle colon is
        // taken.
        let colons: Vec<usize> = range.match_indices(':').map(|(at, _)| at).take(16).collect();
        let mut splits: Vec<_> = (colons.iter().enumerate())
            .filter_map(|(i, &at)| {
                let ends = [parse_end(&range[..at])?, parse_end(&range[at + 1..])?];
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

/// Parses one end of a grid as a number or a time. It returns `None` for an ambiguous date.
fn parse_end(text: &str) -> Option<End> {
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
    /// Returns a grid of `count` places from `low` to `high`, on a column of numbers. For times, parse text instead.
    pub fn new(low: f64, high: f64, count: usize) -> Result<Self> {
        require!(
            low.abs() <= MAX_MAGNITUDE && high.abs() <= MAX_MAGNITUDE,
            Usage,
            "a grid's ends must be within {MAX_MAGNITUDE:e}"
        );
        Self::between(Some([low, high].map(|x| End { x, axis: Axis::Number })), count)
    }

    /// Returns a grid of `count` places from the least x of the observed rows to the greatest. One such grid serves all
    /// x columns.
    pub fn covering(count: usize) -> Result<Self> {
        Self::between(None, count)
    }

    /// Returns whether the grid takes its ends from the data.
    pub(crate) fn covers_data(&self) -> bool {
        self.ends.is_none()
    }

    /// Returns the grid with the ends of `range`, or unchanged if it already has ends.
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

    /// Returns the places on the axis of `column`. Ends with no offset from UTC take that of the column's timestamps,
    /// and ends with an offset give it to the column.
    pub(crate) fn places(&self, column: &mut XColumn) -> Result<Vec<f64>> {
        let Some(ends) = self.ends else { return Ok(Vec::new()) };
        // On a column of dates, ends such as 20230120 are compact stamps.
        let stamps = ends
            .map(|end| stamp(&end.axis.text(end.x)).map(|x| End { x, axis: Axis::Date { offset: None } }));
        let ends = if let (Some(Axis::Date { .. }), [Some(low), Some(high)]) = (column.axis, stamps) {
            [low, high]
        } else {
            ends
        };
        let grid_axis = ends[0].axis;
        let axis = *column.axis.get_or_insert(grid_axis);
        if !axis.is_like(grid_axis) {
            bail!(
                Input,
                "`grid` has {}, but {} holds {}",
                grid_axis.plural(),
                quoted(&column.name),
                axis.plural()
            );
        }
        let [low, high] = ends.map(|end| match (end.axis, axis) {
            (Axis::Date { offset: None }, Axis::Date { offset: Some(offset) }) => end.x - f64::from(offset),
            _ => end.x,
        });
        if let Axis::Date { offset: Some(_) } = grid_axis {
            column.axis = Some(grid_axis);
        }
        let last = (self.count - 1).max(1) as f64;
        let step = (high - low) / last;
        let place = |i| if i as f64 == last { high } else { tidy(low + step * i as f64, step) };
        Ok((0..self.count).map(|i| if i == 0 { low } else { place(i) }).collect())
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
    fn bad_grids_are_refused() {
        for text in ["", "0:1", "0:1:0", "0:1:1e12", "0:nan:3", "0:2024-01-01:3", "03/04/2020:05/06/2020:3"] {
            assert!(text.parse::<Grid>().is_err(), "{text}");
        }
    }
}
