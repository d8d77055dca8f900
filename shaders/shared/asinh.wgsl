// Returns asinh by its symmetry about 0. On some drivers the built-in one loses digits for negative values.
fn odd_asinh(value: f32) -> f32 {
    return sign(value) * log(abs(value) + sqrt(value * value + 1.0));
}
