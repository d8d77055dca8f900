//! Finds stray rows, whose time or place is far from all others of their series, as when a clock is reset or a receiver
//! has no fix.
//!
//! The *bulk* of a column starts as its interquartile range, and grows by taking in every value that is within some
//! multiple of its span. The rows that are then left outside are strays, if they are a small part of the series.

use rayon::prelude::*;

use super::time::{DAY, civil};
use super::{OpenTable, Rows, Schema};
use crate::model::{east_of, extent};
use crate::text::quoted;
use crate::{Axis, Job, Result, WarningKind};

/// The fewest rows of a series that is checked. A shorter series does not show what is usual.
const LEAST_ROWS: usize = 12;
/// The distance from the bulk, in spans of the bulk, beyond which a value is far. Doses that rise tenfold each time
/// stay within this.
const FAR: f64 = 15.0;
/// The distance that replaces `FAR` for a lone column of plain numbers, where an experiment may well have one far
/// control or end point.
const FAR_ALONE: f64 = 1000.0;
/// The distance that replaces `FAR` for rows that also break the order of a log.
const FAR_OUT_OF_ORDER: f64 = 1.0;
/// The most x columns that a place and a time have. More columns are features, whose rare large values are real.
const MOST_COLUMNS: usize = 4;
/// The value above which plain numbers may be seconds since 1970.
const LEAST_EPOCH: f64 = 1e8;
/// The number of rows after a long pause that show that a log has resumed.
const RESUMED_ROWS: usize = 3;
/// The number of rows for each stray that a series may have beyond its first two. If more rows are far, they are real,
/// unless their clock or receiver was unset.
const ROWS_PER_STRAY: usize = 50;
/// The most rounds in which the bulk grows. A bulk that is still growing then has no edge, and takes in all values.
const GROWTH_ROUNDS: usize = 20;
/// The most rows that the warning lists.
const MOST_NAMED: usize = 5;

/// Returns the stray rows in order, and warns of them.
pub fn find(job: &mut Job, schema: &Schema, table: &OpenTable, rows: &Rows) -> Result<Vec<u32>> {
    let mut columns = Vec::from_iter((0..schema.x.len()).filter(|&column| schema.x[column].level.is_none()));
    if columns.len() > MOST_COLUMNS {
        let on_sphere = |column: &usize| schema.sphere.is_some_and(|both| both.contains(column));
        columns.retain(|column| {
            on_sphere(column) || schema.x[*column].axis.is_some_and(|axis| !axis.is_number())
        });
    }
    let of_series = |members: &[u32]| {
        let coordinates =
            Vec::from_iter(columns.iter().map(|&column| Coordinate::new(schema, rows, members, column)));
        let mut strays = Vec::new();
        for coordinate in &coordinates {
            let jumps = (columns.len() == 1).then(|| coordinate.out_of_order()).flatten();
            let found = jumps.unwrap_or_else(|| coordinate.far(&coordinates));
            strays.extend(found.into_iter().map(|index| (members[index], coordinate.column)));
        }
        strays
    };
    let order = rows.by_series(0..rows.len());
    let series = order.par_chunk_by(|&a, &b| rows.series[a as usize] == rows.series[b as usize]);
    let mut strays: Vec<_> =
        series.filter(|members| members.len() >= LEAST_ROWS).flat_map_iter(of_series).collect();
    strays.sort_unstable();
    strays.dedup_by_key(|&mut (row, _)| row);
    if let Some(&(first, column)) = strays.first() {
        let named = Vec::from_iter(strays.iter().take(MOST_NAMED).map(|&(row, _)| row as usize));
        let more = if strays.len() > MOST_NAMED {
            format!(" (and {} more)", strays.len() - MOST_NAMED)
        } else {
            "".into()
        };
        let (x, value) = (&schema.x[column], rows.x(first as usize)[column]);
        let them =
            if strays.len() > 1 { "these rows; mend or delete them" } else { "this row; mend or delete it" };
        job.warn(
            WarningKind::Reading,
            format_args!(
                "{}{more}: {} has {}, which is far from the rest; no prediction relies on {them}",
                table.places_of(&named)?,
                quoted(&x.name),
                x.axis_at(value).format(value, Axis::whole_days([value]))
            ),
        );
    }
    Ok(strays.into_iter().map(|(row, _)| row).collect())
}

/// One x column of one series, in the order of the file.
struct Coordinate<'a> {
    rows: &'a Rows,
    /// The indices of the series' rows.
    members: &'a [u32],
    column: usize,
    axis: Axis,
    /// The longitude opposite the data's median, if the column is a longitude. Values are taken eastward from it, so
    /// that a series across the date line stays together.
    antipode: Option<f64>,
    /// The lower and the upper quartile.
    quartiles: [f64; 2],
    /// The least and the greatest value of the bulk.
    bulk: [f64; 2],
}

