//! Small statistics and linear algebra that several layers need.

/// The standard normal's quantile at 95%, so that a 90% band reaches this far.
pub const Z_90: f64 = 1.644_853_626_951_472;

/// Returns the value that this `share` of the `values` lie below, or NaN if there are none.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let rank = ((values.len() as f64 * share) as usize).min(last);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Returns the least-squares line, as a function of x. There must be a point.
pub fn line(x: &[f64], y: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let (first, span, count) = (x[0], (x[x.len() - 1] - x[0]).abs().max(f64::MIN_POSITIVE), x.len() as f64);
    let along = move |x: f64| (x - first) / span;
    let (middle, level) = (x.iter().map(|&x| along(x)).sum::<f64>() / count, y.iter().sum::<f64>() / count);
    let (mut xx, mut xy) = (f64::MIN_POSITIVE, 0.0);
    for (x, y) in x.iter().zip(y).map(|(&x, y)| (along(x) - middle, y - level)) {
        (xx, xy) = (xx + x * x, xy + x * y);
    }
    move |x| level + xy / xx * (along(x) - middle)
}

/// Returns the dot product. It keeps four running sums, so that the processor can overlap the additions.
#[inline]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let sums =
        left.iter().zip(right).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.iter().sum::<f64>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Returns the lower Cholesky factor of a positive definite `matrix(row, column)`. The triangle is packed row by row.
pub fn cholesky(size: usize, matrix: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mut factor = vec![0.0; size * (size + 1) / 2];
    for row in 0..size {
        let (above, current) = factor.split_at_mut(row * (row + 1) / 2);
        for column in 0..row {
            let other = &above[column * (column + 1) / 2..][..=column];
            current[column] =
                (matrix(row, column) - dot(&current[..column], &other[..column])) / other[column];
        }
        current[row] =
            (matrix(row, row) - dot(&current[..row], &current[..row])).max(f64::MIN_POSITIVE).sqrt();
    }
    factor
}

/// Solves `matrix v = right` for v. The matrix must be positive definite, and only its lower triangle is read.
pub fn solve(matrix: impl Fn(usize, usize) -> f64, right: Vec<f64>) -> Vec<f64> {
    substitute(&cholesky(right.len(), matrix), right)
}

/// Solves `factor v = right` for v by forward substitution, where `factor` comes from [`cholesky`].
pub fn forward(factor: &[f64], mut right: Vec<f64>) -> Vec<f64> {
    for row in 0..right.len() {
        let entries = &factor[row * (row + 1) / 2..][..=row];
        right[row] = (right[row] - dot(&entries[..row], &right[..row])) / entries[row];
    }
    right
}

/// Solves `matrix v = right` for v, given the matrix's [`cholesky`] factor.
pub fn substitute(factor: &[f64], right: Vec<f64>) -> Vec<f64> {
    let (factor_row, mut right) =
        (|row: usize| &factor[row * (row + 1) / 2..][..=row], forward(factor, right));
    for row in (0..right.len()).rev() {
        let value = right[row] / factor_row(row)[row];
        right.iter_mut().zip(factor_row(row)).for_each(|(entry, weight)| *entry -= weight * value);
        right[row] = value;
    }
    right
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_solution_gives_back_the_right_side() {
        let matrix = |row: usize, column: usize| 0.7f64.powi(row.abs_diff(column) as i32);
        let right = Vec::from_iter((0..9).map(|row| f64::from(row).sin()));
        let found = solve(matrix, right.clone());
        for (row, right) in right.into_iter().enumerate() {
            let entries = Vec::from_iter((0..9).map(|column| matrix(row, column)));
            assert_abs_diff_eq!(dot(&entries, &found), right, epsilon = 1e-12);
        }
    }
}
