//! Series that help each other. Each gets as helpers the values, at about the same time, of the series that move most like it.

use rayon::prelude::*;

use crate::Result;
use crate::error::require;
use crate::spacing::Spacing;
use crate::statistics::dot;
use crate::table::Rows;

/// The helpers that a series gets, over all outputs, unless there are more outputs than this.
const MOST_HELPERS: usize = 12;
/// Series are compared by their changes between about so many pairs of times.
const MOST_CHANGES: usize = 1500;
/// Every pair of series is compared, so this bounds the time.
const MOST_SERIES: usize = 10_000;

/// The `rows` with further helpers after their own. They have one x column.
pub fn with_company(rows: &Rows) -> Result<Rows> {
    let all = rows.in_order();
    require!(
        (2..=MOST_SERIES).contains(&all.len()),
        Input,
        "`together` takes 2 to {MOST_SERIES} series, not {}; `series` names the columns that tell them apart",
        all.len()
    );
    let time_of = |row: usize| rows.x(row)[0];
    let times =
        Vec::from_iter(all.iter().map(|members| Vec::from_iter(members.iter().map(|&row| time_of(row)))));
    // Loggers' clocks differ a little.
    let leeways = Vec::from_iter(
        times.iter().map(|times| Spacing::of(times).map_or(0.0, |spacing| spacing.step / 4.0)),
    );
    let value = |series: usize, time: f64, output: usize| {
        let index = times[series].partition_point(|&other| other < time - leeways[series]);
        let is_near = times[series].get(index).is_some_and(|&other| other <= time + leeways[series]);
        if is_near { rows.y(all[series][index])[output] } else { f64::NAN }
    };
    // Steps of several lengths, each between two times of some series.
    let steps = |own: &'_ Vec<usize>| {
        Vec::from_iter(
            (1..own.len()).map(|at| [own[at.saturating_sub(1 << (at % 3 * 2))], own[at]].map(time_of)),
        )
    };
    let steps = Vec::from_iter(all.iter().flat_map(steps));
    let steps = Vec::from_iter(
        crate::data::thinned(steps.len(), MOST_CHANGES, &mut crate::Random::new(0, 0))
            .into_iter()
            .map(|own| steps[own]),
    );

    let each = (MOST_HELPERS / rows.y_dim).clamp(1, all.len() - 1);
    let mut wider = Rows { x_dim: rows.x_dim + each * rows.y_dim, ..rows.clone() };
    wider.x = (0..rows.len())
        .flat_map(|row| rows.x(row).iter().copied().chain([f64::NAN].repeat(each * rows.y_dim)))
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
        let company = |series: usize| {
            let others = (0..all.len()).filter(|&other| other != series);
            let mut rated =
                Vec::from_iter(others.map(|other| (dot(&changes[series], &changes[other]).abs(), other)));
            rated.sort_by(|a, b| b.0.total_cmp(&a.0));
            Vec::from_iter(rated.into_iter().take(each).map(|(_, other)| other))
        };
        let companies: Vec<_> = (0..all.len()).into_par_iter().map(company).collect();
        for (members, company) in all.iter().zip(companies) {
            for &row in members {
                let cells = &mut wider.x[row * wider.x_dim + rows.x_dim + output * each..];
                cells
                    .iter_mut()
                    .zip(&company)
                    .for_each(|(cell, &other)| *cell = value(other, time_of(row), output));
            }
        }
    }
    Ok(wider)
}
