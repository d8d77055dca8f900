//! The plain mean of the representations, as in the paper. It has no parameters of its own.

use crate::model::{Layer, Layout};
use crate::plan::{Builder, Matrix, Op, Rows, Wiring, split_live};

/// Wires the four phases of a model with the plain mean.
///
/// The mean is linear, so the encoder's last layer and the decoder's weights for r run only once for each series. The
/// last layer's bias acts as the weight of the averaged count, which is 0 for an empty context and otherwise 1.
pub fn wire(plan: &mut Builder, context: Matrix, targets: Matrix) -> Wiring {
    let Layout { mut encoder, decoder, .. } = plan.layout.clone();
    let (last, first) = (encoder.pop().expect("an encoder has a layer"), decoder[0]);
    let (inputs, live) = split_live(context);

    let encoded = plan.layers(inputs, &encoder, true);
    let hidden = encoded[encoder.len()];
    let sums = plan.stage(Op::Sum, &[hidden, live], Rows::Series, hidden.columns + 4);
    let write = plan.end_phase();

    let pooled = plan.stage(Op::Average, &[sums], Rows::Series, sums.columns);
    let r = plan.forward(&[pooled], last.offset, last.stride(), false, false);
    let base = plan.forward(&[r], first.offset, first.stride(), false, false);
    let x_weights = first.row(r.columns);
    let joined = plan.forward(&[targets, base], x_weights, first.stride(), true, decoder.len() > 1);
    let decoded = plan.layers(joined, &decoder[1..], false);
    let outputs = decoded[decoder.len() - 1];
    let read = plan.end_phase();

    let (truth, d_outputs) = plan.heads(outputs);
    let d_joined = plan.layers_back(d_outputs, &decoded, &decoder[1..]);
    plan.weight_gradient(targets, d_joined, x_weights, true);
    let d_base = plan.stage(Op::Sum, &[d_joined], Rows::Series, base.columns);
    plan.weight_gradient(r, d_base, first.offset, false);
    let d_r = plan.backward(&[d_base], first.offset, r.columns);
    plan.weight_gradient(pooled, d_r, last.offset, false);
    let d_pooled = plan.backward(&[d_r], last.offset, hidden.columns);
    let sums_gradient = plan.stage(Op::AverageBack, &[sums, d_pooled], Rows::Series, hidden.columns);
    let read_back = plan.end_phase();

    if !encoder.is_empty() {
        let d_hidden = plan.stage(Op::Spread, &[sums_gradient, live, hidden], Rows::Context, hidden.columns);
        plan.network_back(d_hidden, &encoded, &encoder);
    }
    Wiring { phases: [write, read, read_back, plan.end_phase()], sums, outputs, truth, sums_gradient }
}

/// Returns the multiply-adds for each context row, target row and series, given those of the whole encoder and the
/// whole decoder.
pub fn products(layout: &Layout, [encoder, decoder]: [usize; 2]) -> [usize; 3] {
    let first = layout.decoder[0];
    let moved = [layout.encoder.last().map_or(0, Layer::weights), first.inputs[0] * first.outputs];
    [encoder - moved[0], decoder - moved[1], moved[0] + moved[1]]
}
