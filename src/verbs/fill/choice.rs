//! Chooses which columns of a log are its time, which are filled, and which may help.

use super::FillOptions;
use crate::error::require;
use crate::table::survey::{self, Content};
use crate::table::{Nominal, is_place, trimmed, unit};
use crate::text::{listed, quoted};
use crate::verbs::columns::earlier::{self, EarlierFill, MAX_GAPS_PER_READING};
use crate::verbs::columns::time;
use crate::{Columns, Decimal, Hints, Job, Result, Tabular, WarningKind};

/// The columns that `fill` works on, with all that the options left open decided.
pub struct Choice {
    pub columns: Columns,
    pub hints: Hints,
    /// The decimal mark that the fills are written with.
    pub decimal: Decimal,
    /// Whether there is anything to fill.
    pub has_gaps: bool,
    /// The columns that an earlier run has filled.
    pub earlier: Vec<EarlierFill>,
}

impl Choice {
    /// Surveys the table and chooses the time, the outputs and the helpers. It notes its choices, and warns of columns
    /// that it leaves unfilled.
    pub fn new(job: &mut Job, table: &dyn Tabular, options: &FillOptions) -> Result<Self> {
        let (mut columns, mut hints) = (options.columns.resolved(job, table, true)?, options.hints.clone());
        if columns.wide {
            columns.x.extend(columns.x.is_empty().then(|| "time".into()));
            columns.y.extend(columns.y.is_empty().then(|| "value".into()));
        }
        let mut table = columns.peek_or_fail(job, table)?;
        table.units = table.find_units(table.light_columns());
        let mut inputs =
            [&columns.time[..], &Columns { time: Vec::new(), ..columns.clone() }.input_names()].concat();
        inputs
            .iter()
            .chain(&columns.y)
            .chain(&columns.series)
            .chain(&hints.categorical)
            .try_for_each(|name| table.column(name).map(drop))?;
        columns
            .series
            .extend((columns.series.is_empty() && table.has_column("series")).then(|| "series".into()));
        let (mut contents, names, file) =
            (survey::contents(job, &table, &columns)?, trimmed(&table.header), table.name);
        require!(!names.is_empty(), Input, "{file} has no columns");
        let earlier = if columns.wide {
            Vec::new()
        } else {
            earlier::find(&table, &contents, &columns, &hints.categorical)?
        };
        for EarlierFill { column, rows, .. } in &earlier {
            contents[*column].missing += rows.len();
            contents[*column].numbers = contents[*column].numbers.saturating_sub(rows.len());
        }
        let is_wide = inputs.is_empty()
            && !table.is_numbered()
            && 2 * names.iter().filter(|name| is_place(name)).count() > names.len().max(4);
        let has_time = contents[0].is_time()
            || names.iter().zip(&contents).any(|(name, content)| time::is_certainly_time(name, content));
        require!(
            !is_wide || has_time,
            Input,
            "{file} has times in its header; if each row is a series, give `wide`, and if not, `x`"
        );
        if let Some(cell) = contents
            .iter()
            .filter(|content| content.numbers == 0)
            .filter_map(|content| content.first_word.as_ref())
            .find(|cell| unit(cell).is_some())
        {
            require!(
                contents.iter().any(|content| content.numbers > 0),
                Input,
                "{file} has cells such as {}, but a unit is taken only where the whole column has the same",
                quoted(cell)
            );
        }
        require!(
            contents.iter().any(|content| content.numbers > 0) || !hints.categorical.is_empty(),
            Input,
            "{file} has no numbers below its header, which is {}",
            listed(&names)
        );
        let among = |list: &[String], column: usize| list.iter().any(|name| table.column(name) == Ok(column));
        // The free columns are those that have no role yet.
        let mut free: Vec<usize> = (0..names.len())
            .filter(|&column| !among(&inputs, column) && !among(&columns.series, column))
            .collect();

        if inputs.is_empty() {
            let candidates: Vec<usize> =
                free.iter().copied().filter(|&column| !among(&columns.y, column)).collect();
            let time = time::columns(&table, &contents, &candidates)?;
            require!(
                !time.is_empty(),
                Input,
                "{file} has no column that looks like the time; name one with `x` or several with `time`, or add one that numbers the rows: there are {}",
                listed(&names)
            );
            inputs = time.iter().map(|&column| names[column].clone()).collect();
            job.note(format_args!("taking {} as the time", listed(&inputs)));
            free.retain(|column| !time.contains(column));
            *if time.len() > 1 { &mut columns.time } else { &mut columns.x } = inputs.clone();
        }
        let is_numeric = |&column: &usize| contents[column].is_numeric() && !names[column].is_empty();
        // A column of standard deviations is not filled, because an empty cell there means that none applies.
        let is_sd = |&column: &usize| {
            earlier::stem(&names[column]).is_some_and(|stem| names.iter().any(|name| name == stem))
                && (contents[column].missing > 0 || options.every.is_some())
        };
        // A constant, such as a station's number, is copied into new rows and not predicted.
        let is_constant = |column: &usize| {
            !contents[*column].varies && contents[*column].missing == 0 && !among(&columns.y, *column)
        };
        let mut constant: Vec<usize> = free.iter().copied().filter(is_constant).collect();
        if free.iter().all(|column| constant.contains(column) || !is_numeric(column)) {
            constant.retain(|column| !is_numeric(column));
        }
        let is_of_class = |&column: &usize| {
            among(&hints.categorical, column)
                || earlier.iter().any(|fill| fill.added.len() > 1 && fill.added.contains(&column))
        };
        free.retain(|column| !is_sd(column) && !is_of_class(column) && !constant.contains(column));
        let numeric: Vec<usize> = free.iter().copied().filter(is_numeric).collect();
        let named = |columns: &mut dyn Iterator<Item = &usize>| {
            Vec::from_iter(columns.map(|&column| names[column].clone()))
        };
        let mut has_gaps = true;
        if columns.y.is_empty() {
            free.iter()
                .filter(|&&column| !names[column].is_empty())
                .for_each(|&column| warn_if_skipped(job, &names[column], &contents[column]));
            let hinted: Vec<String> = hints
                .bounds
                .iter()
                .map(|(name, _)| name)
                .chain(hints.angles.iter().map(|(name, _)| name))
                .chain(&hints.log)
                .cloned()
                .collect();
            let is_fillable = |&&column: &&usize| {
                (contents[column].missing > 0 || options.every.is_some())
                    && !is_sparse(&contents[column])
                    && !contents[column].has_codes
            };
            let nominal = |&column: &usize| {
                nominal(&names[column], column, &contents, &earlier).filter(|_| !among(&hinted, column))
            };
            let skipped = Vec::from_iter(
                numeric
                    .iter()
                    .filter(is_fillable)
                    .filter_map(|column| Some((&names[*column], nominal(column)?))),
            );
            note_skipped(job, &skipped);
            let is_to_fill = |column: &&usize| is_fillable(column) && nominal(column).is_none();
            has_gaps = numeric.iter().any(|column| is_to_fill(&column)) || !hints.categorical.is_empty();
            columns.y = named(
                &mut numeric
                    .iter()
                    .filter(|column| is_to_fill(column) || among(&hinted, **column) || !has_gaps),
            );
            columns.y.extend(hints.categorical.iter().cloned());
            if columns.y.is_empty() {
                // A column may count as text only because one of its numbers is too large. Reading it gives an error
                // that says where that number is.
                let is_too_large = |word: &String| word.parse::<f64>().is_ok();
                let has_one =
                    |column: &&usize| contents[**column].first_word.as_ref().is_some_and(is_too_large);
                columns.y = named(&mut free.iter().filter(has_one));
            }
            require!(
                !columns.y.is_empty(),
                Input,
                "{file} has no column of numbers to fill, beside {}",
                listed(&inputs)
            );
            job.note(if has_gaps {
                format!("filling {}", listed(&columns.y))
            } else if skipped.is_empty() {
                "no column of numbers has an empty cell; `y` names another, and `categorical` one of labels"
                    .into()
            } else {
                "no other column of numbers has an empty cell".into()
            });
        }
        let redone = Vec::from_iter(
            earlier.iter().filter(|fill| among(&columns.y, fill.column) && !fill.rows.is_empty()),
        );
        if has_gaps && !redone.is_empty() {
            job.note(format_args!(
                "redoing {} earlier fills of {}: a value with an sd beside it is no reading",
                redone.iter().map(|fill| fill.rows.len()).sum::<usize>(),
                listed(redone.iter().map(|fill| &names[fill.column]))
            ));
        }
        if hints.helpers.is_empty() && has_gaps {
            let angles: Vec<String> = hints.angles.iter().map(|(name, _)| name.clone()).collect();
            hints.helpers = named(
                &mut numeric
                    .iter()
                    .filter(|&&column| !among(&angles, column) && table.column(&names[column]).is_ok()),
            );
        }
        Ok(Self {
            decimal: survey::decimal_mark(&table, &contents, &columns),
            columns,
            hints,
            has_gaps,
            earlier,
        })
    }
}

