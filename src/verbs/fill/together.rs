//! Lets series help each other. Each gets as helpers the values, at about the same time, of the series whose changes
//! correlate most with its own.

use rayon::prelude::*;

use crate::Result;
use crate::error::require;
use crate::spacing::Spacing;
use crate::statistics::dot;
use crate::table::Rows;

/// The greatest number of helpers that a series gets over all outputs, though each output gets at least one.
const MAX_HELPERS: usize = 12;
/// The greatest number of pairs of times between which the changes of the series are compared.
const MAX_CHANGES: usize = 1500;
/// The greatest number of series. Every pair of them is compared, so this bounds the running time.
const MAX_SERIES: usize = 10_000;

/// Returns the `rows`, which have one x column, with the values of similar series appended to their helpers.
pub fn with_similar_series(rows: &Rows) -> Result<Rows> {
    let all = rows.in_order();
    require!(
        (2..=MAX_SERIES).contains(&all.len()),
        Input,
        "`together` takes 2 to {MAX_SERIES} series, not {}; `series` names the columns that tell them apart",
        all.len()
    );
    let time_of = |row: usize| rows.x(row)[0];
    let times =
        Vec::from_iter(all.iter().map(|members| Vec::from_iter(members.iter().map(|&row| time_of(row)))));
    // Loggers' clocks differ a little, so times match if they are within a quarter of a step.
    let tolerances = Vec::from_iter(
        times.iter().map(|times| Spacing::of(times).map_or(0.0, |spacing| spacing.step / 4.0)),
    );
    let value = |series: usize, time: f64, output: usize| {
        let index = times[series].partition_point(|&other| other < time - tolerances[series]);
        let is_near = times[series].get(index).is_some_and(|&other| other <= time + tolerances[series]);
        if is_near { rows.y(all[series][index])[output] } else { f64::NAN }
    };
    // Changes are taken over 1, 4 or 16 rows, between two times of some series.
    let steps = |members: &'_ Vec<usize>| {
        Vec::from_iter(
            (1..members.len())
                .map(|at| [members[at.saturating_sub(1 << (at % 3 * 2))], members[at]].map(time_of)),
        )
    };
    let steps = Vec::from_iter(all.iter().flat_map(steps));
    let steps = Vec::from_iter(
        crate::data::thinned(steps.len(), MAX_CHANGES, &mut crate::Random::new(0, 0))
            .into_iter()
            .map(|index| steps[index]),
    );

    let per_output = (MAX_HELPERS / rows.y_dim).clamp(1, all.len() - 1);
    let mut wider = Rows { x_dim: rows.x_dim + per_output * rows.y_dim, ..rows.clone() };
    wider.x = (0..rows.len())
        .flat_map(|row| rows.x(row).iter().copied().chain([f64::NAN].repeat(per_output * rows.y_dim)))
        .collect();
    for output in 0..rows.y_dim {
        let changes = |series: usize| {
            let changes =
                steps.iter().map(|&[from, to]| value(series, to, output) - value(series, from, output));
            let changes = Vec::from_iter(changes.map(|change| if change.is_nan() { 0.0 } else { change }));
            let length = dot(&changes, &changes).sqrt().max(f64::MIN_POSITIVE);
            Vec::from_iter(changes.into_iter().map(|change| change / length))
        };
        let changes: Vec<_> = (0..all.len()).into_par_iter().map(changes).collect();
        let most_similar = |series: usize| {
            let others = (0..all.len()).filter(|&other| other != series);
            let mut rated =
                Vec::from_iter(others.map(|other| (dot(&changes[series], &changes[other]).abs(), other)));
            rated.sort_by(|a, b| b.0.total_cmp(&a.0));
            Vec::from_iter(rated.into_iter().take(per_output).map(|(_, other)| other))
        };
        let similar_series: Vec<_> = (0..all.len()).into_par_iter().map(most_similar).collect();
        for (members, most_similar) in all.iter().zip(similar_series) {
            for &row in members {
                let cells = &mut wider.x[row * wider.x_dim + rows.x_dim + output * per_output..];
                cells
                    .iter_mut()
                    .zip(&most_similar)
                    .for_each(|(cell, &other)| *cell = value(other, time_of(row), output));
            }
        }
    }
    Ok(wider)
}
