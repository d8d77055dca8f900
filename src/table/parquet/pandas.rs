//! What pandas notes in a Parquet file beside its columns: their types, the index, and periods.

use arrow_format::ipc as arrow;
use serde_json::{Value, json};

use super::column::{Column, Source, Type};
use super::footer::{Fate, Footer};
use super::kind::Kind;
use crate::Result;
use crate::table::time::{DAY, civil, month_by_name, start_of};

const UNNAMED: &str = "__index_level_";
const DASK_UNNAMED: &str = "__null_dask_index__";

/// Whether the column only numbers the rows.
pub fn is_row_number(column: &Column) -> bool {
    (column.name().starts_with(UNNAMED) || column.name() == DASK_UNNAMED)
        && column.is_flat()
        && matches!(column.kinds[0], Kind::Integer { .. })
}

/// What a user calls a column among `all`.
pub fn label<'a>(column: &'a Column, all: &[Column]) -> &'a str {
    match column.name().strip_prefix(UNNAMED) {
        _ if is_row_number(column) => "",
        Some("0__") if all.iter().all(|other| other.name() != "index") => "index",
        _ => column.name(),
    }
}

/// The names of the columns that pandas reads as categoricals.
pub fn categoricals(footer: &Footer) -> Vec<String> {
    let notes = footer.json("pandas").unwrap_or_default();
    let entries = notes["columns"].as_array().into_iter().flatten();
    let categorical = entries.filter(|entry| entry["pandas_type"] == "categorical");
    categorical.filter_map(|entry| entry["field_name"].as_str().map(String::from)).collect()
}

