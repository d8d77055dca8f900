//! The local mean's three matrix products, each within one series and group.

use super::product::{Finish, Product, Start, transpose};
use super::scratch::{Call, View};
use super::simd::Floats;
use crate::model::GROUPS;

pub fn write(call: Call) {
    let ([shares, values], local) = (call.inputs(), call.plan.local());
    let width = local.width();
    for (series, rows) in call.series(0) {
        for group in 0..GROUPS {
            let product = Product {
                rows: local.slots,
                columns: width,
                depth: rows.len(),
                left: shares.from(rows.start, group * local.slots),
                left_strides: [1, shares.stride],
                right: values.from(rows.start, group * width),
                right_stride: values.stride,
                start: if call.accumulate { Start::Output } else { Start::Zero },
                finish: Finish::Nothing,
            };
            product.run(&mut call.output[(series * GROUPS + group) * local.slots * width..], width);
        }
    }
}

pub fn read(call: Call) {
    times_slots(call, false);
}

pub fn matches(call: Call) {
    times_slots(call, true);
}

/// Each group's columns of the first input, times that group's `[slots, width]` matrix or its transpose.
fn times_slots(call: Call, transposed: bool) {
    let ([left, slots], local): ([View; 2], _) = (call.inputs(), call.plan.local());
    let (depth, columns) = (left.columns / GROUPS, call.columns / GROUPS);
    let mut turned = Floats::default();
    for (series, rows) in call.series(0).filter(|(_, rows)| !rows.is_empty()) {
        for (group, mut right) in slots.row(series).chunks_exact(depth * columns).enumerate() {
            if transposed {
                turned.grow(right.len());
                transpose(right, local.width(), [local.slots, local.width()], &mut turned);
                right = &turned;
            }
            let product = Product {
                rows: rows.len(),
                columns,
                depth,
                left: left.from(rows.start, group * depth),
                left_strides: [left.stride, 1],
                right,
                right_stride: columns,
                start: Start::Zero,
                finish: Finish::Nothing,
            };
            product.run(&mut call.output[rows.start * call.columns + group * columns..], call.columns);
        }
    }
}
