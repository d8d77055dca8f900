//! Images as series: x is a pixel's row and column, y its value or its three colours, from 0 to 1.

mod choose;
pub mod complete;
pub mod eval;
mod idx;
mod picture;
mod pixels;
mod read;
mod sampler;
mod sheet;
pub mod train;

use std::path::Path;

use anyhow::{Context, Result};
use cnp_wgpu::{Column, Config};
pub use pixels::Size;
use pixels::{Format, Images};

use super::messages::note;

const X_NAMES: [&str; 2] = ["row", "col"];

/// The images that a model knows, which its columns and their ranges tell.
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
    format().context("this is not a model of images: use `fashion`, or make one with `cnp train --images`")
}

/// The images at `path` in a model's format, whatever their own.
fn read_as(path: &Path, format: Format) -> Result<Images> {
    let (images, other_size) = read::read(path, Some(format.size))?;
    if let Some(size) = other_size {
        note(format_args!("{}: scaled from {size} to the model's {}", path.display(), format.size));
    }
    if images.format.channels > format.channels {
        note(format_args!("{}: made grey, as the model is", path.display()));
    }
    images.converted(format)
}
