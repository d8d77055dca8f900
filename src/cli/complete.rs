//! `cnp complete`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use cnp_wgpu::images::{Choice, CompleteOptions, Size};

use super::device::DeviceArg;
use super::output::{Files, Output};
use super::plot::sheet::{self, Sheet};
use super::values::choices;
use super::{messages, model, usage};

pub const EXAMPLES: &str = "\
Examples:
  cnp complete fashion shoe.png --pixels 10,30,100 -o shoe-completed.png
  cnp complete fashion t10k-images-idx3-ubyte.gz --index 7 --top-half --scale 4 -o trousers.png
  cnp complete faces.safetensors photo.jpg --mask keep.png --only mean -o mended.png";

#[derive(clap::Args)]
pub struct Args {
    /// A model from `cnp train --images`, or fashion
    model: PathBuf,
    /// A PNG or JPEG, an IDX file, or a folder; it is scaled to the model's size
    image: PathBuf,
    /// The PNG to write; - is standard output
    #[arg(short, long, value_name = "OUT.png", default_value = "completed.png")]
    output: PathBuf,
    /// Which images of an IDX file or folder, from 0; each gets a row
    #[arg(long, value_name = "N,..", value_delimiter = ',', default_value = "0")]
    index: Vec<usize>,
    /// Keep this many pixels; several counts stand side by side [default: a tenth]
    #[arg(long, value_name = "N,..", value_delimiter = ',')]
    pixels: Vec<usize>,
    /// How those pixels are chosen: at random, or one at a time where the model is least sure
    #[arg(long, value_name = "HOW", default_value = "random", value_parser = choices())]
    choose: Choice,
    /// Keep the pixels where this image is white
    #[arg(long, value_name = "MASK.png")]
    mask: Option<PathBuf>,
    /// Keep the top half
    #[arg(long)]
    top_half: bool,
    /// Predict on a grid this many times finer
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    scale: u16,
    /// Write just this panel, one pixel for each prediction
    #[arg(long, value_name = "PANEL")]
    only: Option<Panel>,
    /// The seed of the random pixels
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    device: DeviceArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Panel {
    Context,
    Mean,
    Sd,
}

pub fn run(args: &Args) -> Result<()> {
    let output = Files::reading([&args.model, &args.image].into_iter().chain(&args.mask))
        .output(Some(&args.output))?;
    let model = model::load(&args.model)?;
    let (size, mut job) = (Size::of(&model)?, messages::job(&args.device.select()?));
    let mut options = CompleteOptions::default();
    (options.index, options.pixels, options.choose) = (args.index.clone(), args.pixels.clone(), args.choose);
    (options.top_half, options.scale, options.seed) = (args.top_half, args.scale.into(), args.seed);
    options.mask = args.mask.as_ref().map(|path| job.read_images(path, Some(size))).transpose()?;
    let (fine, rows, groups) = (options.fine(&model)?, args.index.len(), options.contexts());
    if args.only.is_some() && rows * groups > 1 {
        bail!(usage("--only takes one image and one context"));
    }
    let mut sheet = args.only.is_none().then(|| Sheet::new(fine, rows, groups)).transpose()?;
    let images = job.read_images_for(&model, &args.image)?;

    let mut drawn = Vec::new();
    job.complete(&model, &images, &options, |completion| {
        drawn.push(match (&mut sheet, args.only) {
            (Some(sheet), _) => sheet.place(drawn.len() / groups, drawn.len() % groups, &completion),
            (None, Some(Panel::Context)) => save(&output, &sheet::context(&completion)),
            (None, Some(Panel::Sd)) => save(&output, &sheet::sd(&completion)),
            (None, _) => save(&output, &sheet::mean(&completion)),
        });
    })?;
    drawn.into_iter().collect::<Result<()>>()?;
    sheet.map_or(Ok(()), |sheet| save(&output, &sheet.canvas))
}

fn save(output: &Output, picture: &image::RgbImage) -> Result<()> {
    output.write(|out| Ok(picture.write_with_encoder(image::codecs::png::PngEncoder::new(out))?))
}
