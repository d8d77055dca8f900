//! The cells of a raster as targets. They may be many, so their rows are made a block at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::region::Geography;
use crate::error::{bail, require};
use crate::gis::{Lattice, MAX_CELLS, Raster};
use crate::table::{Rows, Schema, middle, same_name};
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// A preview has about so many cells along a side.
const PREVIEW_SIDE: usize = 300;

/// The targets that a thread takes at a time.
const CHUNK: usize = 1 << 14;

/// The targets are numbered series after series, and within each as the cells are.
pub struct Cells<'a> {
    pub lattice: Lattice,
    /// The middles of the columns, and of the rows.
    middles: [Vec<f64>; 2],
    series: usize,
    /// The x columns to the east and to the north.
    columns: [usize; 2],
    /// The band of each further x column and helper.
    bands: Option<(&'a Raster, Vec<usize>)>,
    /// The number of x columns. A cell needs all of them, and any one helper.
    needed: usize,
}

/// Returns the band of each of the `names`.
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

/// Returns the `rows` with the values of some bands at their places appended to x.
pub fn sampled(raster: &Raster, bands: &[usize], rows: Rows, columns: [usize; 2]) -> Rows {
    let mut x = Vec::with_capacity(rows.len() * (rows.x_dim + bands.len()));
    for row in rows.x.chunks(rows.x_dim) {
        let cell = raster.lattice.cell_at(columns.map(|column| row[column]));
        x.extend(row);
        x.extend(bands.iter().map(|&band| cell.map_or(f64::NAN, |cell| raster.value(band, cell))));
    }
    Rows { x, x_dim: rows.x_dim + bands.len(), ..rows }
}

impl<'a> Cells<'a> {
    /// The cells of a `raster` also give the helpers and any x columns after the coordinates.
    pub fn new(
        lattice: Lattice,
        raster: Option<&'a Raster>,
        schema: &Schema,
        columns: [usize; 2],
    ) -> Result<Self> {
        let further = schema.x[2..].iter().map(|x| &x.name).chain(&schema.helpers);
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
            (schema.names.len(), raster.map(|raster| find_bands(raster, further)).transpose()?);
        Error::limit(lattice.len().saturating_mul(series), MAX_CELLS, || {
            format!(
                "there are {} cells for each of {series} series, more than the limit of {MAX_CELLS} in all",
                lattice.len()
            )
        })?;
        let middles =
            [0, 1].map(|side| (0..lattice.size[side]).map(|index| middle(&lattice, side, index)).collect());
        Ok(Self { lattice, middles, series, columns, bands: raster.zip(bands), needed: schema.x.len() })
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
        (line / rows, [self.middles[0][column as usize], self.middles[1][(line % rows) as usize]])
    }

    /// Returns a target's series, and its coordinates in the order of the x columns.
    pub fn key(&self, target: usize) -> (u32, [f64; 2]) {
        let (series, place) = self.locate(target);
        (series, self.columns.map(|side| place[side]))
    }

    fn further(&self, target: usize) -> impl Iterator<Item = f64> {
        let bands =
            self.bands.iter().flat_map(|(raster, bands)| bands.iter().map(move |&band| (raster, band)));
        bands.map(move |(raster, band)| raster.value(band, target % self.lattice.len()))
    }

    /// Whether a target is not where its raster has no data.
    pub fn is_known(&self, target: usize) -> bool {
        let mut helpers = self.further(target).skip(self.needed - 2).peekable();
        self.further(target).take(self.needed - 2).all(|x| !x.is_nan())
            && (helpers.peek().is_none() || helpers.any(|x| !x.is_nan()))
    }

    /// Returns those of some targets that get a prediction.
    pub fn wanted(&self, geography: &Geography, some: Range<usize>) -> Vec<usize> {
        let of_chunk = |first: usize| {
            let chunk = first..some.end.min(first + CHUNK);
            let is_inside = geography.contains(chunk.clone().map(|target| self.locate(target)));
            let is_wanted = |&(target, is_inside): &(usize, bool)| {
                is_inside && (self.bands.is_none() || self.is_known(target))
            };
            Vec::from_iter(chunk.zip(is_inside).filter(is_wanted).map(|(target, _)| target))
        };
        Vec::from_par_iter(some.clone().into_par_iter().step_by(CHUNK).map(of_chunk)).concat()
    }

    pub fn rows(&self, targets: &[usize]) -> Rows {
        let mut rows = Rows::new(2 + self.bands.as_ref().map_or(0, |(_, bands)| bands.len()), 0);
        (rows.series, rows.x) = (vec![0; targets.len()], vec![0.0; targets.len() * rows.x_dim]);
        let each = rows.series.par_iter_mut().zip(rows.x.par_chunks_exact_mut(rows.x_dim)).zip(targets);
        each.with_min_len(CHUNK).for_each(|((series, x), &target)| {
            (*series, [x[0], x[1]]) = self.key(target);
            x[2..].iter_mut().zip(self.further(target)).for_each(|(x, value)| *x = value);
        });
        rows
    }

    /// Returns a coarser lattice with the same corners, to stand for all the cells in plots and checks.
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
            targets.filter(|&target| self.further(target).take(self.needed - 2).all(|x| !x.is_nan())),
        ))
    }
}
