//! How well the gaps are filled: their pattern is moved along the log, and the readings that it lands on are hidden.

use super::gaps::{Filler, Fills};
use super::wild::hide;
use crate::baselines::Known;
use crate::data::thinned;
use crate::guide::{Estimator, Z_90};
use crate::table::{Rows, significant};
use crate::text::quoted;
use crate::{Axis, Job, Random, Result};

/// Draws go on until so many rows are scored, as long as they copy no more than `ROWS`.
const SCORED: usize = 2000;
const ROWS: usize = 400_000;
const MOST_DRAWS: usize = 8;
/// Where gaps are rare, they are laid down several times in a draw, to hide about this share.
const HIDDEN: f64 = 0.05;
const LEAST_SCORED: usize = 8;

/// Of one output.
#[derive(Clone, Default)]
struct Tally {
    values: usize,
    /// Of the fills, and of straight lines.
    squares: [f64; 2],
    held: usize,
}

/// Says for each output how many cells were filled, and how well.
pub fn report(
    job: &mut Job,
    estimator: &mut Estimator,
    filler: &Filler,
    rows: &Rows,
    fills: &Fills,
) -> Result<()> {
    let (question, mut random) = (filler.question, Random::new(0, 0));
    let (mut tallies, mut scored) = (vec![Tally::default(); rows.y_dim], 0);
    for _ in 0..(ROWS / rows.len().max(1)).clamp(1, MOST_DRAWS) {
        if scored < SCORED {
            scored += draw(job, estimator, filler, rows, &mut tallies, &mut random)?;
        }
    }
    for (output, Tally { values, squares, held }) in tallies.into_iter().enumerate() {
        let gaps = (0..rows.len()).filter(|&row| question.rows().y(row)[output].is_nan());
        let (empty, filled) =
            (gaps.clone().count(), gaps.filter(|&row| fills.get(row, output).is_some()).count());
        let mut words =
            format!("{}: filled {filled} of {empty} empty cells", quoted(&question.schema.y[output].name));
        if filled > 0
            && filler.series.iter().all(|(members, _)| filler.counter(rows, members, output).is_some())
        {
            words += ", as a counter that never falls but to restart";
        }
        let [own, plain] = squares.map(|sum| Axis::Number.text(significant((sum / values as f64).sqrt(), 3)));
        let rival = if question.schema.x.len() == 1 { "straight lines" } else { "the nearest values" };
        match (filled, values.min(rows.len() - empty)) {
            (0, _) => {}
            (_, ..LEAST_SCORED) => words += "; there are too few readings to check that",
            _ => {
                words += &format!(
                    "; on {values} hidden readings the RMSE is {own} ({rival}: {plain}), and the 90% band holds {:.0}%",
                    100.0 * held as f64 / values as f64
                )
            }
        }
        job.note(words);
    }
    Ok(())
}

/// Returns the number of rows that it scored.
fn draw(
    job: &mut Job,
    estimator: &mut Estimator,
    filler: &Filler,
    rows: &Rows,
    tallies: &mut [Tally],
    random: &mut Random,
) -> Result<usize> {
    let (question, mut shown, mut hidden) = (filler.question, rows.clone(), Vec::new());
    for (members, _) in filler.series.iter().filter(|(members, _)| members.len() > 2) {
        let is_gap = |index: usize, output: usize| question.rows().y(members[index])[output].is_nan();
        let read: Vec<usize> = (0..rows.y_dim)
            .filter(|&output| (0..members.len()).any(|index| !is_gap(index, output)))
            .collect();
        let gaps: Vec<usize> =
            (0..members.len()).filter(|&index| read.iter().any(|&output| is_gap(index, output))).collect();
        for _ in 0..((HIDDEN * members.len() as f64 / gaps.len() as f64) as usize).clamp(1, SCORED) {
            // All outputs move together, so that those which fail together still do.
            let shift = random.integer(1, members.len() - 1);
            for &gap in &gaps {
                let row = members[(gap + shift) % members.len()];
                for &output in
                    read.iter().filter(|&&output| is_gap(gap, output) && !rows.y(row)[output].is_nan())
                {
                    hide(question, &mut shown, row, output);
                    hidden.push(row);
                }
            }
        }
    }
    hidden.sort_unstable();
    hidden.dedup();
    let hidden: Vec<usize> =
        thinned(hidden.len(), 2 * SCORED, random).into_iter().map(|index| hidden[index]).collect();
    let (count, columns) = (hidden.len(), question.schema.x.len());
    let fills = filler.fill(job, estimator, &shown, hidden)?;
    for (members, _) in &filler.series {
        for (output, tally) in tallies.iter_mut().enumerate() {
            let places = |some: &[usize]| {
                Vec::from_iter(some.iter().flat_map(|&row| &rows.x(row)[..columns]).copied())
            };
            let (read, gaps): (Vec<usize>, Vec<usize>) =
                members.iter().partition(|&&row| !shown.y(row)[output].is_nan());
            let is_scored = |row: &usize| !rows.y(*row)[output].is_nan() && fills.get(*row, output).is_some();
            let (scored, limits) =
                (Vec::from_iter(gaps.into_iter().filter(is_scored)), question.guides.limits(output));
            let known =
                Known { columns, x: places(&read), y: read.iter().map(|&row| rows.y(row)[output]).collect() };
            for (&row, plain) in scored.iter().zip(known.plainly(&places(&scored))) {
                let (truth, Some(fill)) = (rows.y(row)[output], fills.get(row, output)) else { continue };
                for (sum, guess) in tally.squares.iter_mut().zip([fill.mean, plain]) {
                    *sum += (guess - limits.near(truth, guess)).powi(2);
                }
                tally.values += 1;
                tally.held +=
                    usize::from((fill.mean - limits.near(truth, fill.mean)).abs() <= Z_90 * fill.sd);
            }
        }
    }
    Ok(count)
}
