//! Linear layers with ReLU between them. `tensors` alternates weight `[out, in]` and bias.

use crate::model::Tensor;

/// The result of a forward pass, with what the backward pass needs.
pub struct Pass {
    /// The input of each layer, after any ReLU.
    inputs: Vec<Vec<f64>>,
    pub output: Vec<f64>,
}

/// Runs the layers on one row of inputs.
pub fn forward(tensors: &[Tensor<f64>], mut values: Vec<f64>) -> Pass {
    let mut inputs = Vec::new();
    for (index, [weight, bias]) in tensors.as_chunks().0.iter().enumerate() {
        if index > 0 {
            values.iter_mut().for_each(|value| *value = value.max(0.0));
        }
        let rows = weight.values.chunks(values.len()).zip(&bias.values);
        let output =
            rows.map(|(row, bias)| bias + row.iter().zip(&values).map(|(w, x)| w * x).sum::<f64>()).collect();
        inputs.push(std::mem::replace(&mut values, output));
    }
    Pass { inputs, output: values }
}

/// Adds to `gradient`, and returns the gradient of the first layer's input.
pub fn backward(
    tensors: &[Tensor<f64>],
    pass: &Pass,
    mut d_output: Vec<f64>,
    gradient: &mut [Tensor<f64>],
) -> Vec<f64> {
    for (index, input) in pass.inputs.iter().enumerate().rev() {
        let mut d_input = vec![0.0; input.len()];
        for (output, d) in d_output.iter().enumerate() {
            gradient[2 * index + 1].values[output] += d;
            for (i, x) in input.iter().enumerate() {
                gradient[2 * index].values[output * input.len() + i] += d * x;
                if index == 0 || *x > 0.0 {
                    d_input[i] += d * tensors[2 * index].values[output * input.len() + i];
                }
            }
        }
        d_output = d_input;
    }
    d_output
}
