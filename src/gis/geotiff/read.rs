//! Reads a GeoTIFF.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tiff::TiffError;
use tiff::decoder::{DecodingResult, Limits};
use tiff::tags::Tag;

use super::*;
use crate::error::{bail, require};
use crate::gis::crs::Definition;
use crate::gis::{Crs, Lattice, MAX_CELLS, Raster};
use crate::{Error, Result};

type Decoder = tiff::decoder::Decoder<BufReader<File>>;
/// A function that converts the number at the start of some bytes to an f64.
type Widen = fn(&[u8]) -> f64;

/// The most directories that are searched for a mask. Overviews and masks follow the image in directories of their own.
const MOST_DIRECTORIES: usize = 64;
/// The bit of `NewSubfileType` that marks a directory as a transparency mask.
const MASK_BIT: u32 = 4;
/// The `PlanarConfiguration` of a file that stores band after band, rather than cell after cell.
const SEPARATE_PLANES: u16 = 2;
/// The `PhotometricInterpretation` of a file that stores white as zero.
const WHITE_IS_ZERO: u16 = 0;

/// What GDAL's metadata says of a band. Its value is `stored * scale + offset`.
struct Description {
    name: String,
    scale: f64,
    offset: f64,
}

impl Raster {
    /// Reads a GeoTIFF whole. Fails for one that is damaged, rotated, not georeferenced or past the limit of size.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        read(path.as_ref(), &name).map_err(|error| error.during(format_args!("cannot read {name}")))
    }
}

fn damaged(error: TiffError) -> Error {
    let cause = crate::printable(&error.to_string());
    Error::Input(match error {
        TiffError::UnsupportedError(_) => format!("{cause}; save it with plain numbers, and Deflate or LZW"),
        _ => format!("it is damaged, or no TIFF ({cause})"),
    })
}

fn read(path: &Path, name: &str) -> Result<Raster> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) =
        (MAX_VALUES.saturating_mul(8), usize::MAX);
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let (width, height) = decoder.dimensions().map_err(damaged)?;
    let (size, count) = ([width as usize, height as usize], shorts(&mut decoder, Tag::SamplesPerPixel)?);
    let (cells, count) = (size[0].saturating_mul(size[1]), usize::from(count.first().copied().unwrap_or(1)));
    let message = || {
        format!(
            "it has {width} x {height} cells in {count} bands, past the limit of {MAX_CELLS} cells or {MAX_VALUES} values; crop it"
        )
    };
    Error::limit(cells, MAX_CELLS, message)
        .and_then(|()| Error::limit(cells * count, MAX_VALUES, message))?;
    check_plain(&mut decoder)?;

    let directory = shorts(&mut decoder, Tag::GeoKeyDirectoryTag)?;
    let keys = directory.as_chunks().0.get(1..).unwrap_or_default();
    let (lattice, crs) = (lattice(&mut decoder, size, keys)?, crs(&mut decoder, keys)?);
    let mut bands = descriptions(&text(&mut decoder, GDAL_METADATA)?, count);
    let no_data = text(&mut decoder, Tag::GdalNodata)?.trim().parse().unwrap_or(f64::NAN);
    // An alpha band is 0 where there is no data.
    let has_alpha = count > 1 && matches!(shorts(&mut decoder, Tag::ExtraSamples)?.last(), Some(1 | 2));
    bands.truncate(count - usize::from(has_alpha));
    let is_planar = shorts(&mut decoder, Tag::PlanarConfiguration)? == [SEPARATE_PLANES];

    let decoder = &mut decoder.with_limits(limits);
    let mut first = decoder.read_chunk(0).map_err(damaged)?;
    let no_data = if let DecodingResult::F32(_) = first { f64::from(no_data as f32) } else { no_data };
    let (widen, sample_bytes) = number_type(&first);
    let is_precise = sample_bytes >= 4 && !matches!(first, DecodingResult::F32(_));
    let (planes, cell_bytes) = if is_planar { (count, sample_bytes) } else { (1, count * sample_bytes) };
    let stored = read_planes(decoder, &mut first, size, planes, cell_bytes)?;
    let names = bands.iter().map(|band| band.name.clone()).collect();
    let value = move |band: usize, cell: usize| {
        let sample = |band: usize| {
            widen(&stored[sample_bytes * if is_planar { band * cells + cell } else { cell * count + band }..])
        };
        let stored = sample(band);
        let is_empty = stored == no_data
            || stored.is_infinite()
            || (no_data.is_nan() && is_usual_no_data(stored))
            || (has_alpha && sample(count - 1) == 0.0);
        if is_empty { f64::NAN } else { stored * bands[band].scale + bands[band].offset }
    };
    Ok(Raster { name: name.into(), lattice, crs, bands: names, is_precise, value: Box::new(value) })
}

