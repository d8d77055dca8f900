//! What pandas notes in a Parquet file beside its columns: the index, and periods.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use serde_json::{Value, json};

use super::failure;
use crate::Result;
use crate::table::time::{DAY, civil, month_by_name, start_of};

const UNNAMED: &str = "__index_level_";

/// Whether the column only numbers the rows.
pub fn is_row_number(field: &Field) -> bool {
    field.name().starts_with(UNNAMED) && field.data_type().is_integer()
}

/// What a user calls the column.
pub fn name<'a>(field: &'a Field, schema: &Schema) -> &'a str {
    match field.name().strip_prefix(UNNAMED) {
        _ if is_row_number(field) => "",
        Some("0__") if schema.index_of("index").is_err() => "index",
        _ => field.name(),
    }
}

/// Puts the index first, as a frame shows it, and leaves notes that stay true of a result.
pub fn arranged(batch: RecordBatch) -> Result<RecordBatch> {
    let mut metadata = batch.schema().metadata.clone();
    let Some(mut notes @ Value::Object(_)) = metadata.get("pandas").and_then(|text| text.parse().ok()) else {
        return Ok(batch);
    };
    // The writer puts categories in the order of the rows, which must not pass for theirs.
    let fields =
        batch.schema_ref().fields().iter().map(|field| (**field).clone().with_dict_is_ordered(false));
    let mut columns = Vec::from_iter(fields.zip(batch.columns().iter().cloned()));

    // A range is only noted, and not stored.
    let range = notes["index_columns"][0].clone();
    if let (Some(name), [Some(start), Some(stop), Some(step)]) =
        (range["name"].as_str(), ["start", "stop", "step"].map(|key| range[key].as_i64()))
        && batch.schema().index_of(name).is_err()
    {
        let values = std::iter::successors(Some(start), |value| value.checked_add(step));
        let values = values.take_while(|value| stop.cmp(value) == step.cmp(&0)).take(batch.num_rows() + 1);
        let array: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
        if let Some(noted) = notes["columns"].as_array_mut().filter(|_| array.len() == batch.num_rows()) {
            let kind = "int64";
            noted.push(json!({"name": name, "field_name": name, "pandas_type": kind, "numpy_type": kind, "metadata": null}));
            notes["index_columns"] = json!([name]);
            columns.push((Field::new(name, DataType::Int64, true), array));
        }
    }
    let index = notes["index_columns"].as_array().cloned().unwrap_or_default();
    columns
        .sort_by_key(|(field, _)| index.iter().position(|name| name == field.name()).unwrap_or(usize::MAX));

    // New columns are named by text, and pandas would force that into the type of the other labels.
    let labels = &notes["column_indexes"];
    if !labels[1].is_null()
        || !["unicode", "string", "object"].iter().any(|kind| labels[0]["pandas_type"] == *kind)
    {
        notes["column_indexes"] = json!([]);
    }
    metadata.insert("pandas", notes.to_string());
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    RecordBatch::try_new(Arc::new(Schema::new_with_metadata(fields, metadata)), arrays).map_err(failure)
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
    pub fn of(field: &Field) -> Option<Self> {
        let noted = |key: &str| field.metadata().get(&format!("ARROW:extension:{key}"));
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
