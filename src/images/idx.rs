//! Reads IDX, the format of MNIST. A file has `[0, 0, type, dimensions]`, each dimension's length as a big-endian u32,
//! and then the values.

use std::io::{ErrorKind, Read};

use super::pixels::{Format, Images, Size};
use crate::error::{bail, require};
use crate::{Error, Result};

const UNSIGNED_BYTE: u8 = 0x08;

/// Returns whether a file that starts with these bytes is IDX, with any type of value.
pub fn starts(bytes: &[u8]) -> bool {
    matches!(bytes, [0, 0, 0x08..=0x0e, ..])
}

/// Reads all images of an IDX file of unsigned bytes. Fails if it holds more or fewer than its header claims.
pub fn read(mut file: impl Read) -> Result<Images> {
    let (count, format) = header(&mut file)?;
    // Memory grows with what the file holds, never with what it claims. Asking for one byte past the end makes gzip
    // verify its checksum.
    let (expected, mut bytes) = (count * format.bytes(), Vec::new());
    let ending = file.take(expected as u64 + 1).read_to_end(&mut bytes);
    let cut_off = ending.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::UnexpectedEof);
    require!(
        bytes.len() >= expected || !cut_off,
        Input,
        "it is cut off: its header claims {count} images of {format}, and it holds {}",
        bytes.len() / format.bytes()
    );
    ending.map_err(|error| Error::from(error).during("it is damaged"))?;
    require!(
        bytes.len() == expected,
        Input,
        "it holds more than the {count} images of {format} that its header claims"
    );
    Images::new(format.size, format.channels, bytes)
}

/// Reads the header, and returns the number of images and their format.
fn header(file: &mut impl Read) -> Result<(usize, Format)> {
    let mut word = || {
        let mut bytes = [0; 4];
        file.read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(|error| Error::from(error).during("its header is cut off or damaged"))
    };
    let magic @ [_, _, kind, dimensions] = word()?;
    require!(starts(&magic), Input, "it is gzipped, but what it holds is not an IDX file: unpack it first");
    require!(
        kind == UNSIGNED_BYTE,
        Input,
        "its values are of IDX type {kind:#04x}: save them as unsigned bytes (0x08)"
    );
    let lengths = (0..dimensions).map(|_| Ok(u32::from_be_bytes(word()?) as usize));
    let (count, height, width, channels) = match lengths.collect::<Result<Vec<_>>>()?[..] {
        [_] => bail!(Input, "it has one dimension, as a file of labels does: give the file of images"),
        [count, height, width] => (count, height, width, 1),
        [count, height, width, channels @ (1 | 3)] => (count, height, width, channels),
        ref shape => {
            bail!(Input, "its shape is {shape:?}, not [images, rows, columns] or [images, rows, columns, 3]")
        }
    };
    require!(count > 0, Input, "it holds no images");
    let format = Format { size: Size::new(width, height)?, channels };
    format.check_count(count).map_err(|error| error.during("its header claims too much"))?;
    Ok((count, format))
}
