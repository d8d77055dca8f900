//! Keeps some pixels of an image, and predicts all of them.

use super::choose::{self, Choice};
use super::format_of;
use super::pixels::{Format, Image, Images, Size};
use crate::error::{bail, require};
use crate::{Job, Model, Predictor, Random, Result};

/// With nothing that chooses the context, one pixel in this many is kept.
const DEFAULT_SHARE: usize = 10;

/// What [`Job::complete`] is asked. Each count, the mask and the top half is one context; with none of them, a tenth
/// of the pixels is kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CompleteOptions {
    /// Which images, from 0. By default the first.
    pub index: Vec<usize>,
    /// Keeps this many pixels. A greater count adds to the pixels of a smaller one.
    pub pixels: Vec<usize>,
    /// How those pixels are chosen.
    pub choose: Choice,
    /// Keeps the pixels where this image is white.
    pub mask: Option<Images>,
    /// Keeps the top half.
    pub top_half: bool,
    /// Predicts on a grid this many times finer. Default 1.
    pub scale: usize,
    /// Fixes the random pixels.
    pub seed: u64,
}

impl Default for CompleteOptions {
    fn default() -> Self {
        Self {
            index: vec![0],
            pixels: Vec::new(),
            choose: Choice::Random,
            mask: None,
            top_half: false,
            scale: 1,
            seed: 0,
        }
    }
}

/// One image, predicted from one context. Pixels go row by row, and a grey one has three equal colours.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Completion {
    /// What was kept, such as `30 pixels` or `top half`.
    pub name: String,
    /// The model's size.
    pub size: Size,
    /// The image at that size.
    pub image: Vec<[u8; 3]>,
    /// The numbers of the pixels kept.
    pub kept: Vec<usize>,
    /// The size of the predictions.
    pub fine: Size,
    /// Each predicted pixel's mean, about 0 to 1.
    pub mean: Vec<[f64; 3]>,
    /// The root mean square of its colours' standard deviations.
    pub sd: Vec<f64>,
}

/// One way to keep pixels.
enum Keep {
    Count(usize),
    Region { name: &'static str, pixels: Vec<usize> },
}

impl Job<'_> {
    /// Completes each chosen image from each context, and hands the results to `each` in that order, so that only one
    /// is held at a time.
    pub fn complete(
        &mut self,
        model: &Model,
        images: &Images,
        options: &CompleteOptions,
        mut each: impl FnMut(Completion),
    ) -> Result<()> {
        let (format, fine) = (format_of(model.config())?, options.fine(model)?);
        let keeps =
            options.keeps(self, format, model.config().context_sizes.map_or(usize::MAX, |sizes| sizes[1]))?;
        let images = images.in_format(format)?;
        if let Some(index) = options.index.iter().find(|&&index| index >= images.count()) {
            bail!(Input, "there is no image {index} in {}: its last is {}", images.name, images.count() - 1);
        }
        let mut predictor = self.start(
            model,
            [format.size, fine].map(|size| size.pixels() * options.index.len() * options.contexts()),
        )?;
        for &index in &options.index {
            let (image, mut random) = (images.get(index), Random::new(options.seed, index as u64));
            for (keep, kept) in keeps.iter().zip(options.kept(&mut predictor, image, &keeps, &mut random)?) {
                self.go_on()?;
                each(complete(&mut predictor, image, keep.caption(), kept, fine)?);
            }
        }
        Ok(())
    }
}

impl CompleteOptions {
    /// The number of contexts for each image.
    pub fn contexts(&self) -> usize {
        (self.pixels.len() + usize::from(self.mask.is_some()) + usize::from(self.top_half)).max(1)
    }

    /// The size of this model's predictions.
    pub fn fine(&self, model: &Model) -> Result<Size> {
        require!(self.scale > 0, Usage, "`scale` must be at least 1");
        let [width, height] = Size::of(model)?.sides().map(|side| side.saturating_mul(self.scale));
        Size::new(width, height).map_err(|error| error.during("`scale` is too large"))
    }

    /// `trained` is the greatest context that the model has seen.
    fn keeps(&self, job: &mut Job, format: Format, trained: usize) -> Result<Vec<Keep>> {
        let size = format.size;
        choose::greatest(&self.pixels, format)?;
        let mut keeps: Vec<Keep> = self.pixels.iter().map(|&count| Keep::Count(count)).collect();
        let mask = self.mask.as_ref().map(|mask| white_pixels(mask, size)).transpose()?;
        let top_half = self.top_half.then(|| (0..size.height / 2 * size.width).collect());
        for (name, pixels) in [("mask", mask), ("top half", top_half)] {
            let Some(mut pixels) = pixels else { continue };
            if pixels.len() > trained {
                job.note(format_args!(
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
            bail!(Usage, "`choose` goes with `pixels`, not with a mask or the top half");
        }
        Ok(keeps)
    }

    fn kept(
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

fn white_pixels(mask: &Images, size: Size) -> Result<Vec<usize>> {
    let mask = mask.in_format(Format { size, channels: 1 })?;
    require!(mask.count() == 1, Input, "{} holds {} images, and a mask is one", mask.name, mask.count());
    let white: Vec<usize> = (0..size.pixels()).filter(|&pixel| mask.bytes[pixel] >= 128).collect();
    require!(
        !white.is_empty(),
        Input,
        "{} keeps no pixel at the model's size of {size}: paint what to keep in white (255)",
        mask.name
    );
    Ok(white)
}

fn complete(
    predictor: &mut Predictor,
    image: Image,
    name: String,
    kept: Vec<usize>,
    fine: Size,
) -> Result<Completion> {
    let Format { size, channels } = image.format;
    let scale = fine.width / size.width;
    // A pixel's x is its centre, so the finer grid is shifted to cover the same area.
    let mut at = fine.places(0..fine.pixels());
    at.iter_mut().for_each(|place| *place = (*place + 0.5) / scale as f64 - 0.5);
    let predictions = choose::predict(predictor, image, &kept, &at)?;
    let mean = |target, channel| {
        predictions.distribution(target, channel % channels).map_or(0.0, |number| number.mean())
    };
    Ok(Completion {
        name,
        size,
        image: image.rgb().pixels().map(|pixel| pixel.0).collect(),
        kept,
        fine,
        mean: (0..fine.pixels()).map(|target| [0, 1, 2].map(|channel| mean(target, channel))).collect(),
        sd: (0..fine.pixels()).map(|target| choose::spread(&predictions, target, channels)).collect(),
    })
}
