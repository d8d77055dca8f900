//! Measuring a back end against the reference.

use crate::model::Tensor;

/// Returns the largest difference divided by the largest expected magnitude. It is infinite for a NaN or a wrong
/// length, so that no tolerance lets either pass.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    if found.len() != expected.len() || found.iter().chain(expected).any(|value| !value.is_finite()) {
        return f64::INFINITY;
    }
    let size = expected.iter().fold(f64::MIN_POSITIVE, |size, value| size.max(value.abs()));
    found.iter().zip(expected).fold(0.0, |worst: f64, (found, expected)| worst.max((found - expected).abs()))
        / size
}

/// The most that `general`'s results may differ between devices, as measured by [`error_in_sds`].
pub const SD_TOLERANCE: f64 = 0.03;

/// Returns the error that 99% of targets stay within, in units of their expected sd. Both lists hold each target's mean
/// and sd in turn, and a target's error is the greater of the two. It is infinite for a NaN or a wrong length.
pub fn error_in_sds(found: &[f64], expected: &[f64]) -> f64 {
    if relative_error(found, expected).is_infinite() {
        return f64::INFINITY;
    }
    let error = |(&[mean, sd], &[true_mean, true_sd]): (&[f64; 2], &[f64; 2])| {
        (mean - true_mean).abs().max((sd - true_sd).abs()) / true_sd
    };
    let mut errors = Vec::from_iter(found.as_chunks().0.iter().zip(expected.as_chunks().0).map(error));
    errors.sort_unstable_by(|a, b| b.total_cmp(a));
    errors.get(errors.len() / 100).copied().unwrap_or(0.0)
}

/// Returns the tensors in f64.
pub fn widen(tensors: &[Tensor]) -> Vec<Tensor<f64>> {
    let widen = |Tensor { name, shape, values }: &Tensor| Tensor {
        name: name.clone(),
        shape: shape.clone(),
        values: values.iter().map(|&value| value.into()).collect(),
    };
    tensors.iter().map(widen).collect()
}