impl<'a> Coordinate<'a> {
    fn new(schema: &Schema, rows: &'a Rows, members: &'a [u32], column: usize) -> Self {
        let axis = schema.x[column].axis.unwrap_or_default();
        let mut coordinate =
            Self { rows, members, column, axis, antipode: None, quartiles: [0.0; 2], bulk: [0.0; 2] };
        if schema.sphere.is_some_and(|[longitude, _]| longitude == column) {
            coordinate.antipode = Some(coordinate.quantiles([2])[0] - 180.0);
        }
        coordinate.quartiles = coordinate.quantiles([1, 3]);
        coordinate.bulk = coordinate.bulk_within(FAR);
        coordinate
    }

    /// Returns the value in the series' row of this index.
    fn get(&self, index: usize) -> f64 {
        let value = self.rows.x(self.members[index] as usize)[self.column];
        self.antipode.map_or(value, |start| east_of(start, value))
    }

    fn values(&self) -> impl Iterator<Item = f64> + Clone {
        (0..self.members.len()).map(|index| self.get(index))
    }

    /// Returns the quantiles at these numbers of quarters. The median is at 2.
    fn quantiles<const N: usize>(&self, quarters: [usize; N]) -> [f64; N] {
        let mut values = Vec::from_iter(self.values());
        quarters
            .map(|quarter| *values.select_nth_unstable_by(self.members.len() * quarter / 4, f64::total_cmp).1)
    }

    /// Returns the bulk that grows from the quartiles by taking in all values within this many of its `spans`.
    fn bulk_within(&self, spans: f64) -> [f64; 2] {
        let mut bulk = self.quartiles;
        for _ in 0..GROWTH_ROUNDS {
            let reach = spans * (bulk[1] - bulk[0]);
            let near = self.values().filter(|value| (bulk[0] - reach..=bulk[1] + reach).contains(value));
            match extent(near) {
                Some(grown) if grown != bulk => bulk = grown,
                _ if reach > 0.0 => return bulk,
                _ => break,
            }
        }
        extent(self.values()).unwrap_or(bulk)
    }

    /// Returns the indices of the series' values that lie outside a range.
    fn outside(&self, [low, high]: [f64; 2]) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| !(low..=high).contains(&self.get(index))).collect()
    }

    /// Returns the indices of the rows that are strays by their distance. `all` are the series' coordinates.
    fn far(&self, all: &[Self]) -> Vec<usize> {
        // The widest column of plain numbers sets a margin, because rows beside a long, straight transect are near it.
        let others = all.iter().filter(|other| other.axis.is_number() && self.axis.is_number());
        let reach = others.map(|other| other.bulk[1] - other.bulk[0]).fold(0.0, f64::max);
        let (mut far, count) =
            (self.outside([self.bulk[0] - reach, self.bulk[1] + reach]), self.members.len());
        if far.is_empty() {
            return far;
        }
        let is_date = matches!(self.axis, Axis::Date { .. });
        if is_date && far.iter().filter(|&&index| self.get(index) > self.bulk[1]).count() >= RESUMED_ROWS {
            far.retain(|&index| self.get(index) < self.bulk[0]);
        }
        // A clock that has lost its time counts from 1970 or from some other New Year, and a receiver with no fix gives
        // zero. Such rows can be many.
        let earliest = far.iter().map(|&index| self.get(index)).fold(self.bulk[0], f64::min);
        let is_reset =
            earliest.abs() < 365.0 * DAY || civil(earliest, 0).is_some_and(|time| time.day_of_year() == 1);
        let is_unset = |&index: &usize| match is_date {
            true => is_reset && self.get(index) < self.bulk[0],
            false => self.rows.x(self.members[index] as usize)[self.column] == 0.0,
        };
        if far.len() > 2 + count / ROWS_PER_STRAY {
            far.retain(is_unset);
        }
        if !is_date && all.len() <= 1 {
            let [low, high] = self.bulk_within(FAR_ALONE);
            far.retain(|index| {
                !(low..=high).contains(&self.get(*index)) || (is_unset(index) && self.bulk[0] > LEAST_EPOCH)
            });
        }
        far
    }

    /// Returns the indices of the strays of a log that is sorted but for some rows that jump far out of it and back. It
    /// returns `None` if the series is no such log.
    fn out_of_order(&self) -> Option<Vec<usize>> {
        let bulk = self.bulk_within(FAR_OUT_OF_ORDER);
        let (jumps, is_near) = (self.outside(bulk), |value: &f64| (bulk[0]..=bulk[1]).contains(value));
        let (first, last) = (self.values().position(|value| is_near(&value))?, self.members.len() - 1);
        let last = (0..=last).rfind(|&index| is_near(&self.get(index)))?;
        let mut inner = Vec::from_iter(jumps.into_iter().filter(|index| (first..last).contains(index)));
        let near = || self.values().filter(is_near);
        let is_log = !inner.is_empty() && (near().is_sorted() || near().is_sorted_by(|a, b| a >= b));
        is_log.then(|| {
            inner.extend(self.far(&[]));
            inner
        })
    }
}
