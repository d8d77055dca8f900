//! Reads one cell as one number, or fails with an error that says what is wrong with it.

use super::ambiguity::Conventions;
use super::convention::Convention;
use super::names::{Names, canonical};
use super::number::{Decimal, Missing, any_number, without_limit_sign};
use super::parts::{Part, Parts};
use super::pass::Row;
use super::time::{DateOrder, has_short_year, month_by_name, stamp};
use super::{Cell, Columns, MAX_CLASSES, MAX_MAGNITUDE, OpenTable, YKind};
use crate::text::{listed, quoted};
use crate::{Axis, Result};

/// Reads the cells of one table, and remembers how each of its columns is written.
pub struct CellReader {
    numbers: Conventions<Decimal>,
    dates: Conventions<DateOrder>,
    /// Whether the user gave the order of day, month and year.
    order_given: bool,
    /// The markers of a missing value in each column.
    missing: Vec<Missing>,
    /// Whether the columns are those of a trained model, so that a new label is an error.
    trained: bool,
    /// The axis of the first cell of each x column in this table.
    pub first_axes: Vec<Option<Axis>>,
    /// The greatest value so far of each x column, with the axis of its cell.
    pub latest: Vec<(f64, Axis)>,
    /// The text of the first cell of each column that is below a limit of detection.
    pub below_limit: Vec<Option<String>>,
}

impl CellReader {
    /// Returns a reader for `table`. If the model is already `trained`, a class column may have no new label.
    pub fn new(table: &OpenTable, options: &Columns, trained: bool) -> Self {
        Self {
            numbers: Conventions::new(options.decimal, table),
            dates: Conventions::new(options.dates, table),
            order_given: options.dates.is_some(),
            missing: options.missing_markers(table),
            trained,
            first_axes: vec![None; table.header.len()],
            latest: vec![(f64::MIN, Axis::Number); table.header.len()],
            below_limit: vec![None; table.header.len()],
        }
    }

    /// Reads an x value. The first value sets `axis` if that is `None`, and all later values must be of the same kind.
    pub fn input(&mut self, row: &Row, column: usize, axis: &mut Option<Axis>) -> Result<f64> {
        let fail = |problem: &str| Err(row.cell_error(column, problem));
        let mut read = None;
        if !matches!(axis, None | Some(Axis::Number)) {
            read = self.time_or_stamp(row, column)?;
        }
        if read.is_none() {
            read = match self.number(row, column)? {
                Some(value) => Some((value, Axis::Number)),
                None => self.time(row, column)?,
            };
        }
        let Some((value, found)) = read else {
            return fail(if Missing::new(&[]).is_text(&row.text(column)) {
                "is missing, but every row needs its x; fill it in, or delete a row of units or totals"
            } else {
                "is not a number, a date (2024-03-14), a time (13:30) or a timestamp (2024-03-14 13:30+01:00)"
            });
        };
        let expected = *axis.get_or_insert(found);
        if !expected.is_like(found) {
            let (found, expected) = (found.plural(), expected.plural());
            return fail(&format!(
                "does not fit: the column must hold {expected}, as in training or earlier rows, not {found}"
            ));
        }
        match (*self.first_axes[column].get_or_insert(found), found) {
            (Axis::Date { offset: a }, Axis::Date { offset: b }) if a.is_some() != b.is_some() => fail(
                "is ambiguous: some timestamps of the column have an offset and some have none; give all one",
            ),
            (first, _) => {
                // The times in a result take the offset of this table, not that of the training data.
                *axis = Some(first);
                if value >= self.latest[column].0 {
                    self.latest[column] = (value, found);
                }
                Ok(value)
            }
        }
    }

    /// Reads a time that is split over several columns, and returns it in seconds from 1970.
    pub fn joined(&mut self, row: &Row, parts: &Parts) -> Result<f64> {
        parts.iter().try_fold(0.0, |sum, &(part, column)| {
            let value = match part {
                Part::Date | Part::Clock => {
                    let is_its_kind = |(_, axis): &(f64, Axis)| axis.is_like(part.split(0.0, false).1);
                    self.time_or_stamp(row, column)?.filter(is_its_kind).map(|(value, _)| value)
                }
                _ => self.number(row, column)?.or_else(|| {
                    month_by_name(&row.text(column)).filter(|_| part == Part::Month).map(f64::from)
                }),
            };
            let what = || {
                format!(
                    "is no {} of a time that exists; `time` goes from the year down",
                    format!("{part:?}").to_lowercase().replace("ofyear", "").replace("hourm", "hour and m")
                )
            };
            value.and_then(|value| part.join(sum, value)).ok_or_else(|| row.cell_error(column, what()))
        })
    }

    /// Reads a cell as a date or time, or else as a compact stamp such as 20230120.
    fn time_or_stamp(&mut self, row: &Row, column: usize) -> Result<Option<(f64, Axis)>> {
        let stamp = || Some((stamp(&row.text(column))?, Axis::Date { offset: None }));
        Ok(self.time(row, column)?.or_else(stamp))
    }

