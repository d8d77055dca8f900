//! The cells of a raster as targets. There may be very many, so their rows are made a block at a time.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{bail, require};
use crate::gis::{Lattice, MAX_CELLS, Raster};
use crate::table::{Rows, Schema, middle, same_name};
use crate::text::{listed, quoted};
use crate::verbs::region::Geography;
use crate::{Error, Result};

/// The greatest number of cells along a side of a preview of one series.
const PREVIEW_SIDE: usize = 300;

/// The number of targets that a thread takes at a time.
const CHUNK: usize = 1 << 14;

/// The cells of a lattice, repeated for each series. Targets are numbered series by series, and within a series in the
/// order of the cells.
pub struct Cells<'a> {
    pub lattice: Lattice,
    /// The coordinates of the centres of the lattice's columns, and those of its rows.
    centres: [Vec<f64>; 2],
    /// The number of series.
    series: usize,
    /// The x columns that hold the easting and the northing.
    columns: [usize; 2],
    /// The raster and its band for each x column after the coordinates, and then for each helper.
    bands: Option<(&'a Raster, Vec<usize>)>,
    /// The number of x columns, without the helpers.
    x_columns: usize,
}

/// Returns the index of the raster's band for each of the `names`, or an error if one is missing.
pub fn find_bands<'n>(raster: &Raster, names: impl Iterator<Item = &'n String>) -> Result<Vec<usize>> {
    let find = |name: &String| {
        let Some(band) = raster.bands.iter().position(|band| same_name(band, name)) else {
            bail!(
                Input,
                "{} has no band {}; its bands are {}",
                raster.name,
                quoted(name),
                listed(&raster.bands)
            )
        };
        Ok(band)
    };
    names.map(find).collect()
}

/// Returns the `rows` with the values of `bands` at their places appended to x. Outside the raster these are NaN.
pub fn sample_bands(raster: &Raster, bands: &[usize], rows: Rows, columns: [usize; 2]) -> Rows {
    let mut x = Vec::with_capacity(rows.len() * (rows.x_dim + bands.len()));
    for row in rows.x.chunks(rows.x_dim) {
        let cell = raster.lattice.cell_at(columns.map(|column| row[column]));
        x.extend(row);
        x.extend(bands.iter().map(|&band| cell.map_or(f64::NAN, |cell| raster.value(band, cell))));
    }
    Rows { x, x_dim: rows.x_dim + bands.len(), ..rows }
}

impl<'a> Cells<'a> {
    /// Creates the targets for a lattice. The bands of a `raster` supply the helpers and any x columns after the
    /// coordinates.
    pub fn new(
        lattice: Lattice,
        raster: Option<&'a Raster>,
        schema: &Schema,
        columns: [usize; 2],
    ) -> Result<Self> {
        let band_names = schema.x[2..].iter().map(|x| &x.name).chain(&schema.helpers);
        require!(
            raster.is_some() || schema.helpers.is_empty(),
            Usage,
            "`helpers` must be known at the targets: give those with `at`, as a GeoTIFF or a table"
        );
        require!(
            columns[0].max(columns[1]) == 1 && (raster.is_some() || schema.x.len() == 2),
            Usage,
            "a raster has two x columns, and gives any that follow them from its bands; for more, use `grid`"
        );
        let (series, bands) =
            (schema.names.len(), raster.map(|raster| find_bands(raster, band_names)).transpose()?);
        Error::limit(lattice.len().saturating_mul(series), MAX_CELLS, || {
            format!(
                "there are {} cells for each of {series} series, more than the limit of {MAX_CELLS} in all",
                lattice.len()
            )
        })?;
        let centres =
            [0, 1].map(|side| (0..lattice.size[side]).map(|index| middle(&lattice, side, index)).collect());
        Ok(Self { lattice, centres, series, columns, bands: raster.zip(bands), x_columns: schema.x.len() })
    }

