//! The inputs and outputs of a model, as tables are read for them.

use jiff::tz::TimeZone;

use super::Names;
use super::time::offset_in;
use crate::{Axis, Column};

/// One input of a model, with what the tables read so far have shown of it.
#[derive(Clone, Default)]
pub struct XColumn {
    pub name: String,
    /// The kind of value that the column holds. It is `None` until the first cell shows it.
    pub axis: Option<Axis>,
    /// The label that this input indicates, if it belongs to a category. See [`Column::level`].
    pub level: Option<String>,
    /// The columns that this time is split over. See [`Column::parts`].
    pub parts: Vec<String>,
    /// The axis of the greatest time in the last table read, whose offset from UTC may differ from the first row's.
    /// Only the first input has it.
    pub latest: Option<Axis>,
    /// The column's time zone, if the table names one.
    pub zone: Option<TimeZone>,
    /// The unit that follows each of the column's numbers, in the first table that has one there.
    pub unit: String,
}

impl XColumn {
    /// Returns the input as a model's configuration describes it.
    pub fn column(&self) -> Column {
        Column {
            axis: self.axis.unwrap_or_default(),
            level: self.level.clone(),
            parts: self.parts.clone(),
            ..Column::new(&self.name)
        }
    }

    /// Returns the column's axis. If the time zone is known, the axis has the offset from UTC that holds at `x`.
    pub fn axis_at(&self, x: f64) -> Axis {
        let zoned = self.zone.as_ref().map(|zone| Axis::Date { offset: Some(offset_in(zone, x)) });
        zoned.or(self.axis).unwrap_or_default()
    }

    /// Returns the input for a model's `column`. Unless `keeps_axis` is set or the column is a category, the first cell
    /// that is read decides the axis.
    pub fn of(column: &Column, keeps_axis: bool) -> Self {
        let axis = (keeps_axis || column.level.is_some()).then_some(column.axis);
        Self {
            name: column.name.clone(),
            axis,
            level: column.level.clone(),
            parts: column.parts.clone(),
            latest: None,
            zone: None,
            unit: String::new(),
        }
    }
}

/// One output of a model.
#[derive(Clone)]
pub struct YColumn {
    pub name: String,
    pub kind: YKind,
}

/// The kind of value that an output holds.
#[derive(Clone)]
pub enum YKind {
    Number,
    /// A number whose logarithm is modelled.
    Positive,
    /// A class with these labels. A cell is read as the index of its label.
    Class(Names),
}

impl YColumn {
    /// Returns the output as a model's configuration describes it.
    pub fn column(&self) -> Column {
        match &self.kind {
            YKind::Number => Column::new(&self.name),
            YKind::Positive => Column { log: true, ..Column::new(&self.name) },
            YKind::Class(labels) => Column::classes(&self.name, labels.iter().map(String::from).collect()),
        }
    }
}
