//! Measuring a back end against the reference.

use crate::model::Tensor;

/// The largest difference over the largest expected magnitude. Infinite for a NaN or a wrong length, so that no
/// tolerance lets either pass.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    if found.len() != expected.len() || found.iter().chain(expected).any(|value| !value.is_finite()) {
        return f64::INFINITY;
    }
    let size = expected.iter().fold(f64::MIN_POSITIVE, |size, value| size.max(value.abs()));
    found.iter().zip(expected).fold(0.0, |worst: f64, (found, expected)| worst.max((found - expected).abs()))
        / size
}

pub fn widen(tensors: &[Tensor]) -> Vec<Tensor<f64>> {
    let widen = |Tensor { name, shape, values }: &Tensor| Tensor {
        name: name.clone(),
        shape: shape.clone(),
        values: values.iter().map(|&value| value.into()).collect(),
    };
    tensors.iter().map(widen).collect()
}
