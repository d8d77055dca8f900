//! The local mean's matrix products, each within one series and group.

use super::call::Call;
use super::product::{Finish, Product, Start, transpose};
use super::scratch::View;
use super::shares;
use crate::model::GROUPS;

/// Adds each point's values to its series' slots in proportion to its shares, which is `shares^T values`.
pub fn write(call: Call) {
    let ([_, shares, values], local) = (call.inputs(), call.plan.local());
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

/// Writes each point's sum of its series' slots, weighted by its shares.
pub fn read(mut call: Call) {
    let width = call.plan.local().width();
    read_first(&mut call, width);
}

/// Reads only the representation's channels of the slots. On the sums' gradient, that gives the representation's.
pub fn read_channels(mut call: Call) {
    let channels = call.plan.local().channels;
    read_first(&mut call, channels);
    // The decoder has weights for r's padding, but padding must not learn.
    for row in call.output.chunks_exact_mut(call.columns) {
        row[call.plan.shape.representation..].fill(0.0);
    }
}

/// Reads the first `columns` of each group's slots, until the output's row is full.
fn read_first(call: &mut Call, columns: usize) {
    let ([_, shares, slots], local) = (call.inputs(), call.plan.local());
    for (series, rows) in call.series(0).filter(|(_, rows)| !rows.is_empty()) {
        let groups = slots.row(series).chunks_exact(local.slots * local.width());
        for (group, right) in groups.enumerate().take(call.columns.div_ceil(columns)) {
            let left =
                View { values: shares.from(rows.start, group * local.slots), columns: local.slots, ..shares };
            let right = View {
                values: right,
                columns: columns.min(call.columns - group * columns),
                stride: local.width(),
            };
            product(rows.len(), left, right)
                .run(&mut call.output[rows.start * call.columns + group * columns..], call.columns);
        }
    }
}

/// Adds to the gradient for the centres and the log sharpness. It takes one group at a time, so that the shares'
/// gradient stays in the cache.
pub fn shares_back(call: Call) {
    let ([points, shares, values, slots], local) = (call.inputs(), call.plan.local());
    let (series, width, (centres, sharpness)) =
        (Vec::from_iter(call.series(0)), local.width(), call.weights.slots(call.plan));
    let [transposed, d_shares] = call.spare;
    transposed.grow(local.slots * width);
    d_shares.grow(call.rows * local.slots);
    for group in 0..GROUPS {
        for (series, rows) in series.iter().filter(|(_, rows)| !rows.is_empty()) {
            transpose(
                slots.from(*series, group * local.slots * width),
                width,
                [local.slots, width],
                transposed,
            );
            let left = View { values: values.from(rows.start, group * width), columns: width, ..values };
            let right = View { values: transposed, columns: local.slots, stride: local.slots };
            product(rows.len(), left, right).run(&mut d_shares[rows.start * local.slots..], local.slots);
        }
        super::simd::arch().dispatch(shares::Backward {
            local,
            group,
            points,
            shares,
            d_shares: &mut d_shares[..call.rows * local.slots],
            centres,
            sharpness: &sharpness,
            gradient: &mut call.gradient[call.plan.layout.aggregate_offset..],
        });
    }
}

/// Returns the plain product of `rows` rows of `left` with `right`.
fn product<'a>(rows: usize, left: View<'a>, right: View<'a>) -> Product<'a> {
    Product {
        rows,
        columns: right.columns,
        depth: left.columns,
        left: left.values,
        left_strides: [left.stride, 1],
        right: right.values,
        right_stride: right.stride,
        start: Start::Zero,
        finish: Finish::Nothing,
    }
}
