//! Text among the x columns, which becomes an input for each of its labels.

use std::collections::BTreeSet;

use super::names::canonical;
use super::number::{Missing, without_limit_sign};
use super::survey::Kind;
use super::{Cell, Columns, Tabular, trimmed};
use crate::{Column, Job, Result};

/// A column with more labels than this is more likely times or numbers in a form that cannot be read.
const MOST_LABELS: usize = 64;
/// A table whose first rows have no text in x is not read further.
const FIRST_ROWS: usize = 100;

/// The inputs for the named x columns. A category is mostly text, and needs another x column that is none.
pub fn inputs(job: &Job, table: &dyn Tabular, columns: &Columns) -> Result<Vec<Column>> {
    let names = columns.input_names();
    let own = |(index, name): (usize, &String)| Column {
        parts: if index == 0 { trimmed(&columns.time) } else { Vec::new() },
        ..Column::new(name)
    };
    let plain: Vec<Column> = names.iter().enumerate().map(own).collect();
    let Some(table) = (names.len() > 1).then(|| columns.peek(job, table)).flatten() else { return Ok(plain) };
    let places: Vec<Option<usize>> = names.iter().map(|name| table.column(name).ok()).collect();
    let (mut found, mut rows, mut pass) =
        (vec![(0, BTreeSet::new()); names.len()], 0, table.pass_over(places.iter().flatten().copied()));
    while let Some(row) = pass.next_row()? {
        for ((words, labels), column) in
            found.iter_mut().zip(&places).filter_map(|(own, place)| Some((own, (*place)?)))
        {
            let text = row.text(column);
            let kind = Kind::of(Cell::Text(&row.bare(column)), &Missing::new(&[]));
            // Among x, "<5" names a class.
            *words += usize::from(kind == Kind::Word || without_limit_sign(&text) != text);
            if labels.len() <= MOST_LABELS && !text.is_empty() {
                labels.insert(canonical(&text).into_owned());
            }
        }
        rows += 1;
        if rows == FIRST_ROWS && found.iter().all(|(words, _)| *words == 0) {
            break;
        }
    }
    let is_category =
        |(words, labels): &(usize, BTreeSet<String>)| 2 * words >= rows.max(1) && labels.len() <= MOST_LABELS;
    if found.iter().all(is_category) {
        return Ok(plain);
    }
    let inputs = plain.into_iter().zip(found).flat_map(|(column, own)| match is_category(&own) {
        true => own.1.into_iter().map(|label| Column { level: Some(label), ..column.clone() }).collect(),
        false => vec![column],
    });
    Ok(inputs.collect())
}
