//! Reads the columns that the option `groups` names.

use std::collections::HashMap;

use crate::Result;
use crate::error::bail;
use crate::score::residuals::Keys;
use crate::table::{OpenTable, Rows, trimmed};
use crate::text::quoted;

/// The groups of rows that cross-validation hides together.
pub struct Groups {
    /// The names of the columns, and the cells that identify each group.
    pub keys: Keys,
    /// The number of each row's group among the keys.
    pub of_row: Vec<usize>,
}

impl Groups {
    /// Reads each row's group from the columns `names`. `rows` must have been read from `table`.
    pub fn read(table: &OpenTable, rows: &Rows, names: &[String]) -> Result<Self> {
        let names = table.whole_names(&trimmed(names));
        let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        let (mut numbers, mut cells, mut of_row) = (HashMap::new(), Vec::new(), Vec::new());
        let mut pass = table.pass_over(columns.iter().copied());
        while let Some(row) = pass.next_row()? {
            let key = Vec::from_iter(columns.iter().map(|&column| row.name(column).into_owned()));
            if key.iter().all(String::is_empty) && rows.is_observed(of_row.len()) {
                let place = table.place_of(of_row.len())?;
                bail!(Input, "{place} has a value but no {}; `groups` needs it filled in", quoted(&names[0]));
            }
            of_row.push(*numbers.entry(key).or_insert_with_key(|key| {
                cells.push(key.clone());
                cells.len() - 1
            }));
        }
        Ok(Self { keys: Keys { columns: names, cells }, of_row })
    }
}
