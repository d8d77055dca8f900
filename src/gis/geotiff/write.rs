//! Writes a GeoTIFF of floats: band after band, in tiles, under Deflate with the floating-point predictor.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKindStandard};
use tiff::tags::Tag;

use super::*;
use crate::gis::crs::Definition;
use crate::gis::{Crs, Lattice};
use crate::{Error, Result};

type Directory<'a, 'file> = DirectoryEncoder<'a, &'file mut Cursor<Vec<u8>>, TiffKindStandard>;

/// The side of a tile, in cells.
const TILE: usize = 256;

/// One band of a raster that is to be written.
pub struct Band {
    pub name: String,
    /// The number and label of each class, if the band holds classes.
    pub classes: Vec<(f64, String)>,
    /// The bytes of each cell's float, the most significant first. All ones are a NaN.
    bytes: Vec<u8>,
    /// The size of one float in bytes: 4 or 8.
    width: usize,
}

impl Band {
    /// Returns a band with no data in any cell. A precise one holds f64 instead of f32.
    pub fn empty(name: String, cells: usize, is_precise: bool) -> Self {
        let width = if is_precise { 8 } else { 4 };
        Self { name, classes: Vec::new(), bytes: vec![0xff; cells * width], width }
    }

    /// Stores a cell's value, rounded to the band's precision.
    pub fn set(&mut self, cell: usize, value: f64) {
        match self.width {
            4 => self.bytes.as_chunks_mut().0[cell] = (value as f32).to_be_bytes(),
            _ => self.bytes.as_chunks_mut().0[cell] = value.to_be_bytes(),
        }
    }

    /// Returns one compressed tile. The predictor stores each row as all first bytes, then all second bytes and so on,
    /// and subtracts from each byte the one before it.
    fn tile(&self, [columns, rows]: [usize; 2], number: usize) -> std::io::Result<Vec<u8>> {
        let across = columns.div_ceil(TILE);
        let (left, top) = (number % across * TILE, number / across * TILE);
        let mut tile = vec![0u8; TILE * TILE * self.width];
        for (row, line) in (top..rows).zip(tile.chunks_exact_mut(TILE * self.width)) {
            let cells = &self.bytes[(row * columns + left) * self.width..(row + 1) * columns * self.width];
            for (column, float) in cells.chunks_exact(self.width).take(TILE).enumerate() {
                float.iter().enumerate().for_each(|(rank, &byte)| line[rank * TILE + column] = byte);
            }
            let mut before = 0;
            line.iter_mut().for_each(|byte| *byte = byte.wrapping_sub(std::mem::replace(&mut before, *byte)));
        }
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&tile)?;
        encoder.finish()
    }
}

/// Writes the bands as a GeoTIFF. There must be at least one band, and all must have the same precision.
pub fn write(lattice: &Lattice, crs: Option<&Crs>, bands: Vec<Band>, out: &mut dyn Write) -> Result<()> {
    // The file is built in memory, because its header points to its end and `out` may be a pipe.
    let mut file = Cursor::new(Vec::new());
    encode(lattice, crs, bands, &mut file)
        .map_err(|error| Error::Input(format!("cannot make a GeoTIFF: {error}")))?;
    Ok(out.write_all(file.get_ref())?)
}

