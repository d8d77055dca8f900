//! The notes that other programs keep in a Parquet file's footer, and how they stay true of a result.

use arrow_format::ipc::planus::{Builder, ReadAsRoot};
use arrow_format::ipc::{self as arrow, Message, MessageHeader, MessageRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::{FileMetaData, KeyValue};
use serde_json::{Value, json};

use super::column::Column;
use super::pandas;

const ARROW: &str = "ARROW:schema";
const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";
/// Readers would take these in place of the file's own schema, and see none of the new columns.
const SCHEMAS: [&str; 3] = ["parquet.avro.schema", "avro.schema", "iceberg.schema"];
/// What an Arrow message starts with, before its length.
const CONTINUATION: [u8; 4] = [0xff; 4];

#[derive(Default)]
pub struct Footer {
    /// All but Arrow's schema.
    notes: Vec<KeyValue>,
    arrow: Option<arrow::Schema>,
}

/// What has become of a column in a result.
pub struct Fate<'a> {
    /// Its name in the source, if it is from there.
    pub was: Option<&'a str>,
    pub column: &'a Column,
    pub keeps_type: bool,
    pub gains_nulls: bool,
}

impl Footer {
    pub fn of(file: &FileMetaData) -> Self {
        let all = file.key_value_metadata().into_iter().flatten().cloned();
        let (arrow, notes): (Vec<_>, Vec<_>) = all.partition(|note| note.key == ARROW);
        // Arrow's own readers also pass over a schema that does not match the file's.
        let matches = |schema: &arrow::Schema| {
            schema.fields.as_ref().is_some_and(|fields| fields.len() == file.schema().get_fields().len())
        };
        Self { notes, arrow: arrow.first().and_then(|note| decode(note.value.as_ref()?)).filter(matches) }
    }

    pub fn arrow_field(&self, position: usize) -> Option<&arrow::Field> {
        self.arrow.as_ref()?.fields.as_ref()?.get(position)
    }

    pub fn json(&self, key: &str) -> Option<Value> {
        let text = self.notes.iter().find(|note| note.key == key)?.value.as_ref()?;
        text.parse().ok().filter(Value::is_object)
    }

    /// The footer of a result that has these columns. `same_rows` says that its rows are the source's.
    pub fn for_result(&self, columns: &[Fate], same_rows: bool) -> Vec<KeyValue> {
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
            columns.iter().map(|fate| fate.column.arrow.clone()).collect::<Option<_>>().map(|fields| {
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

/// GeoParquet's notes are about its columns of shapes, and go where the first of those does.
fn update_geo(notes: &mut Value, columns: &[Fate]) -> Option<()> {
    let is_kept = |name: &str| columns.iter().any(|fate| fate.keeps_type && fate.column.name() == name);
    notes.get_mut("columns")?.as_object_mut()?.retain(|name, _| is_kept(name));
    is_kept(notes["primary_column"].as_str()?).then_some(())
}

/// Spark reads only the columns that its own schema lists. Where that cannot be kept up, it makes one from Parquet's.
fn update_spark(notes: &mut Value, columns: &[Fate]) -> Option<()> {
    let old = notes["fields"].as_array()?;
    let field = |fate: &Fate| {
        let kept = old.iter().find(|field| fate.keeps_type && field["name"].as_str() == fate.was).cloned();
        let new = || {
            let kind = match fate.column.arrow.as_ref()?.type_.as_ref()? {
                arrow::Type::FloatingPoint(_) => "double",
                arrow::Type::Int(_) => "long",
                arrow::Type::Utf8(_) => "string",
                arrow::Type::Date(_) => "date",
                _ => return None,
            };
            Some(json!({"type": kind, "nullable": true, "metadata": {}}))
        };
        let mut field = kept.or_else(new)?;
        field["name"] = fate.column.name().into();
        field["nullable"] = (field["nullable"] == true || fate.gains_nulls).into();
        Some(field)
    };
    notes["fields"] = columns.iter().map(field).collect::<Option<Value>>()?;
    Some(())
}
