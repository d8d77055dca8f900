//! Longitude and latitude as a point in space, so that distances hold at the poles and across the date line.

/// Appends a point's x to `out`. Any longitude and latitude become a point of the unit sphere, whose height comes last.
pub fn lift(x: &[f64], sphere: Option<[usize; 2]>, out: &mut Vec<f64>) {
    let start = out.len();
    out.extend(x);
    if let Some([longitude, latitude]) = sphere {
        let [(east, ahead), (up, across)] =
            [x[longitude].rem_euclid(360.0), x[latitude]].map(|angle| angle.to_radians().sin_cos());
        (out[start + longitude], out[start + latitude]) = (across * ahead, across * east);
        out.push(up);
    }
}
