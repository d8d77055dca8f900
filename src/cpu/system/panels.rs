//! Products and forward substitution on matrices that are stored in *panels*.
//!
//! A panel is four rows that lie interleaved, a column at a time, so that a product keeps eight sums in registers.

use super::kernels::Lanes;

/// The number of rows in a panel.
pub const ROWS: usize = 4;

/// One column of a panel.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Column(pub [Lanes; ROWS]);

/// Subtracts from `sums[c][r]` the dot product of row r of `left` and row `FIRST + c` of `right`, and returns `sums`.
#[inline(always)]
pub fn subtract_products<const FUSED: bool, const FIRST: usize>(
    mut sums: [Column; 2],
    left: &[Column],
    right: &[Column],
) -> [Column; 2] {
    for (left, right) in left.iter().zip(right) {
        for (sums, right) in sums.iter_mut().zip(&right.0[FIRST..]) {
            for (sum, left) in sums.0.iter_mut().zip(&left.0) {
                *sum = left.map(|value| -value).multiply_add::<FUSED>(*right, *sum);
            }
        }
    }
    sums
}

/// Continues a forward substitution by two columns of `rows`, from `column` on. It uses rows `FIRST` and `FIRST + 1` of
/// `panel`, which is a panel of L.
#[inline(always)]
fn substitute_two<const FUSED: bool, const FIRST: usize>(
    rows: &mut [Column],
    panel: &[Column],
    column: usize,
) {
    let ((done, pending), diagonal) = (rows.split_at_mut(column), &panel[column..column + 2]);
    let [first, second] = subtract_products::<FUSED, FIRST>([pending[0], pending[1]], done, panel);
    for row in 0..ROWS {
        let found = first.0[row] * diagonal[0].0[FIRST];
        pending[0].0[row] = found;
        pending[1].0[row] = (second.0[row] - found * diagonal[0].0[FIRST + 1]) * diagonal[1].0[FIRST + 1];
    }
}

/// Replaces each of `rows` by L⁻¹ times it, over the columns of some whole panels of L. The rows start at column
/// `first`.
#[inline(always)]
pub fn substitute<const FUSED: bool>(rows: &mut [Column], panels: &[Column], size: usize, first: usize) {
    for (index, panel) in panels.chunks_exact(size.max(1)).enumerate() {
        substitute_two::<FUSED, 0>(rows, &panel[first..], ROWS * index);
        substitute_two::<FUSED, 2>(rows, &panel[first..], ROWS * index + 2);
    }
}
