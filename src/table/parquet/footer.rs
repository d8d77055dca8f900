//! Reads the *notes*, or key-value metadata, that other programs keep in a Parquet file's footer, and updates them to
//! describe a result.

use arrow_format::ipc::planus::{Builder, ReadAsRoot};
use arrow_format::ipc::{self as arrow, Message, MessageHeader, MessageRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::{FileMetaData, KeyValue};
use serde_json::{Value, json};

use super::column::Column;
use super::pandas;

const ARROW: &str = "ARROW:schema";
const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";
/// The keys of notes that are dropped. Readers would use these schemas in place of the file's, and miss the new
/// columns.
const SCHEMAS: [&str; 3] = ["parquet.avro.schema", "avro.schema", "iceberg.schema"];
/// The marker that an Arrow message starts with, before its length.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// The key-value metadata of a Parquet file.
#[derive(Default)]
pub struct Footer {
    /// Every note except Arrow's schema.
    notes: Vec<KeyValue>,
    arrow: Option<arrow::Schema>,
}

/// How a column of a result differs from the source's.
pub struct ColumnChange<'a> {
    /// The column's name in the source, if it comes from there.
    pub source_name: Option<&'a str>,
    pub column: &'a Column,
    pub keeps_type: bool,
    pub gains_nulls: bool,
}

impl Footer {
    /// Reads the notes of a file, and decodes its Arrow schema.
    pub fn of(file: &FileMetaData) -> Self {
        let all = file.key_value_metadata().into_iter().flatten().cloned();
        let (arrow, notes): (Vec<_>, Vec<_>) = all.partition(|note| note.key == ARROW);
        // Arrow's own readers also pass over a schema that does not match the file's.
        let matches = |schema: &arrow::Schema| {
            schema.fields.as_ref().is_some_and(|fields| fields.len() == file.schema().get_fields().len())
        };
        Self { notes, arrow: arrow.first().and_then(|note| decode(note.value.as_ref()?)).filter(matches) }
    }

    /// Returns the Arrow field of the column at this position in the file, if the file has an Arrow schema.
    pub fn arrow_field(&self, position: usize) -> Option<&arrow::Field> {
        self.arrow.as_ref()?.fields.as_ref()?.get(position)
    }

    /// Returns the note under this key, if it is a JSON object.
    pub fn json(&self, key: &str) -> Option<Value> {
        let text = self.notes.iter().find(|note| note.key == key)?.value.as_ref()?;
        text.parse().ok().filter(Value::is_object)
    }

    /// Returns the notes for a result that has these columns. `same_rows` says that its rows are the source's.
    pub fn for_result(&self, columns: &[ColumnChange], same_rows: bool) -> Vec<KeyValue> {
        let updated = |key: &str, text: &Option<String>| {
            let update: &dyn Fn(&mut Value) -> Option<()> = match key {
                _ if SCHEMAS.contains(&key) => return None,
                "pandas" => &|notes| pandas::update(notes, columns, same_rows),
                "geo" => &|notes| update_geo(notes, columns),
                SPARK => &|notes| update_spark(notes, columns),
                _ => return Some(text.clone()),
            };
            let old = text.as_ref()?.parse().ok().filter(Value::is_object)?;
            let mut new = old.clone();
            update(&mut new)?;
            Some(if new == old { text.clone() } else { Some(new.to_string()) })
        };
        let notes = self.notes.iter().filter_map(|note| {
            Some(KeyValue { key: note.key.clone(), value: updated(&note.key, &note.value)? })
        });
        // Arrow's schema has a copy of the notes, which is the one that its readers use.
        let schema =
            columns.iter().map(|change| change.column.arrow.clone()).collect::<Option<_>>().map(|fields| {
                let mut schema =
                    arrow::Schema { fields: Some(fields), ..self.arrow.clone().unwrap_or_default() };
                let notes =
                    notes.clone().map(|note| arrow::KeyValue { key: Some(note.key), value: note.value });
                let copies = schema.custom_metadata.take().map(|copies| {
                    let update = |note: arrow::KeyValue| {
                        Some(arrow::KeyValue { value: updated(note.key.as_ref()?, &note.value)?, ..note })
                    };
                    copies.into_iter().filter_map(update).collect()
                });
                schema.custom_metadata = copies.or_else(|| Some(notes.collect()));
                KeyValue::new(ARROW.into(), encode(schema))
            });
        notes.chain(schema).collect()
    }
}

fn decode(text: &str) -> Option<arrow::Schema> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    // Early writers left out the continuation.
    let body = bytes.strip_prefix(&CONTINUATION).unwrap_or(&bytes).get(4..)?;
    match Message::try_from(MessageRef::read_as_root(body).ok()?).ok()?.header? {
        MessageHeader::Schema(schema) => Some(*schema),
        _ => None,
    }
}

fn encode(schema: arrow::Schema) -> String {
    let header = Some(MessageHeader::Schema(Box::new(schema)));
    let message = Message { version: arrow::MetadataVersion::V5, header, ..Message::default() };
    let mut body = Builder::new().finish(&message, None).to_vec();
    body.resize(body.len().next_multiple_of(8), 0);
    BASE64_STANDARD.encode([&CONTINUATION[..], &(body.len() as u32).to_le_bytes(), &body].concat())
}

/// Drops from GeoParquet's note the geometry columns that the result does not keep. Returns `None`, which drops the
/// whole note, if the primary geometry column is among them.
fn update_geo(notes: &mut Value, columns: &[ColumnChange]) -> Option<()> {
    let is_kept = |name: &str| columns.iter().any(|change| change.keeps_type && change.column.name() == name);
    notes.get_mut("columns")?.as_object_mut()?.retain(|name, _| is_kept(name));
    is_kept(notes["primary_column"].as_str()?).then_some(())
}

/// Lists the result's columns in Spark's schema, because Spark reads only those that it lists. Returns `None` if a type
/// cannot be listed. The note is then dropped, and Spark derives a schema from Parquet's.
fn update_spark(notes: &mut Value, columns: &[ColumnChange]) -> Option<()> {
    let old = notes["fields"].as_array()?;
    let field = |change: &ColumnChange| {
        let kept = old
            .iter()
            .find(|field| change.keeps_type && field["name"].as_str() == change.source_name)
            .cloned();
        let new = || {
            let kind = match change.column.arrow.as_ref()?.type_.as_ref()? {
                arrow::Type::FloatingPoint(_) => "double",
                arrow::Type::Int(_) => "long",
                arrow::Type::Utf8(_) => "string",
                arrow::Type::Date(_) => "date",
                _ => return None,
            };
            Some(json!({"type": kind, "nullable": true, "metadata": {}}))
        };
        let mut field = kept.or_else(new)?;
        field["name"] = change.column.name().into();
        field["nullable"] = (field["nullable"] == true || change.gains_nulls).into();
        Some(field)
    };
    notes["fields"] = columns.iter().map(field).collect::<Option<Value>>()?;
    Some(())
}
