// Returns ln(1 + small). It uses the Taylor series where 1 + small would lose digits.
fn ln_1p(small: f32) -> f32 {
    return select(log(1.0 + small), small * (1.0 - small * (0.5 - small / 3.0)), small < 0.01);
}

// Returns the standard deviation `least + (1 - least) softplus(raw)`.
fn sigma_of(raw: f32, least: f32) -> f32 {
    return least + (1.0 - least) * (max(raw, 0.0) + ln_1p(exp(-abs(raw))));
}
