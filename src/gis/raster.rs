//! Holds a raster that has been read into memory.

use std::fmt;

use super::{Crs, Lattice};

/// The cells and bands of a GeoTIFF, from `Raster::open` with the feature `gis`.
///
/// To a verb it is a table with a row for each cell. The columns `x` and `y` have the cell's middle. Each band is a
/// column, named by its description or else `band1`, `band2` and so on. As [targets](crate::Targets::At), its bands are
/// the helpers.
pub struct Raster {
    /// The name that messages use for the raster.
    pub(crate) name: String,
    pub(crate) lattice: Lattice,
    pub(crate) crs: Option<Crs>,
    /// The name of each band.
    pub(crate) bands: Vec<String>,
    /// Whether it stores more digits than an f32 holds.
    pub(crate) is_precise: bool,
    /// A function from a band and a cell to the value there. It holds the file's own type of number, to save memory.
    pub(super) value: Box<dyn Fn(usize, usize) -> f64 + Send + Sync>,
}

impl Raster {
    /// The names of the two columns that come before the bands.
    pub(crate) const PLACE: [&str; 2] = ["x", "y"];

    /// Returns a band's value in a cell, or NaN where there is no data.
    pub(crate) fn value(&self, band: usize, cell: usize) -> f64 {
        (self.value)(band, cell)
    }
}

impl fmt::Debug for Raster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Raster");
        fields.field("name", &self.name).field("size", &self.lattice.size).field("bands", &self.bands);
        fields.finish_non_exhaustive()
    }
}
