//! Pictures, as SVG or PNG. A command describes a [`Figure`] in the data's units, and a [`Plot`] writes it.

mod canvas;
mod charts;
mod figure;
mod maps;
mod scale;
mod series;
pub mod sheet;

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
pub use charts::{calibration, losses};
pub use figure::Figure;
use image::{ImageFormat, RgbImage, imageops};
use plotters::prelude::{BitMapBackend, FontStyle, SVGBackend};
pub use series::predictions;

use self::canvas::{Canvas, FONT, OVERSAMPLING};
use super::output::{Files, Output};
use super::usage;

/// A picture's destination, known to be writable.
pub struct Plot {
    output: Output,
    vector: bool,
}

impl Plot {
    /// Returns the destination that `--plot` names, if any. It fails unless that is a writable .svg or .png file.
    pub fn new(path: Option<&Path>, files: &mut Files) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let vector = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "svg" => true,
            Some(ending) if ending == "png" => false,
            _ => {
                bail!(usage(format!("`plot` takes a name that ends in .svg or .png, not {}", path.display())))
            }
        };
        Ok(Some(Self { output: files.output(Some(path))?, vector }))
    }

    /// Draws the figure and writes it.
    pub fn write(&self, figure: &Figure) -> Result<()> {
        load_font()?;
        self.output.write_bytes(&if self.vector { svg(figure)?.into_bytes() } else { png(figure)? })
    }
}

/// Makes the built-in font known to plotters, and returns its name.
fn load_font() -> Result<&'static str> {
    plotters::style::register_font(FONT, FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
        .map_err(|_| anyhow!("the built-in font is damaged"))?;
    Ok(FONT)
}

fn svg(figure: &Figure) -> Result<String> {
    let (mut text, [width, height]) = (String::new(), figure.size());
    figure.draw(Canvas::new(
        SVGBackend::with_string(&mut text, (width * OVERSAMPLING, height * OVERSAMPLING)),
        true,
    ))?;
    // The view box stays oversampled, and the picture is shown at the figure's size.
    let size = |scale: u32| format!("width=\"{}\" height=\"{}\"", width * scale, height * scale);
    Ok(text.replacen(&size(OVERSAMPLING), &format!("{} stroke-linejoin=\"round\"", size(1)), 1))
}

/// Returns the figure as a PNG. It is drawn oversampled and then halved, which smooths its edges.
fn png(figure: &Figure) -> Result<Vec<u8>> {
    let [width, height] = figure.size().map(|side| side * OVERSAMPLING);
    let (mut image, mut bytes) = (RgbImage::new(width, height), Vec::new());
    figure.draw(Canvas::new(BitMapBackend::with_buffer(&mut image, (width, height)), false))?;
    imageops::thumbnail(&image, width / 2, height / 2)
        .write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png)?;
    Ok(bytes)
}
