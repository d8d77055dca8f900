//! Images in memory, one byte a value, and their pixels as the points of a series.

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
    /// Each side is from 1 to 4,096.
    pub fn new(width: usize, height: usize) -> Result<Self> {
        let size = Self { width, height };
        let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
        require!(fits, Input, "an image takes 1 to {MAX_SIDE} pixels a side, not {size}");
        Ok(size)
    }

    /// Width and height.
    pub fn sides(self) -> [usize; 2] {
        [self.width, self.height]
    }

    pub(super) fn pixels(self) -> usize {
        self.width * self.height
    }

    /// `[row, col]` of each of `pixels`, which are numbered row by row.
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

/// What the images of a set, or of a model, have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub size: Size,
    /// 1 for grey, 3 for colour.
    pub channels: usize,
}

impl Format {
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
    /// What messages call them.
    pub(super) name: String,
    pub(super) format: Format,
    /// `[images, rows, columns, channels]`
    pub(super) bytes: Vec<u8>,
}

impl Images {
    /// From `[images, rows, columns, channels]`, with 1 channel for grey or 3 for colour.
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

    /// The number of images: at least one.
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

    /// Every image stretched to another size, and made grey or colour.
    pub(super) fn in_format(&self, format: Format) -> Result<Cow<'_, Self>> {
        if format == self.format {
            return Ok(Cow::Borrowed(self));
        }
        format.check_count(self.count())?;
        let bytes = self.iter().flat_map(|image| image.converted(format)).collect();
        Ok(Cow::Owned(Self { name: self.name.clone(), format, bytes }))
    }

    pub(super) fn converted(self, format: Format) -> Result<Self> {
        if format == self.format { Ok(self) } else { Ok(self.in_format(format)?.into_owned()) }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    pub format: Format,
    /// `[rows, columns, channels]`
    pub bytes: &'a [u8],
}

impl Image<'_> {
    pub fn pixel(&self, pixel: usize) -> &[u8] {
        &self.bytes[pixel * self.format.channels..][..self.format.channels]
    }

    /// The x and y of some pixels: `[row, col]`, and each channel from 0 to 1.
    pub fn points(&self, pixels: &[usize]) -> (Vec<f64>, Vec<f64>) {
        let values = pixels.iter().flat_map(|&pixel| self.pixel(pixel)).map(|&byte| f64::from(byte) / 255.0);
        (self.format.size.places(pixels.iter().copied()), values.collect())
    }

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
