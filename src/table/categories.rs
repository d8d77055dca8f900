//! Finds the x columns that hold categories. Each label of such a column becomes an indicator input.

use std::collections::BTreeSet;

use super::names::canonical;
use super::number::{Missing, without_limit_sign};
use super::survey::Kind;
use super::{Cell, Columns, Tabular, trimmed};
use crate::{Column, Job, Result};

/// The most labels of a category. A column with more probably holds times or numbers in a form that cannot be read.
const MOST_LABELS: usize = 64;
/// The number of rows after which the search stops if no x column has held text.
const FIRST_ROWS: usize = 100;

/// Returns the model's inputs for the x columns that `columns` names: one for each label of a category, and one for any
/// other column. A column is a category if at least half of it is text, and some other x column is not a category.
pub fn inputs(job: &Job, table: &dyn Tabular, columns: &Columns) -> Result<Vec<Column>> {
    let names = columns.input_names();
    let plain_input = |(index, name): (usize, &String)| Column {
        parts: if index == 0 { trimmed(&columns.time) } else { Vec::new() },
        ..Column::new(name)
    };
    let plain: Vec<Column> = names.iter().enumerate().map(plain_input).collect();
    let Some(table) = (names.len() > 1).then(|| columns.peek(job, table)).flatten() else { return Ok(plain) };
    let places: Vec<Option<usize>> = names.iter().map(|name| table.column(name).ok()).collect();
    // Each column's tally has the number of its cells that are words, and its distinct labels.
    let (mut tallies, mut rows, mut pass) =
        (vec![(0, BTreeSet::new()); names.len()], 0, table.pass_over(places.iter().flatten().copied()));
    while let Some(row) = pass.next_row()? {
        for ((words, labels), column) in
            tallies.iter_mut().zip(&places).filter_map(|(tally, place)| Some((tally, (*place)?)))
        {
            let text = row.text(column);
            let kind = Kind::of(Cell::Text(&row.without_unit(column)), &Missing::new(&[]));
            // In an x column, a cell such as "<5" is the name of a class, not a value below a limit of detection.
            *words += usize::from(kind == Kind::Word || without_limit_sign(&text) != text);
            if labels.len() <= MOST_LABELS && !text.is_empty() {
                labels.insert(canonical(&text).into_owned());
            }
        }
        rows += 1;
        if rows == FIRST_ROWS && tallies.iter().all(|(words, _)| *words == 0) {
            break;
        }
    }
    let is_category =
        |(words, labels): &(usize, BTreeSet<String>)| 2 * words >= rows.max(1) && labels.len() <= MOST_LABELS;
    if tallies.iter().all(is_category) {
        return Ok(plain);
    }
    let inputs = plain.into_iter().zip(tallies).flat_map(|(column, tally)| match is_category(&tally) {
        true => tally.1.into_iter().map(|label| Column { level: Some(label), ..column.clone() }).collect(),
        false => vec![column],
    });
    Ok(inputs.collect())
}