/// Returns the names of the columns that `fill` takes for flags, IDs or codes, and the names of those that it has
/// filled before. A program that fills a table in parts asks this of the whole, so that the parts agree.
pub fn special_columns(job: &mut Job, table: &dyn Tabular, columns: &Columns) -> Result<[Vec<String>; 2]> {
    let table = columns.peek_or_fail(job, table)?;
    let contents = survey::contents(job, &table, columns)?;
    let earlier = earlier::find(&table, &contents, columns, &[])?;
    let is_nominal = |&column: &usize| nominal(&table.header[column], column, &contents, &earlier).is_some();
    let name = |column: usize| table.header[column].clone();
    Ok([
        (0..contents.len()).filter(is_nominal).map(name).collect(),
        earlier.iter().map(|fill| name(fill.column)).collect(),
    ])
}

/// Returns whether a column looks like a flag, IDs or codes. A column that was filled before does not, since it was
/// taken for a quantity then.
fn nominal(name: &str, column: usize, contents: &[Content], earlier: &[EarlierFill]) -> Option<Nominal> {
    let Content { levels, missing, .. } = &contents[column];
    levels.nominal(name, *missing).filter(|_| earlier.iter().all(|fill| fill.column != column))
}

/// Notes the nominal columns that are not filled. There is one note for each kind, so that a wide table gets few.
fn note_skipped(job: &mut Job, skipped: &[(&String, Nominal)]) {
    for (kind, what) in [(Nominal::Flag, "a flag"), (Nominal::Ids, "IDs"), (Nominal::Codes, "codes")] {
        let names =
            Vec::from_iter(skipped.iter().filter(|(_, nominal)| *nominal == kind).map(|(name, _)| *name));
        if !names.is_empty() {
            job.note(format_args!(
                "not filling what looks like {what}: {}; `categorical` fills a column with values that occur, and `y` as a quantity",
                listed(names)
            ));
        }
    }
}

