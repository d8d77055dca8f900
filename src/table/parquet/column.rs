//! Describes a column of a Parquet table: its type in the schema, and where its values are.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_format::ipc as arrow;
use jiff::tz::TimeZone;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type as Node, TypePtr};

use super::files::Part;
use super::footer::Footer;
use super::kind::Kind;
use super::leaf::Value;
use super::{failure, pandas};
use crate::error::bail;
use crate::table::Cell;
use crate::table::time::{DAY, zone_by_name};
use crate::text::quoted;
use crate::{Axis, Result};

/// A top-level column of a Parquet table or of a result.
#[derive(Clone)]
pub struct Column {
    /// The column's tree in the Parquet schema. The values are in the tree's *leaves*, of which most columns have one.
    pub node: TypePtr,
    /// The column's field in the Arrow schema. It has what Parquet's types lack: time zones, durations and
    /// categoricals.
    pub arrow: Option<arrow::Field>,
    /// The kind of value in each leaf.
    pub kinds: Vec<Kind>,
    /// The time zone of a column of instants.
    pub zone: Option<TimeZone>,
    pub source: Source,
    /// Whether readers take the text in its dictionary page for its categories.
    pub is_categorical: bool,
    /// Whether all its times are midnights, once that has been looked up.
    pub whole_days: OnceLock<bool>,
}

/// Where a column's values come from.
#[derive(Clone)]
pub enum Source {
    /// A column that the files store.
    Stored {
        /// The column's position among the first part's columns.
        position: usize,
        /// The number of the column's first leaf in each part.
        first_leaves: Vec<usize>,
    },
    /// A partition key, with its value in each part.
    Partition(Vec<Value>),
    /// pandas' `RangeIndex`, which the footer only describes.
    Range { start: i64, step: i64 },
    /// A column of a result that no file has.
    New,
}

/// The types that new columns have. Times are in microseconds.
pub enum Type {
    Boolean,
    Integer,
    Float,
    Text,
    Date,
    TimeOfDay,
    Duration,
    Timestamp { zone: Option<String> },
}

impl Type {
    /// Returns the type that holds all these values. Times with an offset are in `zone`, or else in UTC.
    pub fn holding(values: &[f64], axis: Axis, zone: Option<&TimeZone>) -> Self {
        let present = || values.iter().copied().filter(|value| !value.is_nan());
        let zone = zone.and_then(TimeZone::iana_name).unwrap_or("UTC");
        match axis {
            Axis::Number => Self::Float,
            Axis::TimeOfDay if present().all(|seconds| seconds < DAY) => Self::TimeOfDay,
            Axis::TimeOfDay => Self::Duration,
            Axis::Date { offset: None } if Axis::whole_days(present()) => Self::Date,
            Axis::Date { offset } => Self::Timestamp { zone: offset.map(|_| zone.into()) },
        }
    }

    fn in_parquet(&self) -> (Physical, Option<LogicalType>) {
        match self {
            Self::Boolean => (Physical::BOOLEAN, None),
            Self::Integer | Self::Duration => (Physical::INT64, None),
            Self::Float => (Physical::DOUBLE, None),
            Self::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::TimeOfDay => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
            Self::Timestamp { zone } => {
                (Physical::INT64, Some(LogicalType::timestamp(zone.is_some(), TimeUnit::MICROS)))
            }
        }
    }

    fn in_arrow(self) -> arrow::Type {
        use arrow::Type as To;
        let unit = arrow::TimeUnit::Microsecond;
        match self {
            Self::Boolean => To::Bool(Box::new(arrow::Bool {})),
            Self::Integer => To::Int(Box::new(arrow::Int { bit_width: 64, is_signed: true })),
            Self::Float => {
                To::FloatingPoint(Box::new(arrow::FloatingPoint { precision: arrow::Precision::Double }))
            }
            Self::Text => To::Utf8(Box::new(arrow::Utf8 {})),
            Self::Date => To::Date(Box::new(arrow::Date { unit: arrow::DateUnit::Day })),
            Self::TimeOfDay => To::Time(Box::new(arrow::Time { unit, bit_width: 64 })),
            Self::Duration => To::Duration(Box::new(arrow::Duration { unit })),
            Self::Timestamp { zone } => To::Timestamp(Box::new(arrow::Timestamp { unit, timezone: zone })),
        }
    }
}

