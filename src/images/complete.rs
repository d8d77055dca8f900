//! Keeps some pixels of an image, and predicts all of them.

use super::choose::{self, Choice};
use super::format_of;
use super::pixels::{Format, Image, Images, Size};
use crate::error::{bail, require};
use crate::{Job, Model, Predictor, Random, Result};

/// If no option chooses the context, one pixel in this many is kept.
const DEFAULT_KEEP_ONE_IN: usize = 10;

/// The options of [`Job::complete`]. Each count in `pixels`, the mask and the top half gives one context. With none of
/// them, a tenth of the pixels is kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CompleteOptions {
    /// The images to complete, counted from 0. The default is the first.
    pub index: Vec<usize>,
    /// The number of pixels to keep in each context. A greater count adds to the pixels of a smaller one.
    pub pixels: Vec<usize>,
    /// How those pixels are chosen.
    pub choose: Choice,
    /// An image that is white at the pixels to keep.
    pub mask: Option<Images>,
    /// Whether to add a context that keeps the top half.
    pub top_half: bool,
    /// How many times finer than the model's pixels the grid of predictions is. The default is 1.
    pub scale: usize,
    /// The seed for the random choice of pixels.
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
    /// The size of the model's images.
    pub size: Size,
    /// The original image, at the model's size.
    pub image: Vec<[u8; 3]>,
    /// The numbers of the pixels kept.
    pub kept: Vec<usize>,
    /// The size of the predictions.
    pub fine: Size,
    /// The predicted mean of each pixel's colours, from about 0 to 1.
    pub mean: Vec<[f64; 3]>,
    /// Each predicted pixel's standard deviation, as the root mean square over its colours.
    pub sd: Vec<f64>,
}

/// A rule that selects the pixels of one context.
enum Selection {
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
        let max_context = model.config().context_sizes.map_or(usize::MAX, |sizes| sizes[1]);
        let selections = options.selections(self, format, max_context)?;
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
            let contexts = options.context_pixels(&mut predictor, image, &selections, &mut random)?;
            for (selection, kept) in selections.iter().zip(contexts) {
                self.check_cancelled()?;
                each(complete(&mut predictor, image, selection.caption(), kept, fine)?);
            }
        }
        Ok(())
    }
}

impl CompleteOptions {
    /// Returns the number of contexts for each image.
    pub fn contexts(&self) -> usize {
        (self.pixels.len() + usize::from(self.mask.is_some()) + usize::from(self.top_half)).max(1)
    }

    /// Returns the size of this model's predictions, which is the size of its images times `scale`.
    pub fn fine(&self, model: &Model) -> Result<Size> {
        require!(self.scale > 0, Usage, "`scale` must be at least 1");
        let [width, height] = Size::of(model)?.sides().map(|side| side.saturating_mul(self.scale));
        Size::new(width, height).map_err(|error| error.during("`scale` is too large"))
    }

    /// Returns the rule for each context. A region is thinned at random to `max_context` pixels, the largest context
    /// that the model was trained with.
    fn selections(&self, job: &mut Job, format: Format, max_context: usize) -> Result<Vec<Selection>> {
        let size = format.size;
        choose::largest_count(&self.pixels, format)?;
        let mut selections: Vec<Selection> =
            self.pixels.iter().map(|&count| Selection::Count(count)).collect();
        let mask = self.mask.as_ref().map(|mask| white_pixels(mask, size)).transpose()?;
        let top_half = self.top_half.then(|| (0..size.height / 2 * size.width).collect());
        for (name, pixels) in [("mask", mask), ("top half", top_half)] {
            let Some(mut pixels) = pixels else { continue };
            if pixels.len() > max_context {
                job.note(format_args!(
                    "using {max_context} of the {name}'s {} pixels, as many as the model was trained with",
                    pixels.len()
                ));
                pixels = Random::new(self.seed, u64::MAX)
                    .choose(max_context, pixels.len())
                    .iter()
                    .map(|&i| pixels[i])
                    .collect();
            }
            selections.push(Selection::Region { name, pixels });
        }
        if selections.is_empty() {
            selections.push(Selection::Count(size.pixels().div_ceil(DEFAULT_KEEP_ONE_IN).min(max_context)));
        } else if self.pixels.is_empty() && self.choose == Choice::Variance {
            bail!(Usage, "`choose` goes with `pixels`, not with a mask or the top half");
        }
        Ok(selections)
    }

    /// Returns the pixels of one image that each selection keeps.
    fn context_pixels(
        &self,
        predictor: &mut Predictor,
        image: Image,
        selections: &[Selection],
        random: &mut Random,
    ) -> Result<Vec<Vec<usize>>> {
        let counts = selections
            .iter()
            .map(|selection| if let Selection::Count(count) = selection { *count } else { 0 });
        let chosen = self.choose.pixels(predictor, image, counts.max().unwrap_or(0), random)?;
        let context = |selection: &Selection| match selection {
            Selection::Count(count) => chosen[..*count].to_vec(),
            Selection::Region { pixels, .. } => pixels.clone(),
        };
        Ok(selections.iter().map(context).collect())
    }
}

impl Selection {
    fn caption(&self) -> String {
        match self {
            Self::Count(1) => "1 pixel".into(),
            Self::Count(count) => format!("{count} pixels"),
            Self::Region { name, .. } => (*name).into(),
        }
    }
}

/// Returns the pixels at which a mask, scaled to `size`, is nearer to white than to black.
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

/// Predicts every pixel of the `fine` grid from the `kept` pixels of an image.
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
        sd: (0..fine.pixels()).map(|target| choose::rms_sd(&predictions, target, channels)).collect(),
    })
}
