//! Arrow's types as a table's numbers, times and text, and back.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, TimeUnit};

use super::failure;
use crate::table::time::DAY;
use crate::{Axis, Result, Table};

/// From here on, an f64 does not tell whole numbers apart.
const EXACT: f64 = (1u64 << 53) as f64;

pub fn cast(array: &dyn Array, kind: &DataType) -> Result<ArrayRef> {
    arrow_cast::cast(array, kind).map_err(failure)
}

/// For a type of time, how many of its ticks make how many seconds.
fn ticks(kind: &DataType) -> Option<(i64, f64)> {
    Some(match kind {
        DataType::Date32 => (1, DAY),
        DataType::Date64 => (1000, 1.0),
        DataType::Timestamp(unit, _)
        | DataType::Time32(unit)
        | DataType::Time64(unit)
        | DataType::Duration(unit) => match unit {
            TimeUnit::Second => (1, 1.0),
            TimeUnit::Millisecond => (1000, 1.0),
            TimeUnit::Microsecond => (1_000_000, 1.0),
            TimeUnit::Nanosecond => (1_000_000_000, 1.0),
        },
        _ => return None,
    })
}

/// The values of a column of numbers, or the seconds of one of times. NaN stands for null.
pub fn numbers(array: &dyn Array) -> Result<Option<Vec<f64>>> {
    let kind = array.data_type();
    let values: Vec<Option<f64>> = if let Some((ticks, seconds)) = ticks(kind) {
        let of = |count: i64| (count / ticks) as f64 * seconds + (count % ticks) as f64 / ticks as f64;
        cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().iter().map(|count| count.map(of)).collect()
    } else if let Some(short) = array.as_primitive_opt::<Float32Type>() {
        // As it was typed: 0.1, and not 0.10000000149.
        short.iter().map(|value| ryu::Buffer::new().format(value?).parse().ok()).collect()
    } else if kind.is_numeric() || kind.is_null() {
        cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().iter().collect()
    } else {
        return Ok(None);
    };
    Ok(Some(values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect()))
}

/// A column that is neither numbers nor times that a table can hold becomes text.
pub fn append(table: Table, name: &str, array: &dyn Array) -> Result<Table> {
    let kind = array.data_type();
    if let DataType::Dictionary(_, values) = kind {
        return append(table, name, &cast(array, values)?);
    }
    let axis = match kind {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Axis::Date { offset: None },
        _ if ticks(kind).is_some() => Axis::TimeOfDay,
        _ => Axis::Number,
    };
    let fits = |value: &f64| {
        value.is_nan() || (axis.range().contains(value) && (!kind.is_integer() || value.abs() < EXACT))
    };
    match (numbers(array)?.filter(|values| values.iter().all(fits)), kind) {
        (Some(values), DataType::Timestamp(_, Some(zone))) => table.with_zoned_times(name, values, zone),
        (Some(values), _) => table.with_times(name, values, axis),
        (None, _) => {
            let cells = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(failure)?;
            table.with_text(name, (0..array.len()).map(|row| cells.value(row).to_string()))
        }
    }
}

/// Numbers or seconds as the nearest values of a type; null for NaN, and for what is out of its range.
pub fn array_of(values: &[f64], kind: &DataType) -> Result<ArrayRef> {
    let present = values.iter().map(|&value| Some(value).filter(|value| !value.is_nan()));
    let Some((ticks, seconds)) = ticks(kind) else {
        let rounded =
            present.map(|value| value.map(|value| if kind.is_integer() { value.round() } else { value }));
        return cast(&Float64Array::from_iter(rounded), kind);
    };
    // Below a microsecond, today's seconds hold only rounding.
    let coarse = ticks.min(1_000_000);
    let counts =
        present.map(|value| ((value? / seconds * coarse as f64).round() as i64).checked_mul(ticks / coarse));
    let counts: ArrayRef = Arc::new(Int64Array::from_iter(counts));
    let is_short = matches!(kind, DataType::Date32 | DataType::Time32(_));
    cast(&if is_short { cast(&counts, &DataType::Int32)? } else { counts }, kind)
}

/// A type that holds all of these values. Times with an offset are in `zone`.
pub fn widest(values: &[f64], axis: Axis, zone: Option<Arc<str>>) -> DataType {
    let present = || values.iter().copied().filter(|value| !value.is_nan());
    match axis {
        Axis::Number => DataType::Float64,
        Axis::TimeOfDay if present().all(|seconds| seconds < DAY) => DataType::Time64(TimeUnit::Microsecond),
        Axis::TimeOfDay => DataType::Duration(TimeUnit::Microsecond),
        Axis::Date { offset: None } if Axis::whole_days(present()) => DataType::Date32,
        Axis::Date { offset } => {
            DataType::Timestamp(TimeUnit::Microsecond, offset.map(|_| zone.unwrap_or("UTC".into())))
        }
    }
}