    pub fn len(&self) -> usize {
        self.series * self.lattice.len()
    }

    /// Returns a target's series and place.
    fn locate(&self, target: usize) -> (u32, [f64; 2]) {
        // Division is quicker in 32 bits, which hold the limit.
        let [target, columns, rows] =
            [target, self.lattice.size[0], self.lattice.size[1]].map(|count| count as u32);
        let (line, column) = (target / columns, target % columns);
        (line / rows, [self.centres[0][column as usize], self.centres[1][(line % rows) as usize]])
    }

    /// Returns a target's series, and its coordinates in the order of the x columns.
    pub fn key(&self, target: usize) -> (u32, [f64; 2]) {
        let (series, place) = self.locate(target);
        (series, self.columns.map(|side| place[side]))
    }

    /// Returns the values of the bands in a target's cell.
    fn band_values(&self, target: usize) -> impl Iterator<Item = f64> {
        let bands =
            self.bands.iter().flat_map(|(raster, bands)| bands.iter().map(move |&band| (raster, band)));
        bands.map(move |(raster, band)| raster.value(band, target % self.lattice.len()))
    }

    /// Returns whether the raster has enough data to predict a target: every x column and, if there are helpers, at
    /// least one of them.
    pub fn is_known(&self, target: usize) -> bool {
        let mut helpers = self.band_values(target).skip(self.x_columns - 2).peekable();
        self.band_values(target).take(self.x_columns - 2).all(|x| !x.is_nan())
            && (helpers.peek().is_none() || helpers.any(|x| !x.is_nan()))
    }

    /// Returns the targets in `range` that get a prediction: those that lie in the region and have data.
    pub fn wanted(&self, geography: &Geography, range: Range<usize>) -> Vec<usize> {
        let of_chunk = |first: usize| {
            let chunk = first..range.end.min(first + CHUNK);
            let is_inside = geography.contains(chunk.clone().map(|target| self.locate(target)));
            let is_wanted = |&(target, is_inside): &(usize, bool)| {
                is_inside && (self.bands.is_none() || self.is_known(target))
            };
            Vec::from_iter(chunk.zip(is_inside).filter(is_wanted).map(|(target, _)| target))
        };
        Vec::from_par_iter(range.clone().into_par_iter().step_by(CHUNK).map(of_chunk)).concat()
    }

    /// Returns the rows of the given targets, each with its coordinates and the values of the bands.
    pub fn rows(&self, targets: &[usize]) -> Rows {
        let mut rows = Rows::new(2 + self.bands.as_ref().map_or(0, |(_, bands)| bands.len()), 0);
        (rows.series, rows.x) = (vec![0; targets.len()], vec![0.0; targets.len() * rows.x_dim]);
        let each = rows.series.par_iter_mut().zip(rows.x.par_chunks_exact_mut(rows.x_dim)).zip(targets);
        each.with_min_len(CHUNK).for_each(|((series, x), &target)| {
            (*series, [x[0], x[1]]) = self.key(target);
            x[2..].iter_mut().zip(self.band_values(target)).for_each(|(x, value)| *x = value);
        });
        rows
    }

    /// Returns the rows of a coarser lattice with the same corners, which stands for all the cells in plots and checks.
    pub fn preview(&self) -> Rows {
        let [columns, rows] = self.lattice.size.map(|size| {
            let count = size.min((PREVIEW_SIDE / self.series.isqrt().max(1)).max(2));
            Vec::from_iter((0..count).map(|index| index * (size - 1) / (count - 1).max(1)))
        });
        let lines = (0..self.series)
            .flat_map(|series| rows.iter().map(move |row| series * self.lattice.size[1] + row));
        let targets =
            lines.flat_map(|line| columns.iter().map(move |column| line * self.lattice.size[0] + column));
        self.rows(&Vec::from_iter(
            targets.filter(|&target| self.band_values(target).take(self.x_columns - 2).all(|x| !x.is_nan())),
        ))
    }
}
