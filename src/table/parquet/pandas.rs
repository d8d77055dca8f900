//! Reads and updates the metadata that pandas keeps in a Parquet file: the columns' types and the index.

use serde_json::{Value, json};

use super::column::{Column, Source, Type};
use super::footer::{ColumnChange, Footer};
use super::kind::Kind;
use crate::Result;

const UNNAMED: &str = "__index_level_";
const DASK_UNNAMED: &str = "__null_dask_index__";

/// Returns whether a column is an unnamed integer index, which only numbers the rows.
pub fn is_row_number(column: &Column) -> bool {
    (column.name().starts_with(UNNAMED) || column.name() == DASK_UNNAMED)
        && column.is_flat()
        && matches!(column.kinds[0], Kind::Integer { .. })
}

/// Returns the name that a user knows a column by. `all` holds all columns of its table.
pub fn label<'a>(column: &'a Column, all: &[Column]) -> &'a str {
    match column.name().strip_prefix(UNNAMED) {
        _ if is_row_number(column) => "",
        Some("0__") if all.iter().all(|other| other.name() != "index") => "index",
        _ => column.name(),
    }
}

/// Returns the names of the columns that pandas reads as categoricals.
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

/// Updates pandas' notes to describe a result. Returns `None` if they are not in the form that pandas writes.
pub fn update(notes: &mut Value, columns: &[ColumnChange], same_rows: bool) -> Option<()> {
    let change = |name: &Value| {
        columns.iter().find(|change| change.source_name.is_some() && change.source_name == name.as_str())
    };
    let (mut index, mut entries) = (Vec::new(), Vec::new());
    for entry in notes["columns"].as_array()?.iter().filter(|entry| entry.is_object()) {
        let Some(change) = change(&entry["field_name"]) else { continue };
        let mut entry = entry.clone();
        if change.source_name != Some(change.column.name()) {
            (entry["name"], entry["field_name"]) = (change.column.name().into(), change.column.name().into());
        }
        if !change.keeps_type {
            // pandas would force the column back into the type that is noted.
            (entry["pandas_type"], entry["numpy_type"]) = ("object".into(), "object".into());
            entry["metadata"] = Value::Null;
        } else if change.gains_nulls && entry["pandas_type"] == entry["numpy_type"] {
            // NumPy's integers have no null, so pandas would make floats of them.
            let kind = entry["numpy_type"].as_str()?;
            let nullable = kind.replace("uint", "UInt").replace("int", "Int");
            entry["numpy_type"] = if kind == "bool" { "boolean".into() } else { nullable.into() };
        }
        entries.push(entry);
    }
    for level in notes["index_columns"].as_array()? {
        let is_range = |change: &&ColumnChange| {
            matches!(change.column.source, Source::Range { .. }) || !change.keeps_type
        };
        match (change(level), change(&level["name"]).filter(is_range)) {
            (Some(change), _) => index.push(change.column.name().into()),
            // The range has become a column.
            (_, Some(change)) => {
                let (name, kind) = (change.column.name(), if change.keeps_type { "int64" } else { "object" });
                let in_numpy = if change.gains_nulls { "Int64" } else { kind };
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
    if columns.iter().any(|change| change.source_name.is_none()) && !(is_text && labels[1].is_null()) {
        notes["column_indexes"] = json!([]);
    }
    Some(())
}
