//! Averages that outliers hardly move.

use crate::model::Moments;

/// The fewest values of which the least and the greatest may be taken for outliers.
const LEAST_TRIMMED: usize = 8;

/// Returns winsorised moments, in which an outlier counts little, or `None` if there are no values.
///
/// Each value is clamped to the range of the middle 90%, extended on both sides by twice its width. Values that tie
/// with the median count once for that range, or else all real rain in a dry record would be clamped.
pub fn winsorised_moments(values: impl Iterator<Item = f64> + Clone) -> Option<Moments> {
    // The stride is odd, so that the sample does not keep in step with a grid.
    let mut sample: Vec<f64> = values.clone().step_by((values.clone().count() / 2000) | 1).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let median = *sample.get(sample.len() / 2)?;
    sample.dedup_by(|next, last| *next == median && *last == median);
    let margin = if sample.len() < LEAST_TRIMMED { 0 } else { sample.len().div_ceil(20) };
    let (low, high) = (sample[margin].min(median), sample[sample.len() - 1 - margin].max(median));
    let room = if high > low { 2.0 * (high - low) } else { f64::INFINITY };
    Moments::of(values.map(|value| value.clamp(low - room, high + room)))
}

/// Returns the geometric mean of the middle half of the values, or `None` if there are none.
pub fn trimmed_geometric_mean(mut values: Vec<f32>) -> Option<f32> {
    values.sort_unstable_by(f32::total_cmp);
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
    (!middle.is_empty())
        .then(|| (middle.iter().map(|value| value.ln()).sum::<f32>() / middle.len() as f32).exp())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn rain_is_not_wild_however_much_of_the_record_is_dry() {
        for wet in [0.02, 0.055, 0.1, 0.3] {
            let mut random = Random::new(0, 0);
            let mut rain =
                Vec::from_iter((0..1999).map(|_| f64::from(random.chance(wet)) * random.normal().exp()));
            let mean = Moments::of(rain.iter().copied()).unwrap().mean;
            let kept = |rain: &[f64]| winsorised_moments(rain.iter().copied()).unwrap().mean / mean;
            assert!(kept(&rain) > 0.9, "{wet}: {}", kept(&rain));
            rain[0] = 99_999.0;
            assert!(kept(&rain) < 1.5, "{wet}: {}", kept(&rain));
        }
    }
}