impl Column {
    /// Returns a flat column that allows nulls and comes from no file.
    pub fn new(name: &str, kind: Type) -> Result<Self> {
        let (physical, logical) = kind.in_parquet();
        let node = Node::primitive_type_builder(name, physical).with_logical_type(logical);
        let arrow = arrow::Field {
            name: Some(name.into()),
            nullable: true,
            type_: Some(kind.in_arrow()),
            children: Some(Vec::new()),
            ..Default::default()
        };
        Ok(Self::of(Arc::new(node.build().map_err(failure)?), Some(arrow), Source::New))
    }

    fn of(node: TypePtr, arrow: Option<arrow::Field>, source: Source) -> Self {
        let flat = arrow.as_ref().filter(|_| node.is_primitive());
        let kinds = Vec::from_iter(leaves(&node).into_iter().map(|leaf| Kind::of(leaf, flat)));
        let named = match flat.and_then(|field| field.type_.as_ref()) {
            Some(arrow::Type::Timestamp(time)) => time.timezone.as_deref().and_then(zone_by_name),
            _ => None,
        };
        let is_instant = node.is_primitive() && kinds[0].is_instant();
        let zone = is_instant.then(|| named.unwrap_or(TimeZone::UTC));
        Self { node, arrow, kinds, zone, source, is_categorical: false, whole_days: OnceLock::new() }
    }

    /// Returns the columns that the parts store. All parts must have the same ones, in any order.
    pub fn stored(parts: &[Part], footer: &Footer) -> Result<Vec<Self>> {
        let fields = |part: usize| parts[part].metadata.file_metadata().schema().get_fields();
        let categoricals = pandas::categoricals(footer);
        let mut columns = Vec::from_iter(fields(0).iter().enumerate().map(|(position, node)| {
            let source = Source::Stored { position, first_leaves: Vec::new() };
            let mut column = Self::of(Arc::clone(node), footer.arrow_field(position).cloned(), source);
            let has_dictionary = column.arrow.as_ref().is_some_and(|field| field.dictionary.is_some());
            column.is_categorical = (has_dictionary || categoricals.iter().any(|name| name == node.name()))
                && column.is_flat()
                && node.get_physical_type() == Physical::BYTE_ARRAY;
            column
        }));
        if let Some(empty) = columns.iter().find(|column| column.kinds.is_empty()) {
            bail!(Input, "its column {} is a group with nothing in it", quoted(empty.name()));
        }
        for part in 0..parts.len() {
            let (part_fields, mut next_leaf) = (fields(part), 0);
            let first_leaves = part_fields.iter().map(|node| (next_leaf, next_leaf += leaves(node).len()).0);
            let first_leaves = Vec::from_iter(first_leaves);
            let places: HashMap<&str, usize> = part_fields.iter().map(|node| node.name()).zip(0..).collect();
            let differs = |name: &str| {
                let [first, other] = [0, part].map(|part| quoted(&parts[part].name.to_string_lossy()));
                let name = quoted(name);
                crate::Error::Input(format!("its parts {first} and {other} differ in the column {name}"))
            };
            if let Some(extra) = part_fields.get(columns.len()) {
                let known = |node: &&TypePtr| columns.iter().any(|column| column.name() == node.name());
                return Err(differs(part_fields.iter().find(|node| !known(node)).unwrap_or(extra).name()));
            }
            for (position, column) in columns.iter_mut().enumerate() {
                let place = if part == 0 { Some(position) } else { places.get(column.name()).copied() };
                let place = place.filter(|&place| same_type(&part_fields[place], &column.node));
                let place = place.ok_or_else(|| differs(column.name()))?;
                if part_fields[place].is_optional() {
                    column.allow_nulls()?;
                }
                if let Source::Stored { first_leaves: all, .. } = &mut column.source {
                    all.push(first_leaves[place]);
                }
            }
        }
        Ok(columns)
    }