/// Returns whether a value is one that many files use for no data without declaring it.
fn is_usual_no_data(stored: f64) -> bool {
    stored == -9999.0 || stored == -32768.0 || stored.abs() > 1e36
}

/// Refuses inverted, sparse and masked files, which would otherwise be read as wrong numbers.
fn check_plain(decoder: &mut Decoder) -> Result<()> {
    const REMEDY: &str = "save it again with plain numbers and a no-data value";
    let is_inverted = shorts(decoder, Tag::PhotometricInterpretation)? == [WHITE_IS_ZERO];
    require!(!is_inverted, Input, "it stores white as zero; {REMEDY}");
    for tag in [Tag::StripByteCounts, Tag::TileByteCounts] {
        let sizes = decoder.find_tag_unsigned_vec::<u64>(tag).map_err(damaged)?;
        require!(!sizes.is_some_and(|sizes| sizes.contains(&0)), Input, "it is sparse; {REMEDY}");
    }
    let mut next = decoder.ifd_pointer();
    for _ in 0..MOST_DIRECTORIES {
        let Some(pointer) = next else { break };
        let directory = decoder.read_directory(pointer).map_err(damaged)?;
        let kind = decoder.read_directory_tags(&directory).find_tag_unsigned::<u32>(Tag::NewSubfileType);
        require!(kind.map_err(damaged)?.unwrap_or(0) & MASK_BIT == 0, Input, "it has a mask; {REMEDY}");
        next = directory.next();
    }
    Ok(())
}

/// Returns a tag's 16-bit integers, or none if the tag is absent.
fn shorts(decoder: &mut Decoder, tag: Tag) -> Result<Vec<u16>> {
    Ok(decoder.find_tag_unsigned_vec(tag).map_err(damaged)?.unwrap_or_default())
}

/// Returns a tag's floats, or none if the tag is absent.
fn doubles(decoder: &mut Decoder, tag: Tag) -> Result<Vec<f64>> {
    decoder
        .find_tag(tag)
        .and_then(|value| value.map_or(Ok(Vec::new()), |value| value.into_f64_vec()))
        .map_err(damaged)
}

/// Returns a tag's text, which is empty if the tag is absent.
fn text(decoder: &mut Decoder, tag: Tag) -> Result<String> {
    decoder
        .find_tag(tag)
        .and_then(|value| value.map_or(Ok(String::new()), |value| value.into_string()))
        .map_err(damaged)
}

/// Returns the value of a GeoKey that is stored in the directory itself.
fn key(keys: &[[u16; 4]], wanted: u16) -> Option<u16> {
    keys.iter().find(|entry| entry[..2] == [wanted, 0]).map(|entry| entry[3])
}

/// Reads where the cells lie, from a pixel scale and a tie point or else from a transformation matrix.
fn lattice(decoder: &mut Decoder, size: [usize; 2], keys: &[[u16; 4]]) -> Result<Lattice> {
    let matrix = doubles(decoder, Tag::ModelTransformationTag)?;
    let (scale, tie) = (doubles(decoder, Tag::ModelPixelScaleTag)?, doubles(decoder, Tag::ModelTiepointTag)?);
    let (origin, step) = match (&matrix[..], &scale[..], &tie[..]) {
        (_, &[width, height, ..], &[column, row, _, east, north, ..]) => {
            ([east - column * width, north + row * height], [width, -height])
        }
        (&[width, skew_x, _, east, skew_y, height, _, north, ..], ..) => {
            let is_upright = skew_x.abs() + skew_y.abs() <= 1e-9 * width.abs();
            require!(is_upright, Input, "it is rotated; warp it so that north is up");
            ([east, north], [width, height])
        }
        _ => bail!(Input, "it does not say where its cells lie; save it as a GeoTIFF with north up"),
    };
    let shift = if key(keys, RASTER_TYPE) == Some(PIXEL_IS_POINT) { 0.5 } else { 0.0 };
    let lattice = Lattice { corner: [0, 1].map(|axis| origin[axis] - shift * step[axis]), step, size };
    let is_valid = lattice.extent().iter().all(|[low, high]| low < high && low.abs().max(high.abs()) < 1e100);
    require!(is_valid, Input, "it is damaged: its cells have no size or no place");
    Ok(lattice)
}

