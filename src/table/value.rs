//! The value in one cell of a table.

use std::borrow::Cow;

use crate::Axis;

/// One cell of a table, as it is read or written.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a str),
    /// A number or a time. The value is NaN where it is missing.
    Number {
        value: f64,
        axis: Axis,
        /// Whether every value of the cell's column is a midnight, so that dates can be written without a time.
        whole_days: bool,
    },
}

impl<'a> Cell<'a> {
    /// Returns the cell as text. A missing number is empty.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number { value, .. } if value.is_nan() => "".into(),
            Self::Number { value, axis, whole_days } => axis.format(value, whole_days).into(),
        }
    }

    /// Returns the cell as the name of a series. A number gives the same name in every table, whatever else its column
    /// holds.
    pub fn name(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => super::names::trim(text).into(),
            Self::Number { value, axis, .. } => {
                // Adding zero turns -0 into 0.
                Self::Number { value: value + 0.0, axis, whole_days: Axis::whole_days([value]) }.text()
            }
        }
    }

    /// Returns an empty cell of the same kind.
    pub fn blank(self) -> Self {
        match self {
            Self::Text(_) => Self::Text(""),
            Self::Number { axis, whole_days, .. } => Self::Number { value: f64::NAN, axis, whole_days },
        }
    }
}
