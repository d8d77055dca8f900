//! The `Table` of `embed/units.wgsl`: a model's columns, measured from the caller's origin.

use crate::error::require;
use crate::gpu::uniforms::{Column, Units};
use crate::model::Shape;
use crate::{Config, Result, Scaling};

/// Returns the table's bytes, or an error if the origin does not suit the columns or they do not fit f32.
pub fn bytes(config: &Config, shape: &Shape, origin: &[f64]) -> Result<Vec<u8>> {
    let count = shape.x + config.y.len();
    require!(
        origin.is_empty() || origin.len() == count,
        Config,
        "the origin needs {count} values, one for each x column and then each output, not {}",
        origin.len()
    );
    let origins = origin.iter().copied().chain(std::iter::repeat(0.0));
    let columns =
        config.x.iter().chain(&config.y).zip(origins).map(|(column, origin)| scaled(column, origin));
    let mut columns = columns.collect::<Result<Vec<Column>>>()?;

    let (mut numbers, mut classes, mut labels, mut result) = (0, 0, 0, 0);
    for column in &mut columns[shape.x..] {
        column.result = result;
        if column.labels == 0 {
            (column.place, column.pair) = (numbers, numbers);
            (numbers, result) = (numbers + 1, result + 2);
        } else {
            (column.place, column.pair) = (labels, shape.numbers.len() as u32 + classes);
            (classes, labels, result) = (classes + 1, labels + column.labels, result + column.labels);
        }
    }
    let units = Units {
        x_columns: shape.x as u32,
        columns: count as u32,
        numbers,
        centred: (config.scaling == Scaling::Centred).into(),
        context_scaled: (config.scaling == Scaling::Context).into(),
        floor: config.floor as f32,
        first_logit: shape.heads[0].columns().end as u32,
        components: config.mixture as u32,
        padding: [],
    };
    Ok([bytemuck::bytes_of(&units), bytemuck::cast_slice(&columns)].concat())
}

/// Returns a column's scaling in f32, with its centre measured from `origin`.
fn scaled(column: &crate::Column, origin: f64) -> Result<Column> {
    let crate::Column { name, centre, spread, log, labels, .. } = column;
    require!(
        origin == 0.0 || !(*log || column.is_class()),
        Config,
        "column {name:?} holds classes or is on a log scale, so its origin must be 0"
    );
    let scaled = Column {
        centre: (centre - origin) as f32,
        spread: *spread as f32,
        origin: origin as f32,
        is_log: (*log).into(),
        labels: labels.len() as u32,
        ..Column::default()
    };
    require!(
        scaled.centre.is_finite() && scaled.origin.is_finite() && scaled.spread.is_normal(),
        Config,
        "column {name:?} does not fit f32 (centre {centre:e}, spread {spread:e}, origin {origin:e}): change its units"
    );
    Ok(scaled)
}
