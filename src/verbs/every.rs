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
/// half a step; and the numbers of the new ones. There is one x column.
pub fn add_absent_rows(rows: &Rows, step: f64) -> Result<(Rows, Vec<u32>)> {
    let mut gaps = find_gaps(rows, step)?;
    gaps.sort_by_key(|gap| gap.after);
    let mut gaps = gaps.into_iter().peekable();
    let (mut all, mut added) = (Rows::new(1, rows.y_dim), Vec::new());
    for row in 0..rows.len() {
        all.series.push(rows.series[row]);
        all.x.push(rows.x[row]);
        all.y.extend(rows.y(row));
        while let Some(gap) = gaps.next_if(|gap| gap.after == row) {
            let start = all.len();
            for k in gap.steps {
                added.push(all.len() as u32);
                all.series.push(rows.series[row]);
                all.x.push(tidy(gap.first + k as f64 * step, step));
            }
            all.y.resize(all.len() * all.y_dim, f64::NAN);
            if gap.descending {
                all.x[start..].reverse();
            }
        }
    }
    Ok((all, added))
}

fn find_gaps(rows: &Rows, step: f64) -> Result<Vec<Gap>> {
    let (mut gaps, mut count) = (Vec::new(), 0.0);
    let mut order = rows.by_series(0..rows.len());
    for series in order.chunk_by_mut(|&a, &b| rows.series[a as usize] == rows.series[b as usize]) {
        series.sort_by(|&a, &b| rows.x[a as usize].total_cmp(&rows.x[b as usize]));
        let first = rows.x[series[0] as usize];
        for (a, b) in series.windows(2).map(|pair| (pair[0] as usize, pair[1] as usize)) {
            let (low, high) =
                (((rows.x[a] - first) / step + 0.5).ceil(), ((rows.x[b] - first) / step - 0.5).floor());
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
