// The local mean's features, from the weighted sums around a target.

// One number's mass, mean and spread around a target.
struct Neighbourhood {
    per_mass: f32,
    floored_mass: f32,
    // This is near 0 if no point is nearby, and near 1 if any is.
    trust: f32,
    mean: f32,
    mean_square: f32,
    spread: f32,
}

// Returns the moments that follow from the weighted sums of 1, y and y^2.
fn neighbourhood(sums: vec4f) -> Neighbourhood {
    let per_mass = 1.0 / (sums.x + TINY_MASS);
    let means = sums.yz * per_mass;
    let spread = sqrt(max(means.y - means.x * means.x, 0.0) + VARIANCE_FLOOR);
    return Neighbourhood(per_mass, sums.x + MASS_FLOOR, sums.x / (sums.x + MASS_FLOOR), means.x, means.y, spread);
}

// The straight line through a neighbourhood along one x column, in the group's own lengths.
struct Fit {
    // The weighted means of x, x^2 and x y.
    means: vec3f,
    offset: f32,
    variance: f32,
    slope: f32,
}

// Returns the ridge regression of y on one x column. `s` is the group's sharpness, and `x` is the target's.
fn fit_line(near: Neighbourhood, sums: vec4f, s: f32, x: f32) -> Fit {
    let means = sums.xyz * near.per_mass;
    let variance = s * s * max(means.y - means.x * means.x, 0.0) + RIDGE;
    return Fit(means, s * (means.x - x), variance, s * (means.z - means.x * near.mean) / variance);
}

fn number_features(near: Neighbourhood) -> vec4f {
    return vec4(near.trust * near.mean, log(near.floored_mass) / 3.0, near.trust * near.spread, near.trust);
}

// Returns a line's features, which the caller weights by the neighbourhood's trust.
fn line_features(fit: Fit) -> vec4f {
    return vec4(fit.offset, sqrt(fit.variance), fit.slope, -fit.offset * fit.slope);
}
