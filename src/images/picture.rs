//! Reads one PNG or JPEG file, as a viewer would show it on a black background.

use std::io::{Cursor, Read};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::pixels::{Images, Size};
use crate::error::{bail, require};
use crate::{Error, Result};

/// The most bytes in a file: twice what the largest image takes with 16 bits, alpha and no compression.
const MAX_FILE: u64 = 1 << 28;

/// Returns whether a file that starts with these bytes is a PNG or a JPEG, or `None` if it is neither.
pub fn kind(start: &[u8]) -> Option<ImageFormat> {
    image::guess_format(start).ok().filter(|kind| matches!(kind, ImageFormat::Png | ImageFormat::Jpeg))
}

/// Reads one image. If all its pixels are grey it gets one channel, however it was saved.
pub fn read(file: impl Read) -> Result<Images> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    require!(
        bytes.len() as u64 <= MAX_FILE,
        Input,
        "it is over the limit of {} MiB for one image",
        MAX_FILE >> 20
    );
    let rgba = decode(&bytes)?.into_rgba8();
    let on_black = |&image::Rgba([red, green, blue, alpha]): &image::Rgba<u8>| {
        [red, green, blue].map(|value| ((u16::from(value) * u16::from(alpha) + 127) / 255) as u8)
    };
    let colours = || rgba.pixels().map(on_black);
    let channels = if colours().all(|[red, green, blue]| red == green && green == blue) { 1 } else { 3 };
    let size = Size::new(rgba.width() as usize, rgba.height() as usize)?;
    Images::new(size, channels, colours().flat_map(|colour| colour.into_iter().take(channels)).collect())
}

fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let Some(kind) = kind(bytes) else { bail!(Input, "it is not a PNG or a JPEG") };
    let damaged = |error: ImageError| {
        Error::Input(format!("it is cut off or damaged: {}", error.to_string().trim_end()))
    };
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), kind).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    let size = Size::new(width as usize, height as usize)?;
    // Each block of 8 x 8 pixels takes a bit at least.
    require!(
        kind != ImageFormat::Jpeg || size.pixels() / 64 <= 8 * bytes.len(),
        Input,
        "it is damaged: its header claims {size} pixels, more than it can hold"
    );
    require!(
        kind != ImageFormat::Jpeg || jpeg_is_whole(bytes),
        Input,
        "it is cut off or damaged: the JPEG has no end"
    );
    // A camera saves a photo as the sensor lay, with a note of which way is up.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Returns whether a JPEG has its end marker. The decoder would silently paint a missing part grey.
///
/// The marker is sought anywhere after the start of the first scan, because a thumbnail before that has one too, and
/// phones append other data after it.
fn jpeg_is_whole(mut rest: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END: [u8; 2] = [0xff, 0xd9];
    loop {
        let skip = match *rest {
            [0xff, START_OF_SCAN, ..] => return rest.windows(2).any(|pair| pair == END),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1,
        };
        let Some(after) = rest.get(skip..) else { return false };
        rest = after;
    }
}
