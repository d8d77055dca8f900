//! Reads and writes GeoTIFF files, with GDAL's tags for no-data and for the names and scales of bands.

mod read;
mod write;

use tiff::tags::Tag;

pub use self::write::{Band, write};

/// The most values of a raster, over all its bands.
pub const MAX_VALUES: usize = 400_000_000;

/// The tag of GDAL's XML, which has an `Item` for each fact about a band.
const GDAL_METADATA: Tag = Tag::Unknown(42112);

// These are the GeoKeys in use. Each entry of their directory is a key, the tag that has its value or 0, a count, and
// the value.
const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const GEOGRAPHIC_CODE: u16 = 2048;
const PROJECTED_CODE: u16 = 3072;

// These are values of the model type and of the raster type.
const PROJECTED: u16 = 1;
const GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