fn encode(
    lattice: &Lattice,
    crs: Option<&Crs>,
    bands: Vec<Band>,
    file: &mut Cursor<Vec<u8>>,
) -> TiffResult<()> {
    let mut encoder = TiffEncoder::new(file)?;
    let mut directory = encoder.image_directory()?;
    let (count, bits) = (bands.len(), 8 * bands[0].width as u16);
    directory.write_tag(GDAL_METADATA, &metadata(&bands)[..])?;
    directory.write_tag(Tag::GdalNodata, "nan")?;
    georeference(&mut directory, lattice, crs)?;

    let (mut offsets, mut sizes) = (Vec::new(), Vec::new());
    for band in bands {
        let tiles = 0..lattice.size[0].div_ceil(TILE) * lattice.size[1].div_ceil(TILE);
        let tiles: std::io::Result<Vec<_>> =
            tiles.into_par_iter().map(|tile| band.tile(lattice.size, tile)).collect();
        drop(band);
        for tile in tiles? {
            offsets.push(u32::try_from(directory.write_data(&tile[..])?)?);
            sizes.push(tile.len() as u32);
        }
    }
    let [width, height] = lattice.size.map(|side| side as u32);
    for (tag, values) in [
        (Tag::ImageWidth, vec![width]),
        (Tag::ImageLength, vec![height]),
        (Tag::TileOffsets, offsets),
        (Tag::TileByteCounts, sizes),
    ] {
        directory.write_tag(tag, &values[..])?;
    }
    // The codes stand for Deflate, the floating-point predictor, black as zero, separate planes, floats, and plain
    // extra bands.
    for (tag, values) in [
        (Tag::TileWidth, vec![TILE as u16]),
        (Tag::TileLength, vec![TILE as u16]),
        (Tag::SamplesPerPixel, vec![u16::try_from(count)?]),
        (Tag::BitsPerSample, vec![bits; count]),
        (Tag::Compression, vec![8]),
        (Tag::Predictor, vec![3]),
        (Tag::PhotometricInterpretation, vec![1]),
        (Tag::PlanarConfiguration, vec![2]),
        (Tag::SampleFormat, vec![3; count]),
        (Tag::ExtraSamples, vec![0; count - 1]),
    ] {
        if !values.is_empty() {
            directory.write_tag(tag, &values[..])?;
        }
    }
    directory.finish()
}

/// Writes the tags that say where the cells lie, and in which coordinate system.
fn georeference(directory: &mut Directory, lattice: &Lattice, crs: Option<&Crs>) -> TiffResult<()> {
    let Lattice { corner: [east, north], step: [width, height], .. } = *lattice;
    if width > 0.0 && height < 0.0 {
        directory.write_tag(Tag::ModelPixelScaleTag, &[width, -height, 0.0][..])?;
        directory.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, east, north, 0.0][..])?;
    } else {
        let matrix = [[width, 0.0, 0.0, east], [0.0, height, 0.0, north], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
        directory.write_tag(Tag::ModelTransformationTag, matrix.as_flattened())?;
    }
    let Some(crs) = crs else { return Ok(()) };
    let mut keys = vec![[RASTER_TYPE, 0, 1, PIXEL_IS_AREA]];
    match &crs.0 {
        &Definition::Epsg(code) if crs.is_geographic() == Some(true) => {
            keys.extend([[MODEL_TYPE, 0, 1, GEOGRAPHIC], [GEOGRAPHIC_CODE, 0, 1, code]])
        }
        &Definition::Epsg(code) => keys.extend([[MODEL_TYPE, 0, 1, PROJECTED], [PROJECTED_CODE, 0, 1, code]]),
        Definition::Custom { keys: others, numbers, text } => {
            keys.extend(others);
            if !numbers.is_empty() {
                directory.write_tag(Tag::GeoDoubleParamsTag, &numbers[..])?;
            }
            // The keys count bytes into this text, which must be ASCII.
            let ascii = text.bytes().map(|byte| if byte.is_ascii() { char::from(byte) } else { '?' });
            directory.write_tag(Tag::GeoAsciiParamsTag, &String::from_iter(ascii)[..])?;
        }
    }
    keys.sort_unstable();
    keys.insert(0, [1, 1, 0, keys.len() as u16]);
    directory.write_tag(Tag::GeoKeyDirectoryTag, keys.as_flattened())
}

/// Returns GDAL's XML, with each band's name and the labels of its classes.
fn metadata(bands: &[Band]) -> String {
    // GDAL unescapes the text of an item twice.
    let escaped = |text: &str| -> String {
        let is_plain = |c: char| (' '..='~').contains(&c) && !"<>&\"".contains(c);
        text.chars()
            .map(|c| if is_plain(c) { c.into() } else { format!("&amp;#x{:X};", u32::from(c)) })
            .collect()
    };
    let mut xml = String::from("<GDALMetadata>\n");
    for (sample, band) in bands.iter().enumerate() {
        let name = escaped(&band.name);
        xml +=
            &format!("<Item name=\"DESCRIPTION\" sample=\"{sample}\" role=\"description\">{name}</Item>\n");
        for (number, label) in &band.classes {
            xml += &format!("<Item name=\"CLASS_{number}\" sample=\"{sample}\">{}</Item>\n", escaped(label));
        }
    }
    xml + "</GDALMetadata>\n"
}
