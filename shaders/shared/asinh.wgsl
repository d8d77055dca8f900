// The built-in one cancels for negative values on some drivers.
fn odd_asinh(value: f32) -> f32 {
    return sign(value) * log(abs(value) + sqrt(value * value + 1.0));
}
