//! A new model's weights.

use super::Layout;
use crate::Random;

/// The random stream for the first weights. Training steps use the streams from 0 upward.
const STREAM: u64 = u64::MAX;

/// Returns a new model's flat parameters. Layers start as PyTorch's `nn.Linear` does, uniform within `1 / sqrt(inputs)`
/// of zero.
pub fn parameters(layout: &Layout, seed: u64) -> Vec<f32> {
    let mut random = Random::new(seed, STREAM);
    let mut flat = vec![0.0; layout.len];
    for layer in layout.encoder.iter().chain(&layout.decoder) {
        let bound = (layer.fan_in() as f64).sqrt().recip();
        for output in 0..layer.outputs {
            let weights = (0..layer.fan_in()).map(|input| layer.weight(output, input));
            for position in weights.chain([layer.bias() + output]) {
                flat[position] = random.uniform(-bound, bound) as f32;
            }
        }
    }
    layout.aggregate.initialise(&mut random, &mut flat[layout.aggregate_offset..]);
    flat
}
