//! Linear layers, forward and backward.

use super::call::Call;
use super::product::{Finish, Product, Start};
use super::scratch::View;
use super::simd::add_to;
use crate::plan::Linear;

/// The most columns of a layer whose blocks of rows stay in the cache while every tile passes over them.
const NARROW_COLUMNS: usize = 256;

/// Runs one linear layer, forward or backward, as [`Linear`] describes.
pub fn layer(call: Call, layer: Linear) {
    let ([input], extra, columns) = (call.inputs(), call.optional(1), call.columns);
    let (right, start, finish) = match layer {
        Linear::Forward { weights, bias, relu } => {
            let right = &call.weights.parameters[weights..];
            let start =
                if bias { Start::Row(&right[input.columns * columns..][..columns]) } else { Start::Zero };
            (right, start, if relu { Finish::Relu } else { Finish::Nothing })
        }
        Linear::Backward { weights } => {
            let finish = extra.map_or(Finish::Nothing, |activation| Finish::Mask(activation.values));
            (&call.weights.transposed[weights..], Start::Zero, finish)
        }
    };
    let product = Product {
        rows: call.rows,
        columns,
        depth: input.columns,
        left: input.values,
        left_strides: [input.stride, 1],
        right,
        right_stride: columns,
        start,
        finish,
    };
    let (Linear::Forward { .. }, Some(addend)) = (layer, extra) else {
        return product.run(call.output, columns);
    };
    // The addend differs between series, so each series is one product that starts from its addend and the bias.
    let mut first = vec![0.0; columns];
    for (series, rows) in call.series(0) {
        first.copy_from_slice(addend.row(series));
        if let Start::Row(bias) = start {
            add_to(&mut first, bias);
        }
        let part = Product {
            rows: rows.len(),
            left: input.from(rows.start, 0),
            start: Start::Row(&first),
            ..product
        };
        part.run(&mut call.output[rows.start * columns..], columns);
    }
}

/// Adds `input^T gradient` to `sums`.
pub fn weight_gradient(input: View, gradient: View, rows: usize, sums: &mut [f32]) {
    let block = if gradient.columns <= NARROW_COLUMNS { 128 } else { 1024 };
    for first in (0..rows).step_by(block) {
        let product = Product {
            rows: input.columns,
            columns: gradient.columns,
            depth: block.min(rows - first),
            left: input.from(first, 0),
            left_strides: [1, input.stride],
            right: gradient.from(first, 0),
            right_stride: gradient.stride,
            start: Start::Output,
            finish: Finish::Nothing,
        };
        product.run(sums, gradient.columns);
    }
}
