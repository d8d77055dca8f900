//! Places maps on the ground, with coordinate systems, lattices of cells, polygons, and GeoTIFF and GeoJSON files.
//!
//! Nothing here converts between coordinate systems. A place is `[east, north]`.

mod crs;
#[cfg(feature = "gis")]
mod geojson;
#[cfg(feature = "gis")]
pub mod geotiff;
mod lattice;
mod raster;
mod zones;

pub use crs::Crs;
pub use lattice::{Lattice, MAX_CELLS};
pub use raster::Raster;
pub use zones::Zones;

/// A bounding box: `[[west, east], [south, north]]`.
pub type Extent = [[f64; 2]; 2];

/// Returns the bounding box of some places, or `None` if there are none.
pub fn extent(places: impl Iterator<Item = [f64; 2]> + Clone) -> Option<Extent> {
    let [east, north] = [0, 1].map(|axis| crate::model::extent(places.clone().map(|place| place[axis])));
    Some([east?, north?])
}