/// Warns if a column that might be meant for filling is skipped, and says why.
fn warn_if_skipped(job: &mut Job, name: &str, content: &Content) {
    let name = quoted(name);
    match content {
        Content { numbers: 0, words: 0, times: 0, .. } => {
            job.warn(WarningKind::NoContext, format_args!("{name} has no value, and stays empty"))
        }
        Content { numbers, words, first_word: Some(word), .. } if numbers >= words => job.warn(
            WarningKind::Reading,
            format_args!(
                "{name} is not filled, since it holds {}; if that marks a missing value, name it with `na`",
                quoted(word)
            ),
        ),
        Content { words: 0, times: 0, .. } if is_sparse(content) => job.warn(
            WarningKind::Reading,
            format_args!("{name} is not filled, since it is nearly all empty; name it with `y` to fill it"),
        ),
        Content { has_codes: true, words: 0, missing: 1.., .. } => job.warn(
            WarningKind::Reading,
            format_args!(
                "{name} is not filled, since its leading zeros suggest codes; name it with `y` to fill it"
            ),
        ),
        _ => {}
    }
}

/// Returns whether a column is nearly all empty, as a code that is logged only on an error is.
fn is_sparse(content: &Content) -> bool {
    content.missing > MAX_GAPS_PER_READING * content.numbers
}
