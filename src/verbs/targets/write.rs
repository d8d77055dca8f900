//! Writes the cells that stand before the results in each row of the output: the target's series and place, or its
//! row of the input.

use super::{Origin, Places};
use crate::error::bail;
use crate::table::{Cell, OpenTable, Schema, Sink, XColumn};
use crate::{Axis, Result, Table};

impl Places<'_> {
    /// Returns the names of the cells that [`Self::write_rows`] starts each row with.
    pub fn header(&self, schema: &Schema) -> Vec<String> {
        match &self.origin {
            Origin::Table { table, .. } => table.header.clone(),
            Origin::Grid { named, .. } | Origin::Cells { named, .. } => schema
                .series
                .iter()
                .filter(|_| *named)
                .chain(self.written_x(schema).map(|x| &x.name))
                .cloned()
                .collect(),
        }
    }

    /// Writes a row for each target. It writes the target's cells, calls `rest` with the row's number to append the
    /// results, and ends the row.
    pub fn write_rows(
        &self,
        schema: &Schema,
        out: &mut dyn Sink,
        mut rest: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let zones: Vec<_> = match &self.origin {
            Origin::Table { table, .. } => (0..table.header.len()).map(|column| table.zone(column)).collect(),
            Origin::Grid { named, .. } | Origin::Cells { named, .. } => {
                let x = self.written_x(schema).map(|x| x.zone.as_ref());
                schema.series.iter().filter(|_| *named).map(|_| None).chain(x).collect()
            }
        };
        out.set_leading_zones(&zones);
        let mut finish = |row: usize, out: &mut dyn Sink| rest(row, out).and_then(|()| out.end_row());
        match &self.origin {
            Origin::Table { table, added } => self.write_table(schema, table, added, out, finish),
            Origin::Grid { named, .. } => self.write_grid(schema, *named, out, finish),
            Origin::Cells { named, cells } => (0..cells.len()).try_for_each(|target| {
                let (series, x) = cells.key(target);
                if *named {
                    schema.name_cells(series as usize).try_for_each(|name| out.text(name))?;
                }
                x.into_iter().try_for_each(|x| out.number(x))?;
                finish(target, out)
            }),
        }
    }

    /// Returns the x columns that are written for rows that come from no table. A cell has only its coordinates.
    fn written_x<'s>(&self, schema: &'s Schema) -> impl Iterator<Item = &'s XColumn> + use<'s> {
        let is_cell = matches!(self.origin, Origin::Cells { .. } | Origin::Grid { lattice: Some(_), .. });
        schema.x_groups().into_iter().map(|group| &schema.x[group.start]).take(if is_cell {
            2
        } else {
            usize::MAX
        })
    }

    /// Writes the rows of the targets' table, with the `added` rows among them.
    fn write_table(
        &self,
        schema: &Schema,
        table: &OpenTable,
        added: &[u32],
        out: &mut dyn Sink,
        mut finish: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let series = schema.series_columns(table)?;
        let (parts, axis) = (schema.parts(table)?, schema.x[0].axis.unwrap_or(Axis::Number));
        let x = parts.is_empty().then(|| table.column(&schema.x[0].name)).transpose()?;
        let (mut added, whole_days) = (added.iter().peekable(), self.whole_days(schema));
        let mut pass = if table.is_lazy() && out.traces_copies() {
            let outputs = schema.y.iter().filter_map(|y| table.column(&y.name).ok());
            table.pass_over(schema.keys(table)?.into_iter().chain(outputs))
        } else {
            table.pass()
        };
        let mut row = 0;
        while row < self.rows.len() {
            let Some(source) = pass.next_row()? else {
                bail!(Input, "{} changed while it was read", table.name)
            };
            out.set_source_row(source.number());
            for (column, mut cell) in source.cells().enumerate() {
                if let Cell::Number { whole_days: is_whole_days, .. } = &mut cell
                    && Some(column) == x
                {
                    *is_whole_days = whole_days[0];
                }
                out.copy(source, column, cell)?;
            }
            finish(row, out)?;
            row += 1;
            // An added row takes its series' name, and the style of its x, from the row that it follows.
            while added.next_if_eq(&&(row as u32)).is_some() {
                let (value, copied) = (self.rows.x(row)[0], self.copied.get(self.rows.series[row] as usize));
                let is_copied =
                    |column: usize| series.contains(&column) || copied.is_some_and(|copied| copied[column]);
                out.set_source_row(source.number());
                for (column, cell) in source.cells().enumerate() {
                    let part = parts.iter().position(|&(_, part_column)| part_column == column);
                    let time_part = part.map(|index| parts[index].0.split(value, index + 1 == parts.len()));
                    match (time_part.or((Some(column) == x).then_some((value, axis))), cell) {
                        (None, _) if is_copied(column) => out.copy(source, column, cell)?,
                        (None, _) => out.push(cell.blank())?,
                        (Some((value, axis)), Cell::Text(text)) => {
                            let unit = &table.units[column];
                            out.text(
                                &(axis.format_like(value, text.trim().trim_end_matches(unit.as_str()))
                                    + unit),
                            )?
                        }
                        // The time is a stamp in a column of plain numbers, so it is written as a number in the same
                        // style.
                        (Some((value, time_axis)), Cell::Number { axis: Axis::Number, .. })
                            if !time_axis.is_number() =>
                        {
                            out.number(
                                time_axis.format_like(value, &cell.text()).parse().unwrap_or(f64::NAN),
                            )?
                        }
                        (Some((value, _)), Cell::Number { axis, whole_days: was_whole_days, .. }) => out
                            .push(Cell::Number {
                                value,
                                axis: if table.zone(column).is_some() {
                                    schema.x[0].axis_at(value)
                                } else {
                                    axis
                                },
                                whole_days: if part.is_some() { was_whole_days } else { whole_days[0] },
                            })?,
                    }
                }
                finish(row, out)?;
                row += 1;
            }
        }
        Ok(())
    }

    /// Writes the rows that come from no table: each has its series' name, if `named`, and then its x.
    fn write_grid(
        &self,
        schema: &Schema,
        named: bool,
        out: &mut dyn Sink,
        mut finish: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let (rows, whole_days, mut groups) = (&self.rows, self.whole_days(schema), schema.x_groups());
        groups.truncate(self.written_x(schema).count());
        for row in 0..rows.len() {
            schema
                .name_cells(rows.series[row] as usize)
                .filter(|_| named)
                .try_for_each(|name| out.text(name))?;
            for group in &groups {
                let (x, column) = (rows.x(row), group.start);
                let axis = schema.x[column].axis_at(x[column]);
                let number = Cell::Number { value: x[column], axis, whole_days: whole_days[column] };
                out.push(schema.label(group.clone(), x).map_or(number, Cell::Text))?;
            }
            finish(row, out)?;
        }
        Ok(())
    }

    /// Returns, for each x column, whether it holds dates that need no time of day.
    fn whole_days(&self, schema: &Schema) -> Vec<bool> {
        let is_time = |column: usize| schema.x[column].axis.is_some_and(|axis| !axis.is_number());
        (0..schema.x.len())
            .map(|column| is_time(column) && Axis::whole_days(self.rows.x_values(column)))
            .collect()
    }

    /// Makes the added rows copy each cell that is the same throughout their series, such as a station's height, unless
    /// it is an output.
    pub fn copy_constants(&mut self, schema: &Schema) -> Result<()> {
        let Some((table, added @ [_, ..])) = self.table() else { return Ok(()) };
        let mut free = vec![true; table.header.len()];
        schema.y.iter().try_for_each(|y| table.column(&y.name).map(|column| free[column] = false))?;
        let mut pass = table.pass_over((0..free.len()).filter(|&column| free[column]));
        let (mut first, mut same) = (vec![None; schema.names.len()], vec![free; schema.names.len()]);
        for row in (0..self.rows.len()).filter(|&row| added.binary_search(&(row as u32)).is_err()) {
            let (Some(source), series) = (pass.next_row()?, self.rows.series[row] as usize) else { break };
            let names = || (0..table.header.len()).map(|column| source.name(column).into()).collect();
            let first: &Vec<String> = first[series].get_or_insert_with(names);
            for (column, (same, first)) in same[series].iter_mut().zip(first).enumerate() {
                *same = *same && *first == source.name(column);
            }
        }
        self.copied = same;
        Ok(())
    }

    /// Returns a copy of some `rows` of the targets' table, which must be given in order. It also returns the columns
    /// that are neither series nor x.
    pub fn pick(&self, schema: &Schema, rows: &[usize]) -> Result<(Table, Vec<usize>)> {
        let Some((table, [])) = self.table() else { return Ok((Table::new(), Vec::new())) };
        let keys = schema.keys(table)?;
        let picked = Table::collect(|out| {
            out.header(&table.header)?;
            let mut pass = table.pass();
            for row in 0..rows.last().map_or(0, |last| last + 1) {
                let Some(source) = pass.next_row()? else {
                    bail!(Input, "{} changed while it was read", table.name)
                };
                if rows.binary_search(&row).is_ok() {
                    out.set_source_row(source.number());
                    source
                        .cells()
                        .enumerate()
                        .try_for_each(|(column, cell)| out.copy(source, column, cell))?;
                    out.end_row()?;
                }
            }
            Ok(())
        })?;
        Ok((picked, (0..table.header.len()).filter(|column| !keys.contains(column)).collect()))
    }
}
