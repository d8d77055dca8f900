//! Holds images in memory, with one byte for each value, and turns their pixels into the points of a series.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::error::{bail, require};
use crate::{Error, Result};

/// The most pixels along either side of an image.
pub const MAX_SIDE: usize = 4096;
/// The most values in all the images of a file or folder together.
pub const MAX_BYTES: usize = 1 << 30;

/// An image's width and height in pixels. It parses from `32x24`, or from one number for a square.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub(super) width: usize,
    pub(super) height: usize,
}

impl Size {
    /// Returns a size. Fails unless each side is from 1 to 4,096 pixels.
    pub fn new(width: usize, height: usize) -> Result<Self> {
        let size = Self { width, height };
        let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
        require!(fits, Input, "an image takes 1 to {MAX_SIDE} pixels a side, not {size}");
        Ok(size)
    }

    /// Returns the width and the height.
    pub fn sides(self) -> [usize; 2] {
        [self.width, self.height]
    }

    pub(super) fn pixels(self) -> usize {
        self.width * self.height
    }

    /// Returns the `[row, col]` of each pixel, end to end. Pixels are numbered row by row.
    pub(super) fn places(self, pixels: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let place = |pixel| [(pixel / self.width) as f64, (pixel % self.width) as f64];
        pixels.into_iter().flat_map(place).collect()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
        match (width.trim().parse(), height.trim().parse()) {
            (Ok(width), Ok(height)) => Self::new(width, height),
            _ => bail!(Usage, "expected a width and a height, such as 32x24, or one number for a square"),
        }
    }
}

/// The size and the channels that the images of a set, or of a model, have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub size: Size,
    /// The number of channels: 1 for grey or 3 for colour.
    pub channels: usize,
}

impl Format {
    /// Returns the number of bytes in one image.
    pub fn bytes(self) -> usize {
        self.size.pixels() * self.channels
    }

    /// Refuses a set that would not fit in memory, before it is read.
    pub fn check_count(self, count: usize) -> Result<()> {
        require!(
            count <= MAX_BYTES / self.bytes(),
            Input,
            "{count} images of {self} are over the limit of {} GiB of pixels",
            MAX_BYTES >> 30
        );
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.size, if self.channels == 1 { "grey" } else { "colour" })
    }
}

/// One or more images of one size, all grey or all in colour.
#[derive(Debug, Clone, PartialEq)]
pub struct Images {
    /// The name that messages use for the set.
    pub(super) name: String,
    pub(super) format: Format,
    /// The values, as `[images, rows, columns, channels]`.
    pub(super) bytes: Vec<u8>,
}

impl Images {
    /// Makes a set from `bytes` of the shape `[images, rows, columns, channels]`, with 1 channel for grey or 3 for
    /// colour. Fails unless the bytes are one or more whole images.
    pub fn new(size: Size, channels: usize, bytes: Vec<u8>) -> Result<Self> {
        require!(matches!(channels, 1 | 3), Input, "an image has 1 or 3 channels, not {channels}");
        let (format, length) = (Format { size, channels }, bytes.len());
        require!(
            length > 0 && length.is_multiple_of(format.bytes()),
            Input,
            "{length} bytes are not whole images of {format}"
        );
        Ok(Self { name: "the set".into(), format, bytes })
    }

    /// Returns the number of images, which is at least one.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.format.bytes()
    }

    pub(super) fn get(&self, index: usize) -> Image<'_> {
        Image {
            format: self.format,
            bytes: &self.bytes[index * self.format.bytes()..][..self.format.bytes()],
        }
    }

    fn iter(&self) -> impl Iterator<Item = Image<'_>> + Clone {
        (0..self.count()).map(|index| self.get(index))
    }

    /// Returns the images stretched to the format's size, and made grey or colour. It borrows them if they match.
    pub(super) fn in_format(&self, format: Format) -> Result<Cow<'_, Self>> {
        if format == self.format {
            return Ok(Cow::Borrowed(self));
        }
        format.check_count(self.count())?;
        let bytes = self.iter().flat_map(|image| image.converted(format)).collect();
        Ok(Cow::Owned(Self { name: self.name.clone(), format, bytes }))
    }

    /// Converts the images as [`in_format`](Self::in_format) does, but takes and returns them by value.
    pub(super) fn converted(self, format: Format) -> Result<Self> {
        if format == self.format { Ok(self) } else { Ok(self.in_format(format)?.into_owned()) }
    }
}

/// One image of a set.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    pub format: Format,
    /// The values, as `[rows, columns, channels]`.
    pub bytes: &'a [u8],
}

impl Image<'_> {
    /// Returns the value of each channel at one pixel.
    pub fn pixel(&self, pixel: usize) -> &[u8] {
        &self.bytes[pixel * self.format.channels..][..self.format.channels]
    }

    /// Returns the x and y of some pixels. Each x is `[row, col]`, and each y has the channels from 0 to 1.
    pub fn points(&self, pixels: &[usize]) -> (Vec<f64>, Vec<f64>) {
        let values = pixels.iter().flat_map(|&pixel| self.pixel(pixel)).map(|&byte| f64::from(byte) / 255.0);
        (self.format.size.places(pixels.iter().copied()), values.collect())
    }

    /// Returns the image in colour. A grey pixel gets three equal values.
    pub fn rgb(&self) -> image::RgbImage {
        let Format { size, channels } = self.format;
        image::RgbImage::from_fn(size.width as u32, size.height as u32, |col, row| {
            let pixel = self.pixel(row as usize * size.width + col as usize);
            image::Rgb([0, 1, 2].map(|channel| pixel[channel % channels]))
        })
    }

    fn converted(&self, Format { size, channels }: Format) -> Vec<u8> {
        use image::imageops::{FilterType, grayscale, resize};
        let rgb = resize(&self.rgb(), size.width as u32, size.height as u32, FilterType::Triangle);
        if channels == 1 { grayscale(&rgb).into_raw() } else { rgb.into_raw() }
    }
}
