//! The range of some values, on a line or as longitudes around the globe.

/// The degrees, a twelfth of the globe, that a range must save in order to wrap around instead of staying as written.
const LEAST_SAVING: f64 = 30.0;

/// Returns the least and the greatest value, or `None` if there are no values.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    values.into_iter().map(|v| [v, v]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// Returns the western and eastern ends of the longitudes. It takes the short way round the globe if that saves over
/// [`LEAST_SAVING`] degrees, and the eastern end may then be past 180.
pub fn arc(longitudes: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let mut sorted: Vec<f64> = longitudes.into_iter().collect();
    let [low, high] = extent(sorted.iter().copied())?;
    sorted.iter_mut().for_each(|longitude| *longitude = east_of(low, *longitude));
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.push(low + 360.0);
    let gap = sorted.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    let short = if gap[1] < low + 360.0 { [gap[1], gap[0] + 360.0] } else { [low, gap[0]] };
    Some(if short[1] - short[0] < high - low - LEAST_SAVING { short } else { [low, high] })
}

/// Returns the same longitude, written within the 360 degrees from `start` on.
pub fn east_of(start: f64, longitude: f64) -> f64 {
    longitude - 360.0 * ((longitude - start) / 360.0).floor()
}
