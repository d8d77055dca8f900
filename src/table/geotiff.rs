//! Collects a verb's rows as the cells of a raster.

use std::io::Write;

use rayon::prelude::*;

use super::sink::Layout;
use super::{Cell, Sink};
use crate::error::bail;
use crate::gis::geotiff::{self, Band, MAX_VALUES};
use crate::{Error, Result};

/// A sink that makes a raster. Each column after the coordinates becomes one band for each series.
#[derive(Default)]
pub struct GeoTiffWriter {
    layout: Option<Layout>,
    /// The names of the columns after the coordinates.
    names: Vec<String>,
    bands: Vec<Band>,
    /// The name of the series that the last bands belong to.
    series: String,
    row: PartialRow,
}

/// What has been pushed of the current row.
#[derive(Default)]
struct PartialRow {
    series: String,
    /// The coordinates to the east and to the north.
    place: [f64; 2],
    /// The index of the raster's cell at that place.
    cell_index: usize,
    /// The number of columns so far.
    len: usize,
}

impl GeoTiffWriter {
    /// Writes the raster that `verb` makes. Nothing is written unless it succeeds.
    pub fn run(out: &mut dyn Write, verb: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<()> {
        let mut writer = Self::default();
        verb(&mut writer)?;
        let (Some(layout), false) = (&writer.layout, writer.bands.is_empty()) else {
            bail!(Input, "there is no cell to write")
        };
        geotiff::write(&layout.lattice, layout.crs.as_ref(), writer.bands, out)
    }
}

/// Returns the empty bands of a series, one for each of `names`.
fn bands(layout: &Layout, series: &str, names: &[String]) -> Vec<Band> {
    let band = |name: &String| {
        let full = if series.is_empty() { name.clone() } else { format!("{series}: {name}") };
        let mut band = Band::empty(full, layout.lattice.len(), layout.is_precise);
        for y in layout.classes.iter().filter(|y| name.strip_suffix("_class") == Some(&y.name)) {
            // If all labels are numbers, the band stores those. Otherwise it numbers the labels from 1.
            let numbers: Option<Vec<f64>> = y.labels.iter().map(|label| label.parse().ok()).collect();
            let numbers =
                numbers.unwrap_or_else(|| (1..=y.labels.len()).map(|number| number as f64).collect());
            band.classes = numbers.into_iter().zip(y.labels.iter().cloned()).collect();
        }
        band
    };
    names.iter().map(band).collect()
}

impl Sink for GeoTiffWriter {
    fn is_raster(&self) -> bool {
        true
    }

    fn lay_out(&mut self, layout: Layout) {
        self.layout = Some(layout);
    }

    fn header(&mut self, names: &[String]) -> Result<()> {
        let Some(layout) = &self.layout else { unreachable!("a raster is laid out first") };
        self.names = names[layout.series_columns + 2..].into();
        let (cells, bands) = (layout.lattice.len(), layout.series.len() * self.names.len());
        Error::limit(cells.saturating_mul(bands), MAX_VALUES, || {
            format!(
                "the raster would have {bands} bands of {cells} cells, more than the limit of {MAX_VALUES} values"
            )
        })
    }

    fn cells(&mut self, mut first: usize, mut numbers: &[f64]) {
        let (Some(layout), width) = (&self.layout, self.names.len()) else { return };
        while !numbers.is_empty() {
            let (series, cell) = (first / layout.lattice.len(), first % layout.lattice.len());
            if cell == 0 {
                self.bands.extend(bands(layout, &layout.series[series], &self.names));
            }
            let of_series;
            (of_series, numbers) = numbers.split_at(numbers.len().min((layout.lattice.len() - cell) * width));
            self.bands[series * width..].par_iter_mut().enumerate().for_each(|(column, band)| {
                for (cell, &number) in (cell..).zip(of_series[column..].iter().step_by(width)) {
                    let class = band.classes.get(number as usize).filter(|_| !number.is_nan());
                    band.set(cell, class.map_or(number, |class| class.0));
                }
            });
            first += of_series.len() / width;
        }
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        let (Some(layout), PartialRow { series, place, cell_index, len }) = (&self.layout, &mut self.row)
        else {
            return Ok(());
        };
        *len += 1;
        match ((*len - 1).checked_sub(layout.series_columns), cell) {
            (None, _) => series.extend([if *len > 1 { ", " } else { "" }, &cell.text()]),
            (Some(0), Cell::Number { value, .. }) => place[layout.columns[0]] = value,
            (Some(1), Cell::Number { value, .. }) => {
                place[layout.columns[1]] = value;
                let Some(found) = layout.lattice.cell_at(*place) else { unreachable!("each row is a cell") };
                *cell_index = found;
                if self.bands.is_empty() || self.series != *series {
                    self.series.clone_from(series);
                    self.bands.extend(bands(layout, series, &self.names));
                }
            }
            (Some(column), _) => {
                let first = self.bands.len() - self.names.len();
                let band = &mut self.bands[first + column - 2];
                let value = match cell {
                    Cell::Number { value, .. } => value,
                    Cell::Text(text) => {
                        band.classes.iter().find(|class| class.1 == text).map_or(f64::NAN, |class| class.0)
                    }
                };
                band.set(*cell_index, value);
            }
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        self.row.series.clear();
        self.row.len = 0;
        Ok(())
    }
}