/// Reads the coordinate system, if the file has one. A system with no EPSG code keeps its GeoKeys.
fn crs(decoder: &mut Decoder, keys: &[[u16; 4]]) -> Result<Option<Crs>> {
    let code = match key(keys, MODEL_TYPE) {
        Some(GEOGRAPHIC) => key(keys, GEOGRAPHIC_CODE),
        _ => key(keys, PROJECTED_CODE),
    };
    if let Some(Ok(crs)) = code.map(Crs::epsg) {
        return Ok(Some(crs));
    }
    let keys = Vec::from_iter(keys.iter().copied().filter(|entry| entry[0] != RASTER_TYPE));
    let (numbers, text) =
        (doubles(decoder, Tag::GeoDoubleParamsTag)?, text(decoder, Tag::GeoAsciiParamsTag)?);
    Ok(keys.iter().any(|entry| entry[0] >= GEOGRAPHIC_CODE).then_some(Crs(Definition::Custom {
        keys,
        numbers,
        text,
    })))
}

/// Returns the name, scale and offset of each of `count` bands, from GDAL's XML or else by default.
fn descriptions(metadata: &str, count: usize) -> Vec<Description> {
    let plain = |band: usize| Description { name: format!("band{}", band + 1), scale: 1.0, offset: 0.0 };
    let mut bands = Vec::from_iter((0..count).map(plain));
    let document = roxmltree::Document::parse(metadata);
    for item in document.iter().flat_map(|document| document.descendants()) {
        let band = item
            .attribute("sample")
            .and_then(|number| number.parse().ok())
            .filter(|&band: &usize| band < count);
        let (Some(band), Some(text)) = (band, item.text().map(str::trim)) else { continue };
        match (item.attribute("role"), text.parse::<f64>()) {
            (Some("scale"), Ok(scale)) => bands[band].scale = scale,
            (Some("offset"), Ok(offset)) => bands[band].offset = offset,
            (Some("description"), _) => {
                let name = unescaped(text);
                let is_taken =
                    Raster::PLACE.contains(&&name[..]) || bands.iter().any(|other| other.name == name);
                if !is_taken && !name.is_empty() {
                    bands[band].name = name;
                }
            }
            _ => {}
        }
    }
    bands
}

/// Undoes one more level of XML escapes, because GDAL escapes the text of an item twice.
fn unescaped(text: &str) -> String {
    let wrapped = format!("<a>{text}</a>");
    let document = roxmltree::Document::parse(&wrapped);
    document.iter().find_map(|document| document.root_element().text()).unwrap_or(text).into()
}

/// Returns the bytes of each plane's cells. `chunk` holds the first tile or strip. The `tiff` crate's reader of whole
/// images is not used, because it writes the padding of one plane's last tiles over the next plane.
fn read_planes(
    decoder: &mut Decoder,
    chunk: &mut DecodingResult,
    [columns, rows]: [usize; 2],
    planes: usize,
    cell_bytes: usize,
) -> Result<Vec<u8>> {
    let [chunk_columns, chunk_rows] = <[u32; 2]>::from(decoder.chunk_dimensions()).map(|side| side as usize);
    let (across, down) = (columns.div_ceil(chunk_columns), rows.div_ceil(chunk_rows));
    let mut stored = vec![0; planes * rows * columns * cell_bytes];
    for number in 0..planes * down * across {
        if number > 0 {
            *chunk = decoder.read_chunk(number as u32).map_err(damaged)?;
        }
        let (plane, top, left) =
            (number / across / down, number / across % down * chunk_rows, number % across * chunk_columns);
        let (line, lines) =
            (chunk_columns.min(columns - left) * cell_bytes, decoder.chunk_data_dimensions(number as u32).1);
        let buffer = chunk.as_buffer(0);
        require!(
            buffer.byte_len() == line * lines as usize,
            Input,
            "its bands differ in kind, or have under 8 bits"
        );
        for (row, bytes) in (top..rows).zip(buffer.as_bytes().chunks(line)) {
            stored[((plane * rows + row) * columns + left) * cell_bytes..][..line].copy_from_slice(bytes);
        }
    }
    Ok(stored)
}

/// Returns the function that reads a chunk's type of number, and the size of one number in bytes.
fn number_type(chunk: &DecodingResult) -> (Widen, usize) {
    macro_rules! of {
        ($type:ty) => {
            (
                |bytes| bytemuck::pod_read_unaligned::<$type>(&bytes[..size_of::<$type>()]) as f64,
                size_of::<$type>(),
            )
        };
    }
    match chunk {
        DecodingResult::U8(_) => of!(u8),
        DecodingResult::I8(_) => of!(i8),
        DecodingResult::U16(_) => of!(u16),
        DecodingResult::I16(_) => of!(i16),
        DecodingResult::U32(_) => of!(u32),
        DecodingResult::I32(_) => of!(i32),
        DecodingResult::U64(_) => of!(u64),
        DecodingResult::I64(_) => of!(i64),
        DecodingResult::F16(_) => (|bytes| half::f16::from_ne_bytes([bytes[0], bytes[1]]).into(), 2),
        DecodingResult::F32(_) => of!(f32),
        DecodingResult::F64(_) => of!(f64),
    }
}
