//! Chooses the columns of a forecast where none are named. The time is found as it is for `fill`.

use super::{earlier, time};
use crate::error::require;
use crate::table::{survey, trimmed};
use crate::text::listed;
use crate::{Columns, Hints, Job, Result, Tabular};

/// Returns the `given` columns, completed with a time and outputs. The outputs are all the other columns of numbers,
/// except helpers, standard deviations, flags, IDs and codes. If the table has a column called `y`, that alone is
/// taken.
pub fn forecast_columns(
    job: &mut Job,
    table: &dyn Tabular,
    given: &Columns,
    hints: &Hints,
) -> Result<Columns> {
    let has_time = !given.input_names().is_empty();
    if (has_time && !given.y.is_empty()) || given.wide || table.raster().is_some() {
        return Ok(given.clone());
    }
    let mut columns = given.resolved(job, table, true)?;
    let mut table = columns.peek_or_fail(job, table)?;
    let has_outputs = !columns.y.is_empty() || table.has_column("y");
    if has_outputs && (has_time || table.has_column("x")) {
        return Ok(given.clone());
    }
    table.units = table.find_units(table.light_columns());
    let (contents, names) = (survey::contents(job, &table, &columns)?, trimmed(&table.header));
    let taken = [
        &columns.time[..],
        &columns.input_names(),
        &columns.y,
        &columns.series,
        &table.whole_names(&hints.helpers),
        &trimmed(&["series", "y"]),
    ]
    .concat();
    let mut free = Vec::from_iter(
        (0..names.len()).filter(|&column| !taken.iter().any(|name| table.column(name) == Ok(column))),
    );
    let named = |subset: &[usize]| Vec::from_iter(subset.iter().map(|&column| names[column].clone()));

    if !has_time {
        let time = time::columns(&table, &contents, &free)?;
        require!(
            !time.is_empty(),
            Input,
            "{} has no column that looks like the time; name one with `x`: there are {}",
            table.name,
            listed(&names)
        );
        job.note(format_args!("taking {} as the time", listed(named(&time))));
        free.retain(|column| !time.contains(column));
        *if time.len() > 1 { &mut columns.time } else { &mut columns.x } = named(&time);
    }
    if !has_outputs {
        let is_sd =
            |name: &str| earlier::stem(name).is_some_and(|stem| names.iter().any(|other| other == stem));
        let is_class = |column: usize| hints.categorical.iter().any(|name| table.column(name) == Ok(column));
        free.retain(|&column| {
            (contents[column].is_numeric() && !names[column].is_empty() && !is_sd(&names[column]))
                || is_class(column)
        });
        let is_nominal = |&column: &usize| {
            let content = &contents[column];
            !is_class(column)
                && (content.has_codes || content.levels.nominal(&names[column], content.missing).is_some())
        };
        // If every column looks nominal, those columns must be the ones that were meant.
        let quantities = Vec::from_iter(free.iter().copied().filter(|column| !is_nominal(column)));
        columns.y = named(if quantities.is_empty() { &free } else { &quantities });
        require!(
            !columns.y.is_empty(),
            Input,
            "{} has no column of numbers to forecast; name one with `y`",
            table.name
        );
        job.note(format_args!("forecasting {}", listed(&columns.y)));
    }
    Ok(columns)
}
