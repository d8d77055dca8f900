//! Treats images as series: x is a pixel's row and column, and y is its value or its three colours, from 0 to 1.
//!
//! [`Job::read_images`] reads them, and [`Job::train_on_images`], [`Job::eval_on_images`] and [`Job::complete`] use
//! them. Needs the feature `images`.

mod choose;
mod complete;
mod eval;
mod idx;
mod picture;
mod pixels;
mod read;
mod sampler;
mod train;

use std::path::Path;

pub use choose::Choice;
pub use complete::{CompleteOptions, Completion};
pub use eval::ImageEvalOptions;
use pixels::Format;
pub use pixels::{Images, Size};

use crate::{Column, Config, Error, Job, Model, Result};

const X_NAMES: [&str; 2] = ["row", "col"];

/// Returns the size and channels of a model's images, as its columns and their ranges show them. Fails for a model of
/// anything else.
fn format_of(config: &Config) -> Result<Format> {
    let side =
        |column: &Column| column.range.filter(|range| range[0] >= 0.0).map(|range| (range[1] + 1.0) as usize);
    let is_channel = |column: &Column| {
        let within = column.range.is_some_and(|[least, most]| least >= 0.0 && most <= 1.0);
        within && !column.log && !column.is_class()
    };
    let format = || {
        let [row, col] = &config.x[..] else { return None };
        let (size, channels) = (Size::new(side(col)?, side(row)?).ok()?, config.y.len());
        let fits = [&row.name, &col.name] == X_NAMES && config.y.iter().all(is_channel);
        (fits && matches!(channels, 1 | 3)).then_some(Format { size, channels })
    };
    format().ok_or_else(|| {
        Error::Input("this is not a model of images: use `fashion`, or train one on images".into())
    })
}

impl Size {
    /// Returns the size of the images that a model was trained on. Fails if it is not a model of images.
    pub fn of(model: &Model) -> Result<Self> {
        Ok(format_of(model.config())?.size)
    }
}

impl Job<'_> {
    /// Reads an IDX file (gzipped or not), a PNG, a JPEG, or a folder of PNG and JPEG, stretched to `size` if there is
    /// one. The images are in colour if any of them is.
    pub fn read_images(&mut self, path: impl AsRef<Path>, size: Option<Size>) -> Result<Images> {
        read::read(self, path.as_ref(), size).map(|(images, _)| images)
    }

    /// Reads images as [`read_images`](Self::read_images) does, and converts them to a model's size and colours. It
    /// leaves a note if they are scaled or made grey.
    pub fn read_images_for(&mut self, model: &Model, path: impl AsRef<Path>) -> Result<Images> {
        let (format, path) = (format_of(model.config())?, path.as_ref());
        let (images, other_size) = read::read(self, path, Some(format.size))?;
        if let Some(size) = other_size {
            self.note(format_args!("{}: scaled from {size} to the model's {}", path.display(), format.size));
        }
        if images.format.channels > format.channels {
            self.note(format_args!("{}: made grey, as the model is", path.display()));
        }
        images.converted(format)
    }
}
