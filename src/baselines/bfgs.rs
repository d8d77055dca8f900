//! Minimises a smooth function of a few variables.

use crate::statistics::dot;

const MOST_STEPS: usize = 30;
/// The search stops when a step lowers the cost by less than this.
const TOLERANCE: f64 = 0.01;

/// Returns a local minimum of `cost` by BFGS, starting from `at`. Gradients are forward differences, and a step is at
/// most 1 along any axis.
pub fn minimise(mut at: Vec<f64>, cost: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    const DIFFERENCE_STEP: f64 = 1e-4;
    let axes = 0..at.len();
    let unit = |axis: usize| axes.clone().map(|other| f64::from(other == axis)).collect::<Vec<_>>();
    let moved = |from: &[f64], by: f64, along: &[f64]| {
        from.iter().zip(along).map(|(a, b)| a + by * b).collect::<Vec<_>>()
    };
    let gradient_at = |at: &[f64], current_cost: f64| {
        axes.clone()
            .map(|axis| (cost(&moved(at, DIFFERENCE_STEP, &unit(axis))) - current_cost) / DIFFERENCE_STEP)
            .collect::<Vec<_>>()
    };
    // The estimate of the inverse Hessian starts as the identity.
    let mut inverse: Vec<Vec<f64>> = axes.clone().map(unit).collect();
    let mut current_cost = cost(&at);
    let mut gradient = gradient_at(&at, current_cost);
    for _ in 0..MOST_STEPS {
        let uphill: Vec<f64> = inverse.iter().map(|row| dot(row, &gradient)).collect();
        let longest = uphill.iter().fold(1.0, |longest: f64, part| longest.max(part.abs()));
        let tries = (0..8).map(|halvings| moved(&at, -0.5f64.powi(halvings) / longest, &uphill));
        let Some((next_cost, next)) =
            tries.map(|next| (cost(&next), next)).find(|(next_cost, _)| *next_cost < current_cost)
        else {
            break;
        };
        let (step, next_gradient) = (moved(&next, -1.0, &at), gradient_at(&next, next_cost));
        let change = moved(&next_gradient, -1.0, &gradient);
        let (curvature, image) =
            (dot(&step, &change), inverse.iter().map(|row| dot(row, &change)).collect::<Vec<_>>());
        if curvature > 0.0 {
            let factor = 1.0 + dot(&change, &image) / curvature;
            for (i, row) in inverse.iter_mut().enumerate() {
                *row = moved(
                    &moved(row, (factor * step[i] - image[i]) / curvature, &step),
                    -step[i] / curvature,
                    &image,
                );
            }
        }
        let gain = current_cost - next_cost;
        (at, current_cost, gradient) = (next, next_cost, next_gradient);
        if gain < TOLERANCE {
            break;
        }
    }
    at
}