/// Orders the columns as a frame shows them. An index that is a named range is not stored, and becomes a column.
pub fn put_index_first(columns: &mut Vec<Column>, footer: &Footer, rows: usize) -> Result<()> {
    let notes = footer.json("pandas").unwrap_or_default();
    let index = notes["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
    let range = &notes["index_columns"][0];
    if let (Some(name), [Some(start), Some(stop), Some(step)]) =
        (range["name"].as_str(), ["start", "stop", "step"].map(|key| range[key].as_i64()))
        && columns.iter().all(|column| column.name() != name)
        && step != 0
        && start.abs_diff(stop).div_ceil(step.unsigned_abs()) == rows as u64
    {
        columns
            .insert(0, Column { source: Source::Range { start, step }, ..Column::new(name, Type::Integer)? });
        return Ok(());
    }
    columns.sort_by_key(|column| index.iter().position(|name| name == column.name()).unwrap_or(usize::MAX));
    Ok(())
}

/// Makes pandas' notes true of a result. `None` if they are not in the form that pandas writes.
pub fn update(notes: &mut Value, columns: &[Fate], same_rows: bool) -> Option<()> {
    let fate = |name: &Value| columns.iter().find(|fate| fate.was.is_some() && fate.was == name.as_str());
    let (mut index, mut entries) = (Vec::new(), Vec::new());
    for entry in notes["columns"].as_array()?.iter().filter(|entry| entry.is_object()) {
        let Some(fate) = fate(&entry["field_name"]) else { continue };
        let mut entry = entry.clone();
        if fate.was != Some(fate.column.name()) {
            (entry["name"], entry["field_name"]) = (fate.column.name().into(), fate.column.name().into());
        }
        if !fate.keeps_type {
            // pandas would force the column back into the type that is noted.
            (entry["pandas_type"], entry["numpy_type"]) = ("object".into(), "object".into());
            entry["metadata"] = Value::Null;
        } else if fate.gains_nulls && entry["pandas_type"] == entry["numpy_type"] {
            // NumPy's integers have no null, so pandas would make floats of them.
            let kind = entry["numpy_type"].as_str()?;
            let nullable = kind.replace("uint", "UInt").replace("int", "Int");
            entry["numpy_type"] = if kind == "bool" { "boolean".into() } else { nullable.into() };
        }
        entries.push(entry);
    }
    for level in notes["index_columns"].as_array()? {
        let is_range = |fate: &&Fate| matches!(fate.column.source, Source::Range { .. }) || !fate.keeps_type;
        match (fate(level), fate(&level["name"]).filter(is_range)) {
            (Some(fate), _) => index.push(fate.column.name().into()),
            // The range has become a column.
            (_, Some(fate)) => {
                let (name, kind) = (fate.column.name(), if fate.keeps_type { "int64" } else { "object" });
                let in_numpy = if fate.gains_nulls { "Int64" } else { kind };
                entries.push(
                    json!({"name": name, "field_name": name, "pandas_type": kind, "numpy_type": in_numpy, "metadata": null}),
                );
                index.push(name.into());
            }
            _ if level.is_object() && same_rows => index.push(level.clone()),
            _ => {}
        }
    }
    (notes["columns"], notes["index_columns"]) = (entries.into(), index.into());

    // New columns are named by text, and pandas would force that into the type of the other labels.
    let labels = &notes["column_indexes"];
    let is_text = ["unicode", "string", "object"].iter().any(|kind| labels[0]["pandas_type"] == *kind);
    if columns.iter().any(|fate| fate.was.is_none()) && !(is_text && labels[1].is_null()) {
        notes["column_indexes"] = json!([]);
    }
    Some(())
}

/// A column of periods holds their numbers. Number n starts `first + n length` months or seconds after 1970 does.
#[derive(Clone, Copy)]
pub struct Period {
    in_months: bool,
    length: f64,
    first: f64,
}

impl Period {
    /// `None` for other columns, and for kinds that follow no calendar, such as business days.
    pub fn of(field: &arrow::Field) -> Option<Self> {
        let noted = |key: &str| {
            let key = format!("ARROW:extension:{key}");
            field
                .custom_metadata
                .as_ref()?
                .iter()
                .find(|note| note.key.as_ref() == Some(&key))?
                .value
                .as_ref()
        };
        noted("name").filter(|name| *name == "pandas.period")?;
        let notes: Value = noted("metadata")?.parse().ok()?;
        let frequency = notes["freq"].as_str()?.trim_start_matches(char::is_numeric);
        let (unit, end) = frequency.split_once('-').unwrap_or((frequency, ""));
        let weekday = || ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].iter().position(|day| *day == end);
        let (in_months, length, first) = match unit {
            "Y" | "A" => (true, 12.0, f64::from(month_by_name(end)?) - 12.0),
            "Q" => (true, 3.0, f64::from(month_by_name(end)?) - 12.0),
            "M" => (true, 1.0, 0.0),
            "W" => (false, 7.0 * DAY, (weekday()? as f64 - 10.0) * DAY),
            "D" => (false, DAY, 0.0),
            "h" | "H" => (false, 3600.0, 0.0),
            "min" | "T" => (false, 60.0, 0.0),
            "s" | "S" => (false, 1.0, 0.0),
            _ => return None,
        };
        Some(Self { in_months, length, first })
    }

    /// In seconds; NaN for none.
    pub fn start(self, number: f64) -> f64 {
        let since = self.first + number * self.length;
        if !self.in_months || since.is_nan() {
            return since;
        }
        let year = (1970.0 + since.div_euclid(12.0)) as i16;
        start_of(year, since.rem_euclid(12.0) as i8 + 1, 1).unwrap_or(f64::NAN)
    }

    /// Of the period that starts at this time, if one does.
    pub fn number(self, seconds: f64) -> Option<f64> {
        if seconds.is_nan() {
            return Some(seconds);
        }
        let months = || {
            civil(seconds, 0).map(|date| 12.0 * f64::from(date.year() - 1970) + f64::from(date.month() - 1))
        };
        let since = if self.in_months { months()? } else { seconds };
        Some(((since - self.first) / self.length).round()).filter(|&number| self.start(number) == seconds)
    }
}
