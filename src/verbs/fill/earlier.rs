//! The fills of an earlier run, which are no readings.

use crate::table::survey::{self, Content};
use crate::table::{OpenTable, significant, trimmed};
use crate::{Columns, Job, Result, Tabular};

/// `fill` leaves a column that has more gaps than this for each reading, so it has written no more sds either.
pub const MOST_GAPS_PER_READING: usize = 20;

/// A column that has been filled before.
pub struct Earlier {
    pub column: usize,
    /// The column of its `<y>_sd`, or those of its `<y>_p_<label>`.
    pub added: Vec<usize>,
    /// Those that hold a fill, in order.
    pub rows: Vec<usize>,
}

/// The name of the column whose standard deviations a column called `name` holds. Parquet and Python number a name
/// that stands twice, as in `level_sd.1`.
pub fn stem(name: &str) -> Option<&str> {
    let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(name, |(plain, _)| plain).strip_suffix("_sd")
}

/// Whether a column called `name` holds the probabilities of a label of `class`.
pub fn is_of_class(name: &str, class: &str) -> bool {
    name.strip_prefix(class).is_some_and(|rest| rest.starts_with("_p_"))
}

/// Each column whose `<y>_sd` is from `fill`, and not from an instrument, and each of the `classes` that has probabilities.
pub fn find(
    table: &OpenTable,
    contents: &[Content],
    columns: &Columns,
    classes: &[String],
) -> Result<Vec<Earlier>> {
    let (names, mut found) = (trimmed(&table.header), Vec::new());
    let is_numeric = |column: usize| contents[column].words + contents[column].times == 0;
    let with_sds = |column: usize| {
        // Beside an instrument's column of the same name, ours is the last.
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
        found.push(Earlier { column, added: vec![sds], rows: tally.with_sd });
    }
    for (column, name) in names.iter().enumerate() {
        let is_added =
            |own: &usize| is_of_class(&names[*own], name) && is_numeric(*own) && contents[*own].missing > 0;
        let (added, mut rows) = (Vec::from_iter((0..names.len()).filter(is_added)), Vec::new());
        if added.len() > 1 && classes.iter().any(|own| table.column(own) == Ok(column)) {
            survey::for_each_row(table, columns, &added[..1], |row, numbers| {
                rows.extend((!numbers[0].is_nan()).then_some(row))
            })?;
            found.push(Earlier { column, added, rows });
        }
    }
    Ok(found)
}

/// Returns each column of a table that an earlier run has filled, with the rows of those fills, and says so.
pub fn earlier_fills(
    job: &mut Job,
    table: &dyn Tabular,
    columns: &Columns,
) -> Result<Vec<(usize, Vec<usize>)>> {
    let table = columns.settled(job, table, true)?.peek_or_fail(job, table)?;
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

/// Of a column's values and their sds.
#[derive(Clone, Default)]
struct Tally {
    with_sd: Vec<usize>,
    without_sd: usize,
    /// The sds that have three significant digits, as nine in ten of ours do.
    three_digits: usize,
    /// Whether there is an sd that we cannot have written.
    has_foreign: bool,
}

impl Tally {
    fn add(&mut self, row: usize, value: f64, sd: f64) {
        // A file may hold them in single precision.
        let has_digits = |digits| (significant(sd, digits) - sd).abs() <= 1e-6 * sd;
        if sd.is_nan() {
            self.without_sd += usize::from(!value.is_nan());
        } else {
            self.with_sd.extend((!value.is_nan()).then_some(row));
            self.three_digits += usize::from(!has_digits(2));
            self.has_foreign |= value.is_nan() || !has_digits(3);
        }
    }

    /// An instrument may lack a few sds, and its readings must not be lost for that. So where most values have one, the
    /// sds must look like ours.
    fn is_of_fills(&self) -> bool {
        let (fills, readings) = (self.with_sd.len(), self.without_sd);
        let look_like_ours = !self.has_foreign && 2 * self.three_digits > fills;
        fills <= readings || (look_like_ours && fills <= MOST_GAPS_PER_READING * readings)
    }
}
