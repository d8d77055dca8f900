//! Finds the values that an earlier run of `fill` wrote, so that they are not taken for readings.

use crate::table::survey::{self, Content};
use crate::table::{OpenTable, significant, trimmed};
use crate::{Columns, Job, Result, Tabular};

/// `fill` skips a column with more gaps than this for each reading, so it never writes more sds than this for each
/// reading.
pub const MAX_GAPS_PER_READING: usize = 20;

/// A column that has been filled before.
pub struct EarlierFill {
    pub column: usize,
    /// The columns that were added for it: its `<y>_sd`, or its `<y>_p_<label>` for each label.
    pub added: Vec<usize>,
    /// The rows that hold a fill, in order.
    pub rows: Vec<usize>,
}

/// Returns the name of the column whose standard deviations a column called `name` holds, if it looks like such a
/// column. Parquet and Python number a name that occurs twice, as in `level_sd.1`.
pub fn stem(name: &str) -> Option<&str> {
    let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(name, |(plain, _)| plain).strip_suffix("_sd")
}

/// Returns whether a column called `name` holds the probabilities of a label of `class`.
pub fn is_of_class(name: &str, class: &str) -> bool {
    name.strip_prefix(class).is_some_and(|rest| rest.starts_with("_p_"))
}

/// Returns the columns that were filled before: those whose `<y>_sd` is from `fill` and not from an instrument, and
/// those of the `classes` that have columns of probabilities.
pub fn find(
    table: &OpenTable,
    contents: &[Content],
    columns: &Columns,
    classes: &[String],
) -> Result<Vec<EarlierFill>> {
    let (names, mut found) = (trimmed(&table.header), Vec::new());
    let is_numeric = |column: usize| contents[column].words + contents[column].times == 0;
    let with_sds = |column: usize| {
        // If an instrument's column has the same name, the one that `fill` added is the last.
        let sds = names.iter().rposition(|name| name.strip_suffix("_sd") == Some(&names[column]))?;
        (is_numeric(column) && is_numeric(sds) && contents[sds].missing > 0).then_some([column, sds])
    };
    let pairs = Vec::from_iter((0..names.len()).filter_map(with_sds));
    let mut tallies = vec![Tally::default(); pairs.len()];
    if !pairs.is_empty() {
        survey::for_each_row(table, columns, pairs.as_flattened(), |row, numbers| {
            tallies
                .iter_mut()
                .zip(numbers.chunks(2))
                .for_each(|(tally, pair)| tally.add(row, pair[0], pair[1]));
        })?;
    }
    for ([column, sds], tally) in pairs.into_iter().zip(tallies).filter(|(_, tally)| tally.is_of_fills()) {
        found.push(EarlierFill { column, added: vec![sds], rows: tally.with_sd });
    }
    for (column, name) in names.iter().enumerate() {
        let is_added = |other: &usize| {
            is_of_class(&names[*other], name) && is_numeric(*other) && contents[*other].missing > 0
        };
        let (added, mut rows) = (Vec::from_iter((0..names.len()).filter(is_added)), Vec::new());
        if added.len() > 1 && classes.iter().any(|class| table.column(class) == Ok(column)) {
            survey::for_each_row(table, columns, &added[..1], |row, numbers| {
                rows.extend((!numbers[0].is_nan()).then_some(row))
            })?;
            found.push(EarlierFill { column, added, rows });
        }
    }
    Ok(found)
}

/// Returns each column of a table that an earlier run has filled, with the rows of those fills. If there are any, it
/// notes that they will be predicted again.
pub fn earlier_fills(
    job: &mut Job,
    table: &dyn Tabular,
    columns: &Columns,
) -> Result<Vec<(usize, Vec<usize>)>> {
    let table = columns.resolved(job, table, true)?.peek_or_fail(job, table)?;
    if columns.wide || !table.header.iter().any(|name| stem(name.trim()).is_some()) {
        return Ok(Vec::new());
    }
    let mut found = find(&table, &survey::contents(job, &table, columns)?, columns, &[])?;
    found.retain(|earlier| !earlier.rows.is_empty());
    if !found.is_empty() {
        job.note("the values that have an sd beside them are earlier fills, and are predicted anew");
    }
    Ok(found.into_iter().map(|earlier| (earlier.column, earlier.rows)).collect())
}

/// The evidence on whether a column's sds were written by `fill`.
#[derive(Clone, Default)]
struct Tally {
    /// The rows that have both a value and an sd.
    with_sd: Vec<usize>,
    /// The number of values that have no sd.
    without_sd: usize,
    /// The number of sds that need more than two significant digits, as nine in ten of those from `fill` do.
    three_digits: usize,
    /// Whether there is an sd that `fill` cannot have written: one with no value, or with more than three digits.
    has_foreign: bool,
}

impl Tally {
    fn add(&mut self, row: usize, value: f64, sd: f64) {
        // The tolerance allows for a file that holds the sds in single precision.
        let has_digits = |digits| (significant(sd, digits) - sd).abs() <= 1e-6 * sd;
        if sd.is_nan() {
            self.without_sd += usize::from(!value.is_nan());
        } else {
            self.with_sd.extend((!value.is_nan()).then_some(row));
            self.three_digits += usize::from(!has_digits(2));
            self.has_foreign |= value.is_nan() || !has_digits(3);
        }
    }

    /// Returns whether the values that have an sd are fills. An instrument may lack a few sds, and its readings must
    /// not be lost for that. So where most values have an sd, the sds must look like those of `fill`.
    fn is_of_fills(&self) -> bool {
        let (fills, readings) = (self.with_sd.len(), self.without_sd);
        let look_like_fills = !self.has_foreign && 2 * self.three_digits > fills;
        fills <= readings || (look_like_fills && fills <= MAX_GAPS_PER_READING * readings)
    }
}
