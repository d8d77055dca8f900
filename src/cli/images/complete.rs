//! `cnp complete`: keeps some pixels of an image, predicts all of them, and draws the result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cnp_wgpu::{Predictor, Random};

use super::choose::{self, Choice};
use super::pixels::{Format, Image, Size};
use super::sheet::{self, Completion, Sheet};
use super::{format_of, read, read_as};
use crate::cli::device::{DeviceArg, announce};
use crate::cli::messages::note;
use crate::cli::output::Output;
use crate::cli::{Usage, model};

pub const EXAMPLES: &str = "\
Examples:
  cnp complete fashion shoe.png --pixels 10,30,100 -o shoe-completed.png
  cnp complete fashion t10k-images-idx3-ubyte.gz --index 7 --top-half --scale 4 -o trousers.png
  cnp complete faces.safetensors photo.jpg --mask keep.png --only mean -o mended.png";

/// With no flag that chooses the context, one pixel in this many is kept.
const DEFAULT_SHARE: usize = 10;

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
    /// How those pixels are chosen
    #[arg(long, value_name = "HOW", default_value = "random")]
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
    /// Fixes the random pixels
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

/// One way to keep pixels, which gets one group of panels.
enum Keep {
    Count(usize),
    Region { name: &'static str, pixels: Vec<usize> },
}

pub fn run(args: &Args) -> Result<()> {
    let inputs = [&args.model, &args.image].into_iter().chain(&args.mask);
    let output =
        inputs.into_iter().try_fold(Output::new(Some(&args.output))?, |out, input| out.apart_from(input))?;
    let model = model::load(&args.model)?;
    let format = format_of(model.config())?;
    let keeps = args.keeps(format, model.config().context_sizes.map_or(usize::MAX, |sizes| sizes[1]))?;
    let scale = usize::from(args.scale);
    let fine =
        Size::new(format.size.width * scale, format.size.height * scale).context("--scale is too large")?;
    if args.only.is_some() && args.index.len() * keeps.len() > 1 {
        bail!(Usage("--only takes one image and one context".into()));
    }
    let mut sheet =
        args.only.is_none().then(|| Sheet::new(fine, args.index.len(), keeps.len())).transpose()?;
    let images = read_as(&args.image, format)?;
    if let Some(index) = args.index.iter().find(|&&index| index >= images.len()) {
        bail!("there is no image {index} in {}: its last is {}", args.image.display(), images.len() - 1);
    }
    let device = args.device.select()?;
    announce(&device);

    let mut predictor = Predictor::new(&device, &model)?;
    for (row, &index) in args.index.iter().enumerate() {
        let image = images.get(index);
        let contexts =
            args.contexts(&mut predictor, image, &keeps, &mut Random::new(args.seed, index as u64))?;
        for (group, (keep, context)) in keeps.iter().zip(contexts).enumerate() {
            let completion = complete(&mut predictor, image, &context, scale)?;
            match (&mut sheet, args.only) {
                (Some(sheet), _) => sheet.place(row, group, image, &keep.caption(), &completion)?,
                (None, Some(Panel::Context)) => save(&output, &completion.context)?,
                (None, Some(Panel::Sd)) => save(&output, &completion.sd)?,
                (None, _) => save(&output, &completion.mean)?,
            }
        }
    }
    sheet.map_or(Ok(()), |sheet| save(&output, &sheet.canvas))
}

impl Args {
    /// `trained` is the greatest context that the model has seen.
    fn keeps(&self, format: Format, trained: usize) -> Result<Vec<Keep>> {
        let size = format.size;
        choose::greatest(&self.pixels, format)?;
        let mut keeps: Vec<Keep> = self.pixels.iter().map(|&count| Keep::Count(count)).collect();
        let mask = self.mask.as_deref().map(|path| white_pixels(path, size)).transpose()?;
        let top_half = self.top_half.then(|| (0..size.height / 2 * size.width).collect());
        for (name, pixels) in [("mask", mask), ("top half", top_half)] {
            let Some(mut pixels) = pixels else { continue };
            if pixels.len() > trained {
                note(format_args!(
                    "using {trained} of the {name}'s {} pixels, as many as the model was trained with",
                    pixels.len()
                ));
                pixels = Random::new(self.seed, u64::MAX)
                    .choose(trained, pixels.len())
                    .iter()
                    .map(|&i| pixels[i])
                    .collect();
            }
            keeps.push(Keep::Region { name, pixels });
        }
        if keeps.is_empty() {
            keeps.push(Keep::Count(size.pixels().div_ceil(DEFAULT_SHARE).min(trained)));
        } else if self.pixels.is_empty() && self.choose == Choice::Variance {
            bail!(Usage("--choose goes with --pixels, not with a mask or the top half".into()));
        }
        Ok(keeps)
    }

    /// A greater count adds to the pixels of a smaller one.
    fn contexts(
        &self,
        predictor: &mut Predictor,
        image: Image,
        keeps: &[Keep],
        random: &mut Random,
    ) -> Result<Vec<Vec<usize>>> {
        let counts = keeps.iter().map(|keep| if let Keep::Count(count) = keep { *count } else { 0 });
        let chosen = self.choose.pixels(predictor, image, counts.max().unwrap_or(0), random)?;
        let context = |keep: &Keep| match keep {
            Keep::Count(count) => chosen[..*count].to_vec(),
            Keep::Region { pixels, .. } => pixels.clone(),
        };
        Ok(keeps.iter().map(context).collect())
    }
}

impl Keep {
    fn caption(&self) -> String {
        match self {
            Self::Count(1) => "1 pixel".into(),
            Self::Count(count) => format!("{count} pixels"),
            Self::Region { name, .. } => (*name).into(),
        }
    }
}

fn white_pixels(path: &Path, size: Size) -> Result<Vec<usize>> {
    let mask = read::read(path, Some(size))?.0.converted(Format { size, channels: 1 })?;
    ensure!(mask.len() == 1, "{} holds {} images, and a mask is one", path.display(), mask.len());
    let white: Vec<usize> = (0..size.pixels()).filter(|&pixel| mask.bytes[pixel] >= 128).collect();
    ensure!(
        !white.is_empty(),
        "{} keeps no pixel at the model's size of {size}: paint what to keep in white (255)",
        path.display()
    );
    Ok(white)
}

fn complete(predictor: &mut Predictor, image: Image, context: &[usize], scale: usize) -> Result<Completion> {
    let Format { size, channels } = image.format;
    let fine = Size { width: size.width * scale, height: size.height * scale };
    // A pixel's x is its centre, so the finer grid is shifted to cover the same area.
    let mut at = fine.places(0..fine.pixels());
    at.iter_mut().for_each(|place| *place = (*place + 0.5) / scale as f64 - 0.5);
    let predictions = choose::predict(predictor, image, context, &at)?;
    let mean =
        |target, channel| predictions.number(target, channel % channels).map_or(0.0, |normal| normal.mean());
    Ok(Completion {
        context: sheet::context_panel(image, context),
        mean: sheet::panel(fine, |target| [0, 1, 2].map(|channel| mean(target, channel))),
        sd: sheet::panel(fine, |target| sheet::heat(choose::spread(&predictions, target, channels))),
    })
}

fn save(output: &Output, picture: &image::RgbImage) -> Result<()> {
    output.write(|out| Ok(picture.write_with_encoder(image::codecs::png::PngEncoder::new(out))?))
}
