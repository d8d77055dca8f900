//! Reassembles a row of a nested column from the entries of its leaves, as text.

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type as Node;

use super::column::{leaves, repetition};
use super::kind::Kind;
use super::leaf::Entry;

/// Writes a row of a nested column as text, such as `[1, 2]` or `{a: 1, b: north}`. A null is empty.
pub struct Nested {
    pub text: String,
}

/// The entries that are not yet written, and their kind, for each leaf below a node.
type Unwritten<'a> = [(&'a [Entry], Kind)];

impl Nested {
    /// Writes a node that may be null or a list. `definition` and `depth` are the definition and repetition levels of
    /// its parent.
    pub fn field(&mut self, node: &Node, rest: &mut Unwritten, [definition, depth]: [i16; 2]) {
        let next =
            |rest: &Unwritten| rest.first()?.0.first().map(|entry| (entry.definition, entry.repetition));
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

    /// Writes one value of a node that is known to be present.
    fn value(&mut self, node: &Node, mut rest: &mut Unwritten, levels: [i16; 2]) {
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
            let (field_entries, later_entries) = rest.split_at_mut(leaves(field).len());
            self.field(field, field_entries, levels);
            rest = later_entries;
        }
        self.text.push('}');
    }
}

/// Drops the next entry of each leaf.
fn skip_one(rest: &mut Unwritten) {
    rest.iter_mut().for_each(|(entries, _)| *entries = entries.get(1..).unwrap_or_default());
}
