//! Recognises the roles of a table's columns where the options do not name them. `fill`, `total` and the forecasts of
//! `predict` share this.

pub mod earlier;
mod forecast;
pub mod time;

pub use self::forecast::forecast_columns;