    pub fn name(&self) -> &str {
        self.node.name()
    }

    /// Returns whether each row has a single value, rather than a list or a group.
    pub fn is_flat(&self) -> bool {
        self.node.is_primitive() && repetition(&self.node) != Repetition::REPEATED
    }

    /// Returns whether the column is nested or binary, so that its cells cannot be numbers, times or words.
    pub fn is_opaque(&self) -> bool {
        !self.is_flat() || matches!(self.kinds[0], Kind::Binary)
    }

    /// Converts a computed cell to a value of this column's type, or returns `None` if it does not fit. With
    /// `may_round`, the nearest value counts as fitting.
    pub fn store(&self, cell: Cell, may_round: bool) -> Option<Value> {
        match cell {
            Cell::Text("") => Some(Value::Null),
            Cell::Number { value, .. } if value.is_nan() => Some(Value::Null),
            _ if self.is_flat() => self.kinds[0].store(&self.node, cell, may_round),
            _ => None,
        }
    }

    /// Makes a required column optional, in both the Parquet and the Arrow schema.
    pub fn allow_nulls(&mut self) -> Result<()> {
        if repetition(&self.node) == Repetition::REQUIRED {
            self.node = Arc::new(rebuilt(&self.node, self.name(), Repetition::OPTIONAL)?);
            self.arrow.iter_mut().for_each(|field| field.nullable = true);
        }
        Ok(())
    }

    /// Renames the column in both the Parquet and the Arrow schema.
    pub fn rename(&mut self, name: &str) -> Result<()> {
        self.node = Arc::new(rebuilt(&self.node, name, repetition(&self.node))?);
        self.arrow.iter_mut().for_each(|field| field.name = Some(name.into()));
        Ok(())
    }
}

/// Returns whether a node is required, optional or repeated. A node that does not say is required.
pub fn repetition(node: &Node) -> Repetition {
    let info = node.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

/// Returns the leaves of a node's tree, in the order in which they are stored.
pub fn leaves(node: &Node) -> Vec<&Node> {
    if node.is_primitive() {
        vec![node]
    } else {
        node.get_fields().iter().flat_map(|field| leaves(field)).collect()
    }
}

/// Returns whether two columns have the same type, apart from whether they allow nulls.
fn same_type(a: &Node, b: &Node) -> bool {
    let is_list = |node| repetition(node) == Repetition::REPEATED;
    let plain = |node| rebuilt(node, "", Repetition::OPTIONAL).ok();
    a == b || (is_list(a) == is_list(b) && plain(a).is_some_and(|a| Some(a) == plain(b)))
}

/// Returns a copy of a node with another name and repetition.
fn rebuilt(node: &Node, name: &str, repetition: Repetition) -> Result<Node> {
    let info = node.get_basic_info();
    let (logical, id) = (info.logical_type_ref().cloned(), info.has_id().then(|| info.id()));
    let built = match *node {
        Node::PrimitiveType { physical_type, type_length, scale, precision, .. } => {
            Node::primitive_type_builder(name, physical_type)
                .with_repetition(repetition)
                .with_converted_type(info.converted_type())
                .with_logical_type(logical)
                .with_length(type_length)
                .with_precision(precision)
                .with_scale(scale)
                .with_id(id)
                .build()
        }
        Node::GroupType { ref fields, .. } => Node::group_type_builder(name)
            .with_repetition(repetition)
            .with_converted_type(info.converted_type())
            .with_logical_type(logical)
            .with_fields(fields.clone())
            .with_id(id)
            .build(),
    };
    built.map_err(failure)
}
