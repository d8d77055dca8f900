//! Finds the rows that a logger left out.

use std::ops::RangeInclusive;

use crate::table::{MAX_MADE_ROWS, Rows, tidy};
use crate::{Error, Result};

/// Places `first + k * step` between two neighbouring rows.
struct Gap {
    /// The neighbour that comes first in the file, which the new rows follow.
    after: usize,
    /// Whether that is the later one, as in a file that starts with the newest reading.
    descending: bool,
    first: f64,
    steps: RangeInclusive<u64>,
}

/// `rows` in their order, with a new one at each multiple of `step` from a series' first row that has no row within
/// half a step; and the numbers of the new ones. There is one x column, and a new row has no helper.
pub fn add_absent_rows(rows: &Rows, step: f64) -> Result<(Rows, Vec<u32>)> {
    let mut gaps = find_gaps(rows, step)?;
    gaps.sort_by_key(|gap| gap.after);
    let mut gaps = gaps.into_iter().peekable();
    let (mut all, mut added) = (Rows::new(rows.x_dim, rows.y_dim), Vec::new());
    for row in 0..rows.len() {
        all.series.push(rows.series[row]);
        all.x.extend(rows.x(row));
        all.y.extend(rows.y(row));
        while let Some(gap) = gaps.next_if(|gap| gap.after == row) {
            let (low, high) = gap.steps.into_inner();
            for k in (low..=high).map(|k| if gap.descending { low + high - k } else { k }) {
                added.push(all.len() as u32);
                all.series.push(rows.series[row]);
                all.x.push(tidy(gap.first + k as f64 * step, step));
                all.x.resize(all.len() * all.x_dim, f64::NAN);
            }
            all.y.resize(all.len() * all.y_dim, f64::NAN);
        }
    }
    Ok((all, added))
}

fn find_gaps(rows: &Rows, step: f64) -> Result<Vec<Gap>> {
    let (mut gaps, mut count) = (Vec::new(), 0.0);
    for series in rows.in_order() {
        let first = rows.x(series[0])[0];
        let steps = |row: usize| (rows.x(row)[0] - first) / step;
        for (a, b) in series.windows(2).map(|pair| (pair[0], pair[1])) {
            let (low, high) = ((steps(a) + 0.5).ceil(), (steps(b) - 0.5).floor());
            if low > high {
                continue;
            }
            count += high - low + 1.0;
            Error::limit(count as usize, MAX_MADE_ROWS, || {
                format!(
                    "--every would add more than the limit of {MAX_MADE_ROWS} rows; take a longer step, or look for a stray x"
                )
            })?;
            gaps.push(Gap { after: a.min(b), descending: b < a, first, steps: low as u64..=high as u64 });
        }
    }
    Ok(gaps)
}
