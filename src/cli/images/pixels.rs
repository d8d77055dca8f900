//! Images in memory, one byte a value, and their pixels as the points of a series.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};

/// The most pixels along either side of an image.
pub const MAX_SIDE: usize = 4096;
/// The most values in all the images of a file or folder together.
pub const MAX_BYTES: usize = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn new(width: usize, height: usize) -> Result<Self> {
        let size = Self { width, height };
        let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
        ensure!(fits, "an image takes 1 to {MAX_SIDE} pixels a side, not {size}");
        Ok(size)
    }

    pub fn pixels(self) -> usize {
        self.width * self.height
    }

    /// `[row, col]` of each of `pixels`, which are numbered row by row.
    pub fn places(self, pixels: impl IntoIterator<Item = usize>) -> Vec<f64> {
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
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
        match (width.trim().parse(), height.trim().parse()) {
            (Ok(width), Ok(height)) => Self::new(width, height),
            _ => anyhow::bail!("expected a width and a height, such as 32x24, or one number for a square"),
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
        ensure!(
            count <= MAX_BYTES / self.bytes(),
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

/// One or more images of one format.
#[derive(Debug, Clone, PartialEq)]
pub struct Images {
    pub format: Format,
    /// `[images, rows, columns, channels]`
    pub bytes: Vec<u8>,
}

impl Images {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.format.bytes()
    }

    pub fn get(&self, index: usize) -> Image<'_> {
        Image {
            format: self.format,
            bytes: &self.bytes[index * self.format.bytes()..][..self.format.bytes()],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Image<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Every image stretched to another size, and made grey or colour.
    pub fn converted(self, format: Format) -> Result<Self> {
        if format == self.format {
            return Ok(self);
        }
        format.check_count(self.len())?;
        Ok(Self { format, bytes: self.iter().flat_map(|image| image.converted(format)).collect() })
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
