//! A pass over some columns of a Parquet table. A value becomes a cell only when it is asked for.

use std::cell::OnceCell;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type as Node;

use super::Parquet;
use super::column::{Column, leaves, repetition};
use super::kind::Kind;
use super::leaf::{Entry, Leaf, LeafReader, OpenParts, Value};
use crate::table::Cell;
use crate::table::time::offset_in;
use crate::{Axis, Result};

pub struct Cursor<'a> {
    table: &'a Parquet,
    /// For each column of the table; `None` if the pass leaves it out.
    columns: Vec<Option<ColumnReader<'a>>>,
    open: OpenParts,
    row: usize,
}

struct ColumnReader<'a> {
    column: &'a Column,
    leaves: Vec<LeafReader<'a>>,
    /// The present row's text, where that is not stored as it is.
    text: OnceCell<String>,
}

impl<'a> Cursor<'a> {
    pub fn new(table: &'a Parquet, wanted: impl IntoIterator<Item = usize>) -> Self {
        let mut columns = Vec::from_iter(table.columns.iter().map(|_| None));
        for place in wanted {
            let column = &table.columns[place];
            let leaves = (0..column.kinds.len()).map(|index| LeafReader::new(Leaf { table, column, index }));
            columns[place] = Some(ColumnReader { column, leaves: leaves.collect(), text: OnceCell::new() });
        }
        Self { table, columns, open: OpenParts::default(), row: 0 }
    }

    /// Goes to a row, and returns whether there is one of that number.
    pub fn seek(&mut self, row: usize) -> Result<bool> {
        if row >= self.table.len() {
            return Ok(false);
        }
        self.row = row;
        for reader in self.columns.iter_mut().flatten() {
            reader.text.take();
            reader.leaves.iter_mut().try_for_each(|leaf| leaf.seek(row, &mut self.open))?;
        }
        Ok(true)
    }

    pub fn reads(&self, column: usize) -> bool {
        self.columns[column].is_some()
    }

    /// Empty for a column that the pass leaves out.
    pub fn cell(&self, column: usize) -> Cell<'_> {
        let Some(ColumnReader { column, leaves, text }) = &self.columns[column] else {
            return Cell::Text("");
        };
        if !column.is_flat() {
            return Cell::Text(text.get_or_init(|| {
                let entries = leaves.iter().map(|leaf| leaf.entries(self.row));
                let mut nested = Nested { text: String::new() };
                nested.field(
                    &column.node,
                    &mut Vec::from_iter(entries.zip(column.kinds.iter().copied())),
                    [0, 0],
                );
                nested.text
            }));
        }
        let (kind, value) = (column.kinds[0], &leaves[0].entries(self.row)[0].value);
        if let (Kind::Text, Value::Bytes(bytes)) = (kind, value)
            && let Ok(text) = str::from_utf8(bytes.data())
        {
            return Cell::Text(text);
        }
        match (kind.number(value).zip(kind.axis()), &column.zone) {
            (Some((value, _)), Some(zone)) => {
                let axis = Axis::Date { offset: Some(offset_in(zone, value)) };
                Cell::Number { value, axis, whole_days: false }
            }
            (Some((value, axis)), None) => {
                Cell::Number { value, axis, whole_days: !axis.is_number() && self.has_whole_days(column) }
            }
            (None, zone) => Cell::Text(text.get_or_init(|| kind.text(value, zone.as_ref()))),
        }
    }

    /// The text of a cell whose number has lost digits.
    pub fn exact(&self, column: usize) -> Option<String> {
        let ColumnReader { column, leaves, .. } = self.columns[column].as_ref()?;
        let value = column.is_flat().then(|| &leaves[0].entries(self.row)[0].value)?;
        column.kinds[0].exact(value, column.zone.as_ref())
    }

    /// Whether a column of times holds dates, as pandas' do when all are midnights. Most show otherwise at once.
    fn has_whole_days(&self, column: &Column) -> bool {
        *column.whole_days.get_or_init(|| {
            let mut reader = LeafReader::new(Leaf { table: self.table, column, index: 0 });
            let mut open = OpenParts::default();
            let seconds = (0..self.table.len()).map_while(|row| {
                // The pass itself reports any damage.
                reader.seek(row, &mut open).ok()?;
                Some(column.kinds[0].number(&reader.entries(row)[0].value))
            });
            Axis::whole_days(seconds.flatten().filter(|seconds| !seconds.is_nan()))
        })
    }
}

/// Writes a row of a nested column as text, such as `[1, 2]` or `{a: 1, b: north}`. A null is empty.
struct Nested {
    text: String,
}

/// For each leaf below a node, its entries that are not yet written.
type Rest<'a> = [(&'a [Entry], Kind)];

impl Nested {
    /// The levels are those of the node's parent.
    fn field(&mut self, node: &Node, rest: &mut Rest, [definition, depth]: [i16; 2]) {
        let next = |rest: &Rest| rest.first()?.0.first().map(|entry| (entry.definition, entry.repetition));
        let is_present = next(rest).is_some_and(|(level, _)| level > definition);
        match repetition(node) {
            Repetition::REQUIRED => self.value(node, rest, [definition, depth]),
            Repetition::OPTIONAL if is_present => self.value(node, rest, [definition + 1, depth]),
            Repetition::OPTIONAL => skip_one(rest),
            Repetition::REPEATED if is_present => {
                self.text.push('[');
                self.value(node, rest, [definition + 1, depth + 1]);
                while next(rest).is_some_and(|(_, level)| level == depth + 1) {
                    self.text.push_str(", ");
                    self.value(node, rest, [definition + 1, depth + 1]);
                }
                self.text.push(']');
            }
            Repetition::REPEATED => {
                self.text.push_str("[]");
                skip_one(rest);
            }
        }
    }

    fn value(&mut self, node: &Node, mut rest: &mut Rest, levels: [i16; 2]) {
        if node.is_primitive() {
            let (entries, kind) = rest[0];
            self.text.extend(entries.first().map(|entry| kind.text(&entry.value, None)));
            return skip_one(rest);
        }
        // A list is stored inside two groups of one field each.
        let is_wrapper = repetition(node) == Repetition::REPEATED
            || matches!(node.get_basic_info().converted_type(), ConvertedType::LIST | ConvertedType::MAP);
        if let ([only], true) = (node.get_fields(), is_wrapper) {
            return self.field(only, rest, levels);
        }
        self.text.push('{');
        for (index, field) in node.get_fields().iter().enumerate() {
            self.text.extend([if index > 0 { ", " } else { "" }, field.name(), ": "]);
            let (own, later) = rest.split_at_mut(leaves(field).len());
            self.field(field, own, levels);
            rest = later;
        }
        self.text.push('}');
    }
}

fn skip_one(rest: &mut Rest) {
    rest.iter_mut().for_each(|(entries, _)| *entries = entries.get(1..).unwrap_or_default());
}
