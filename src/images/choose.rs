//! Chooses the pixels of a context, and predicts from them.

use crate::Result;
use crate::error::require;
use crate::{Points, Predictions, Predictor, Random};

use super::pixels::{Format, Image};

/// The most pixels that are compared in each choice by variance. In a larger image they are a random sample.
const CANDIDATES: usize = 4096;

/// How the pixels of a context are chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// Pixels are drawn uniformly at random.
    #[default]
    Random,
    /// Pixels are added one at a time, each where the predicted variance is greatest given those before.
    Variance,
}

impl Choice {
    /// Chooses `count` different pixels. The first n of them serve as the choice for a count of n.
    pub(super) fn pixels(
        self,
        predictor: &mut Predictor,
        image: Image,
        count: usize,
        random: &mut Random,
    ) -> Result<Vec<usize>> {
        let pixels = image.format.size.pixels();
        match self {
            Self::Random => Ok(random.choose(count, pixels)),
            Self::Variance => {
                by_variance(predictor, image, count, random.choose(CANDIDATES.max(count), pixels))
            }
        }
    }
}

/// Returns the largest of the context sizes that were asked for. Fails if an image has fewer pixels than that.
pub fn largest_count(counts: &[usize], format: Format) -> Result<usize> {
    let (most, pixels) = (counts.iter().copied().max().unwrap_or(0), format.size.pixels());
    require!(
        most <= pixels,
        Input,
        "`pixels` asks for {most}, but the model's images are {}, {pixels} pixels",
        format.size
    );
    Ok(most)
}

/// Predicts at `at`, which is `[targets, 2]`, from some pixels of an image.
pub fn predict(
    predictor: &mut Predictor,
    image: Image,
    context: &[usize],
    at: &[f64],
) -> Result<Predictions> {
    let (x, y) = image.points(context);
    predictor.predict(Points { x: &x, y: &y }, at)
}

/// Returns the root mean square of a pixel's standard deviations, over its channels.
pub fn rms_sd(predictions: &Predictions, target: usize, channels: usize) -> f64 {
    let numbers = (0..channels).filter_map(|channel| predictions.distribution(target, channel));
    (numbers.map(|number| number.sd().powi(2)).sum::<f64>() / channels as f64).sqrt()
}

/// Chooses `count` of the candidates greedily, by their predicted variance. The encoded context is extended by one
/// pixel at each step, so no pixel is encoded twice.
fn by_variance(
    predictor: &mut Predictor,
    image: Image,
    count: usize,
    mut candidates: Vec<usize>,
) -> Result<Vec<usize>> {
    let Format { size, channels } = image.format;
    let (mut context, mut chosen) = (predictor.encode(Points::default())?, Vec::new());
    while chosen.len() < count {
        let predictions =
            predictor.decode(&context, &size.places(candidates.iter().copied().take(CANDIDATES)))?;
        let sds = (0..predictions.len()).map(|target| (rms_sd(&predictions, target, channels), target));
        let Some((_, least_sure)) = sds.max_by(|(a, _), (b, _)| a.total_cmp(b)) else { break };
        let pixel = candidates.swap_remove(least_sure);
        let (x, y) = image.points(&[pixel]);
        predictor.extend(&mut context, Points { x: &x, y: &y })?;
        chosen.push(pixel);
    }
    Ok(chosen)
}
