//! Finds and opens the files of a Parquet table. A folder such as `site=north` gives the rows inside it a column, the
//! *partition key*.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::column::{Column, Source, Type};
use super::decode;
use super::leaf::Value;
use crate::Result;
use crate::error::{bail, require};
use crate::table::Cell;
use crate::text::quoted;

/// The name that Hive and Spark give to the partition of a missing key.
const NULL_KEY: &str = "__HIVE_DEFAULT_PARTITION__";
/// The deepest nesting of folders. Anything deeper is more likely a loop of links than partitions.
const MAX_DEPTH: usize = 16;

/// One file of a table.
pub struct Part {
    /// The file's path within the folder. It is empty for a table of one file.
    pub name: PathBuf,
    pub metadata: ParquetMetaData,
    path: PathBuf,
    /// The whole file, unless it stays on disk.
    bytes: Option<Bytes>,
}

/// Opens the parts at `path`, in order. There is always at least one.
pub fn parts(path: &Path, is_lazy: bool) -> Result<Vec<Part>> {
    if !path.is_dir() {
        return Ok(vec![Part::open(path.into(), PathBuf::new(), is_lazy)?]);
    }
    let mut names = Vec::new();
    list(path, Path::new(""), &mut names)?;
    require!(!names.is_empty(), Input, "it is a folder with no Parquet file in it");
    let open = |name: PathBuf| {
        let place = format!("a folder is read as Parquet parts, and it holds {}", name.display());
        Part::open(path.join(&name), name, is_lazy).map_err(|error| error.during(place))
    };
    names.into_iter().map(open).collect()
}

/// Appends the files below `root/folder` to `names`. As in Spark, names that start with `_` or `.` are skipped.
fn list(root: &Path, folder: &Path, names: &mut Vec<PathBuf>) -> Result<()> {
    require!(
        folder.iter().count() <= MAX_DEPTH,
        Input,
        "its folders go deeper than the limit of {MAX_DEPTH}"
    );
    let entries = fs::read_dir(root.join(folder))?.map(|entry| Ok(entry?.file_name()));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|name| natural_order(&name.to_string_lossy()));
    for name in entries {
        let (text, path) = (name.to_string_lossy(), folder.join(&name));
        if ["_delta_log", ".hoodie"].contains(&&*text) {
            bail!(
                Input,
                "its {text} shows that some parts may hold deleted rows; export it as plain Parquet"
            );
        }
        let is_hidden = text.starts_with('.') || (text.starts_with('_') && !text.contains('='));
        match (is_hidden, root.join(&path).is_dir()) {
            (true, _) => {}
            (false, true) => list(root, &path, names)?,
            (false, false) => names.push(path),
        }
    }
    Ok(())
}

/// Returns a sort key that puts `part.2` before `part.10`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

impl Part {
    fn open(path: PathBuf, name: PathBuf, is_lazy: bool) -> Result<Self> {
        let bytes = (!is_lazy).then(|| fs::read(&path)).transpose()?.map(Bytes::from);
        let contents = Contents::of(&path, &bytes)?;
        let metadata = decode(|| ParquetMetaDataReader::new().parse_and_finish(&contents))?;
        Ok(Self { name, metadata, path, bytes })
    }

    /// Opens the part's bytes for reading.
    pub fn contents(&self) -> Result<Contents> {
        Contents::of(&self.path, &self.bytes)
    }

    /// Returns the name and value of each of the part's partition keys.
    fn keys(&self) -> Vec<(String, Option<String>)> {
        let unescaped = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = self.name.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
        let pairs = folders.filter_map(|folder| folder.split_once('='));
        pairs.map(|(name, value)| (unescaped(name), (value != NULL_KEY).then(|| unescaped(value)))).collect()
    }
}

/// Appends a column for each partition key that the files do not store themselves.
pub fn add_partition_keys(columns: &mut Vec<Column>, parts: &[Part]) -> Result<()> {
    let keys = Vec::from_iter(parts.iter().map(Part::keys));
    let names = |part: usize| keys[part].iter().map(|(name, _)| name);
    if let Some(odd) = (1..parts.len()).find(|&part| !names(part).eq(names(0))) {
        let [first, odd] = [0, odd].map(|part| quoted(&parts[part].name.to_string_lossy()));
        bail!(Input, "its parts {first} and {odd} lie in different kinds of partition");
    }
    for (key, name) in names(0).enumerate() {
        if columns.iter().any(|column| column.name() == name) {
            continue;
        }
        let texts = || keys.iter().map(|keys| keys[key].1.as_deref());
        let is_integer = |text: &str| text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
        let is_date =
            |text: &str| text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text);
        let mut column = match () {
            _ if texts().flatten().all(is_integer) => Column::new(name, Type::Integer),
            _ if texts().flatten().all(is_date) => Column::new(name, Type::Date),
            _ => Column::new(name, Type::Text),
        }?;
        let stored = |text: Option<&str>| column.store(Cell::Text(text?), false);
        column.source = Source::Partition(texts().map(|text| stored(text).unwrap_or(Value::Null)).collect());
        columns.push(column);
    }
    Ok(())
}

/// A part's bytes, for one thread to read.
pub enum Contents {
    Memory(Bytes),
    Disk(File),
}

impl Contents {
    fn of(path: &Path, bytes: &Option<Bytes>) -> Result<Self> {
        Ok(match bytes {
            Some(bytes) => Self::Memory(bytes.clone()),
            None => Self::Disk(File::open(path)?),
        })
    }
}

impl Length for Contents {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk(file) => file.len(),
        }
    }
}

impl ChunkReader for Contents {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(bytes.get_read(start)?),
            Self::Disk(file) => Box::new(file.get_read(start)?),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        match self {
            Self::Memory(bytes) => bytes.get_bytes(start, length),
            Self::Disk(file) => file.get_bytes(start, length),
        }
    }
}
