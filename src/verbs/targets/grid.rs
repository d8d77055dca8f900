//! Targets that come from no table: a grid, or even steps.

use std::ops::Range;

use crate::error::{bail, require};
use crate::table::{MAX_MADE_ROWS, Rows, Schema, Step};
use crate::text::listed;
use crate::{Config, Error, Grid, Length, Result};

/// Returns the first row of each series, or `None` for a series that has no rows.
fn first_rows(rows: &Rows) -> Vec<Option<usize>> {
    let mut first = vec![None; rows.series.iter().max().map_or(0, |&last| last as usize + 1)];
    (0..rows.len()).rev().for_each(|row| first[rows.series[row] as usize] = Some(row));
    first
}

/// Returns, for each of the schema's groups of x columns, whether it is constant within every series.
pub fn constant_groups(schema: &Schema, rows: &Rows) -> Vec<bool> {
    let first = first_rows(rows);
    let is_constant = |group: Range<usize>| {
        let same = |row: usize, first: usize| rows.x(row)[group.clone()] == rows.x(first)[group.clone()];
        rows.len() > 0
            && (0..rows.len())
                .all(|row| first[rows.series[row] as usize].is_some_and(|first| same(row, first)))
    };
    schema.x_groups().into_iter().map(is_constant).collect()
}

/// Returns a row for each series at every combination of the places in `grids`.
///
/// A column that is constant within each series keeps its value, unless `grids` has a grid to spare for it. Any other
/// category takes each of its labels.
pub fn grid_rows(grids: &[Grid], config: &Config, schema: &mut Schema, observed: &Rows) -> Result<Rows> {
    let (groups, mut is_constant) = (schema.x_groups(), constant_groups(schema, observed));
    let numeric: Vec<usize> =
        (0..groups.len()).filter(|&group| schema.x[groups[group].start].level.is_none()).collect();
    let varying = numeric.iter().filter(|&&group| !is_constant[group]).count();
    let grids = match grids {
        [all] if all.covers_data() => vec![all.clone(); varying.max(1)],
        _ => grids.to_vec(),
    };
    if !(varying.max(1)..=numeric.len()).contains(&grids.len()) {
        let names =
            numeric.iter().filter(|&&group| !is_constant[group] || varying == 0 || grids.len() > varying);
        bail!(
            Usage,
            "give one `grid` for each x column: {}",
            listed(names.map(|&group| &schema.x[groups[group].start].name))
        );
    }
    // Spare grids go to the first of the constant columns.
    let freed: Vec<usize> =
        numeric.iter().copied().filter(|&group| is_constant[group]).take(grids.len() - varying).collect();
    freed.into_iter().for_each(|group| is_constant[group] = false);
    if schema.names.len() == 0 {
        schema.names.number("");
    }

    let (mut grids, mut sides) = (grids.into_iter(), Vec::new());
    for (group, _) in groups.into_iter().zip(is_constant).filter(|(_, is_constant)| !is_constant) {
        let (column, x) = (group.start, &schema.x[group.start]);
        let grid = if x.level.is_none() { grids.next() } else { None };
        sides.push((
            group,
            grid.map(|grid| grid.over(config.extent(column, observed.x_values(column)), x)).transpose()?,
        ));
    }
    let counts: Vec<usize> =
        sides.iter().map(|(group, grid)| grid.as_ref().map_or(group.len(), |grid| grid.count)).collect();
    let (places, series) =
        (counts.iter().fold(1usize, |all, &count| all.saturating_mul(count)), schema.names.len());
    Error::limit(places.saturating_mul(series), MAX_MADE_ROWS, || {
        format!(
            "`grid` makes {places} rows for each of {series} series, more than the limit of {MAX_MADE_ROWS} in all"
        )
    })?;
    let axes = sides
        .iter()
        .map(|(group, grid)| grid.as_ref().map(|grid| grid.places(&mut schema.x[group.start])).transpose());
    let (axes, first) = (axes.collect::<Result<Vec<_>>>()?, first_rows(observed));
    let mut rows = Rows::new(schema.x.len(), 0);
    for row in 0..places * series {
        rows.series.push((row / places) as u32);
        let mut x = first
            .get(row / places)
            .copied()
            .flatten()
            .map_or(vec![0.0; rows.x_dim], |row| observed.x(row).into());
        // The last column runs fastest.
        let mut stride = places;
        for (((group, _), axis), count) in sides.iter().zip(&axes).zip(&counts) {
            stride /= count;
            let index = row / stride % count;
            for (level, x) in x[group.clone()].iter_mut().enumerate() {
                *x = axis.as_ref().map_or(f64::from(level == index), |axis| axis[index]);
            }
        }
        rows.x.extend(x);
    }
    Ok(rows)
}

/// Returns rows at the round multiples of a step, from each series' first row to its last.
pub fn even_rows(length: Length, schema: &Schema, observed: &Rows) -> Result<Rows> {
    check_along(schema, observed, "`step`")?;
    let (mut rows, column) = (Rows::new(observed.x_dim, 0), &schema.x[0]);
    for members in observed.in_order() {
        let [first, last] = [members[0], members[members.len() - 1]].map(|row| observed.x(row)[0]);
        let (step, start) = Step::given(length, &[], column, "`step`")?.floor(first, column.axis_at(first));
        let steps = ((last - start) / step.length()) as usize;
        Error::limit(rows.len().saturating_add(steps), MAX_MADE_ROWS, || {
            format!("`step` makes more rows than the limit of {MAX_MADE_ROWS}")
        })?;
        for x in (0..=steps as i64 + 1)
            .map(|count| step.on_clock(column, first, step.after(start, count)))
            .filter(|x| (first..=last).contains(x))
        {
            rows.series.push(observed.series[members[0]]);
            rows.x.extend([x].iter().chain(&observed.x(members[0])[1..]));
        }
    }
    Ok(rows)
}

/// Fails unless each series runs along its first x column and is constant in any other. `option` is named in the error.
pub fn check_along(schema: &Schema, rows: &Rows, option: &str) -> Result<()> {
    let is_along = schema.x[0].level.is_none() && !constant_groups(schema, rows)[1..].contains(&false);
    require!(
        is_along,
        Usage,
        "{option} runs along the first x column, and any other must be constant within a series"
    );
    Ok(())
}
