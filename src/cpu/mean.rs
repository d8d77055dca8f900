//! The plain mean over ragged series, forward and backward.

use super::call::Call;
use super::simd::{add_to, vectorised};

/// Writes each series' column sums. If the stage has a `live` input, the number of rows follows them.
pub fn sum(call: Call) {
    let ([values], counted) = (call.inputs(), call.optional(1).is_some());
    if !call.accumulate {
        call.output.fill(0.0);
    }
    // One running f32 sum drifts over a long series, so rows go into a block's sum first.
    const BLOCK_ROWS: usize = 128;
    let mut block = vec![0.0; values.columns];
    vectorised!(for (series, rows) in call.series(0) {
        let (sums, count) = call.output[series * call.columns..][..call.columns].split_at_mut(values.columns);
        for first in rows.clone().step_by(BLOCK_ROWS) {
            block.fill(0.0);
            for row in first..rows.end.min(first + BLOCK_ROWS) {
                add_to(&mut block, values.row(row));
            }
            add_to(sums, &block);
        }
        // A batch holds live rows only; dead ones come from an app's GPU buffers.
        if counted {
            count[0] += rows.len() as f32;
        }
    });
}

/// Divides each series' sums by its number of rows.
pub fn average(call: Call) {
    let [sums] = call.inputs();
    for (series, means) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let sums = sums.row(series);
        let count = count_of(sums);
        means.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = sum / count);
    }
}

/// Turns the gradient for each series' means into the gradient for its sums.
pub fn average_back(call: Call) {
    let [sums, gradient] = call.inputs();
    if !call.accumulate {
        call.output.fill(0.0);
    }
    for (series, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let count = count_of(sums.row(series));
        output
            .iter_mut()
            .zip(gradient.row(series))
            .for_each(|(output, gradient)| *output += gradient / count);
    }
}

/// Returns the number of rows in a series' sums, or 1 for an empty context, whose sums are zero already.
fn count_of(sums: &[f32]) -> f32 {
    sums[sums.len() - 4].max(1.0)
}

/// Gives each context row its series' gradient, wherever the row's ReLU activation is positive.
pub fn spread(call: Call) {
    let [gradient, _, activation] = call.inputs();
    vectorised!(for (series, rows) in call.series(2) {
        for row in rows {
            let output = &mut call.output[row * call.columns..][..call.columns];
            for ((output, &gradient), &gate) in
                output.iter_mut().zip(gradient.row(series)).zip(activation.row(row))
            {
                *output = if gate > 0.0 { gradient } else { 0.0 };
            }
        }
    });
}
