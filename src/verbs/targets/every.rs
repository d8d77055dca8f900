//! Finds the rows that a logger left out.

use std::ops::RangeInclusive;

use crate::table::{DAY, MAX_MADE_ROWS, Rows, Step, XColumn};
use crate::{Axis, Error, Job, Length, Result, WarningKind};

/// A step that is this many times finer than the data's own is probably a mistake, such as `1m` for `1mo`.
const FAR_FINER: f64 = 20.0;
/// The greatest shift, in seconds, that is put down to a change of the clocks.
const MAX_CLOCK_CHANGE: f64 = 7200.0;

/// A run of absent rows between two neighbouring rows. They lie at `first` plus each of `steps` times `step`.
struct Gap {
    /// The neighbour that comes first in the file, which the new rows follow.
    after: usize,
    /// Whether that neighbour is the later one in time, as in a file that starts with the newest reading.
    descending: bool,
    first: f64,
    step: Step,
    steps: RangeInclusive<i64>,
}

/// Returns the `rows` in their order with the absent ones inserted, and the numbers of the inserted rows.
///
/// A row is absent at each step from a series' first row that has no row within half a step. There must be one x
/// column. An inserted row has no helpers.
pub fn add_absent_rows(job: &mut Job, rows: &Rows, length: Length, x: &XColumn) -> Result<(Rows, Vec<u32>)> {
    let mut gaps = find_gaps(job, rows, length, x)?;
    gaps.sort_by_key(|gap| gap.after);
    let mut gaps = gaps.into_iter().peekable();
    let (mut all, mut added) = (Rows::new(rows.x_dim, rows.y_dim), Vec::new());
    for row in 0..rows.len() {
        all.strays.extend(rows.is_stray(row).then_some(all.len() as u32));
        all.series.push(rows.series[row]);
        all.x.extend(rows.x(row));
        all.y.extend(rows.y(row));
        while let Some(gap) = gaps.next_if(|gap| gap.after == row) {
            let (low, high) = gap.steps.into_inner();
            for k in (low..=high).map(|k| if gap.descending { high - (k - low) } else { k }) {
                added.push(all.len() as u32);
                all.series.push(rows.series[row]);
                all.x.push(gap.step.on_clock(x, gap.first, gap.step.after(gap.first, k)));
                all.x.resize(all.len() * all.x_dim, f64::NAN);
            }
            all.y.resize(all.len() * all.y_dim, f64::NAN);
        }
    }
    Ok((all, added))
}

/// Returns the runs of absent rows at a spacing of `length`, and warns if that is far finer than the data's own.
fn find_gaps(job: &mut Job, rows: &Rows, length: Length, column: &XColumn) -> Result<Vec<Gap>> {
    length.along(column, "`every`")?;
    let (mut gaps, mut count, mut warned, axis) = (Vec::new(), 0.0, false, column.axis.unwrap_or_default());
    for series in rows.in_order() {
        let x: Vec<f64> = series.iter().map(|&row| rows.x(row)[0]).collect();
        let step = Step::given(length, &x, column, "`every`")?;
        let size = step.length();
        if let Some(usual) =
            Step::usual(&x, axis).filter(|usual| !warned && usual.length() > FAR_FINER * size)
        {
            job.warn(
                WarningKind::Result,
                format_args!(
                    "`every` {} is far finer than the data's own step of {}",
                    step.text(axis),
                    usual.text(axis)
                ),
            );
            warned = true;
        }
        for (pair, ends) in series.windows(2).zip(x.windows(2)) {
            // Days and months are counted on the clock of the preceding row, which may have changed for summer time.
            let neighbour = ends[usize::from(pair[1] < pair[0])];
            let drift = (neighbour - x[0] + size / 2.0).rem_euclid(size) - size / 2.0;
            let by_days = matches!(axis, Axis::Date { offset: Some(_) })
                && size % DAY == 0.0
                && drift.abs() <= MAX_CLOCK_CHANGE;
            let first = if by_days || matches!(step, Step::Months { .. }) { neighbour } else { x[0] };
            let (low, high) =
                (((ends[0] - first) / size + 0.5).ceil(), ((ends[1] - first) / size - 0.5).floor());
            if low > high {
                continue;
            }
            count += high - low + 1.0;
            Error::limit(count as usize, MAX_MADE_ROWS, || {
                format!(
                    "`every` would add more than the limit of {MAX_MADE_ROWS} rows; take a longer step, or look for a stray x"
                )
            })?;
            gaps.push(Gap {
                after: pair[0].min(pair[1]),
                descending: pair[1] < pair[0],
                first,
                step,
                steps: low as i64..=high as i64,
            });
        }
    }
    Ok(gaps)
}