    /// Reads a y value. It returns NaN for a missing value, and the label's index for a class.
    pub fn output(&mut self, row: &Row, column: usize, kind: &mut YKind) -> Result<f64> {
        if let YKind::Class(labels) = kind {
            return self
                .class(&row.text(column), column, labels)
                .map_err(|problem| row.error(column, problem));
        }
        let is_missing = match row.cell(column) {
            Cell::Text(_) => self.missing[column].is_text(&row.text(column)),
            Cell::Number { value, .. } => {
                value.is_nan()
                    || self.missing[column].is_number(value)
                    || (value.is_infinite() && self.missing[column].is_text(&value.to_string()))
            }
        };
        if is_missing {
            return Ok(f64::NAN);
        }
        let number = match self.number(row, column)? {
            None => self.half_of_limit(row, column)?,
            number => number,
        };
        let problem = match number {
            Some(value) if self.missing[column].is_number(value) => return Ok(f64::NAN),
            Some(value) if value > 0.0 || matches!(kind, YKind::Number) => return Ok(value),
            Some(0.0) => {
                "has no logarithm; leave the column out of `log` (`bounds` keeps it from falling below 0), \
                 add a small constant to it, or if 0 marks a missing value, name it with `na`"
            }
            Some(_) => "is not positive, as a column under `log` must be",
            None if super::units::unit(&row.text(column)).is_some() => {
                "is not a number; a unit is taken only where the whole column has the same, \
                 and if it marks a missing value, name it with `na`"
            }
            None if row.text(column).starts_with(['<', '≤', '>', '≥'])
                || is_not_detected(&row.text(column)) =>
            {
                "is beyond a limit of measurement, and leaving it out would bias the result; \
                 write a number in its place or, below a limit of detection, the limit, as in <0.5"
            }
            None if self.trained => "is not a number; if it marks a missing value, name it with `na`",
            None => {
                "is not a number; if it marks a missing value, name it with `na`, \
                 and if the column holds classes, name it with `categorical`"
            }
        };
        Err(row.cell_error(column, problem))
    }

    /// Returns half the limit of detection for a cell such as `<0.5`, and `None` for any other cell. That is the usual
    /// substitute, since it is the middle of the possible values.
    fn half_of_limit(&mut self, row: &Row, column: usize) -> Result<Option<f64>> {
        let cell = row.without_unit(column);
        let limit = self.numbers.read(row, column, without_limit_sign(&cell))?;
        let Some(limit) = limit.filter(|&limit| limit > 0.0 && limit <= MAX_MAGNITUDE) else {
            return Ok(None);
        };
        self.below_limit[column].get_or_insert_with(|| row.text(column).into());
        Ok(Some(limit / 2.0))
    }

    /// Reads a cell as a plain number. It returns `None` if the cell holds something else.
    fn number(&mut self, row: &Row, column: usize) -> Result<Option<f64>> {
        let value = match row.cell(column) {
            Cell::Text(_) => self.numbers.read(row, column, &row.without_unit(column))?,
            Cell::Number { value, axis, .. } => (axis.is_number() && !value.is_nan()).then_some(value),
        };
        if value.is_some_and(|value| value.abs() > MAX_MAGNITUDE) {
            let hint = "if it marks a missing value, name it with `na`";
            return Err(row.cell_error(
                column,
                format_args!("is not finite, or past the limit of {MAX_MAGNITUDE:e}; {hint}"),
            ));
        }
        Ok(value)
    }

    /// Reads a cell as a date or a time, in seconds and with its axis. It returns `None` if the cell holds something
    /// else.
    fn time(&mut self, row: &Row, column: usize) -> Result<Option<(f64, Axis)>> {
        if let Cell::Number { value, axis, .. } = row.cell(column) {
            return Ok((!axis.is_number() && value.abs() <= MAX_MAGNITUDE).then_some((value, axis)));
        }
        let text = &*row.text(column);
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        if !self.order_given && has_short_year(text) && orders.iter().any(|order| order.read(text).is_some())
        {
            let question =
                "is ambiguous: its year has two digits; give `dates=dmy`, `dates=mdy` or `dates=ymd`";
            return Err(row.cell_error(column, question));
        }
        self.dates.read(row, column, text)
    }

    /// Returns the index of a cell's label, or NaN if it is missing. Before training, a new label is added to `labels`.
    fn class(&self, text: &str, column: usize, labels: &mut Names) -> Result<f64, String> {
        let label = canonical(text);
        // pandas writes the label 2 as 2.0 in a column with gaps.
        let label = label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(&label);
        if self.missing[column].is_label(label) {
            return Ok(f64::NAN);
        }
        match labels.find(label) {
            Some(number) => Ok(number as f64),
            None if any_number(label).is_some_and(|value| self.missing[column].is_number(value)) => {
                Ok(f64::NAN)
            }
            None if self.trained => Err(format!(
                "the label {} was not seen in training, which had {}",
                quoted(label),
                listed(labels.iter())
            )),
            None if labels.len() == MAX_CLASSES => {
                Err(format!("more classes than the limit of {MAX_CLASSES}"))
            }
            None => Ok(labels.number(label) as f64),
        }
    }
}

/// Returns whether a cell is a laboratory's word for a value that is too small to detect.
fn is_not_detected(text: &str) -> bool {
    ["nd", "n.d.", "bdl", "lod", "loq"].iter().any(|word| word.eq_ignore_ascii_case(text))
}
