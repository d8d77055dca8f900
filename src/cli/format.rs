//! The formats of tables, which are known by their files' endings.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use cnp_wgpu::{Columns, Csv, Parquet, Table, Tabular};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::output::{Files, Output};
use super::usage;

/// Endings that promise a format which is neither read nor written.
const OTHERS: &str = "7z accdb arrow avro br bz2 db dbf doc docx dta duckdb feather fst ftr gpkg grb grib grib2 gzip h5 hdf \
    hdf5 ipc jpeg jpg lz4 mat mdb nc nc4 npy npz numbers ods orc pdf pickle pkl png pt rar rda rdata rds safetensors sas7bdat sav \
    shp sqlite sqlite3 tar tdms tgz tif tiff xls xlsb xpt xz zarr zip zst zstd";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Gzip,
    Parquet,
    Xlsx,
    Other,
}

impl Format {
    fn of(path: &Path) -> Self {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match &ending[..] {
            "gz" if Self::of(&path.with_extension("")) == Self::Text => Self::Gzip,
            "gz" => Self::Other,
            "parquet" | "parq" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ if OTHERS.split(' ').any(|other| other == ending) => Self::Other,
            _ => Self::Text,
        }
    }
}

pub enum Input {
    Csv(Csv),
    Parquet(Parquet),
}

impl Input {
    /// `-` is standard input. The `encoding` is for text, and the `sheet` for a workbook.
    pub fn open(path: &Path, encoding: Option<&str>, sheet: Option<&str>) -> Result<Self> {
        static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);
        let name = path.display().to_string();
        let csv = match Format::of(path) {
            _ if path == Path::new("-") => {
                ensure!(
                    !STDIN_TAKEN.swap(true, Ordering::Relaxed),
                    "only one file can be standard input (-)"
                );
                Csv::from_reader("standard input", std::io::stdin().lock())?
            }
            Format::Text => Csv::open(path)?,
            Format::Gzip => {
                let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
                Csv::from_reader(name, MultiGzDecoder::new(file))?
            }
            Format::Parquet => return Ok(Self::Parquet(Parquet::open(path)?)),
            Format::Xlsx => return Ok(Self::Csv(Csv::from_xlsx(path, sheet)?)),
            Format::Other => bail!(
                "cannot read {name}: save it as .csv, .csv.gz, .parquet or .xlsx; if it is text after all, rename it to .csv"
            ),
        };
        Ok(Self::Csv(match encoding {
            Some(encoding) => csv.decoded(encoding)?,
            None => csv,
        }))
    }

    pub fn table(&self) -> &dyn Tabular {
        match self {
            Self::Csv(csv) => csv,
            Self::Parquet(parquet) => parquet,
        }
    }
}

/// Where a table goes.
pub struct TableOutput {
    output: Output,
    format: Format,
}

impl TableOutput {
    /// Standard output for `None` or `-`.
    pub fn new(path: Option<&Path>, files: &mut Files) -> Result<Self> {
        let format = path.map_or(Format::Text, Format::of);
        if let (Some(path), Format::Xlsx | Format::Other) = (path, format) {
            bail!(usage(format!(
                "cannot write {}: a table is written as .csv, .csv.gz or .parquet",
                path.display()
            )));
        }
        Ok(Self { output: files.output(path)?, format })
    }

    /// `verb` is given a writer if CSV is wanted, and may then write to that instead of returning its table. Parquet gets the
    /// types of `source`, or those that its text has when it is read as `columns` says.
    pub fn write(
        &self,
        source: Option<&Input>,
        columns: &Columns,
        verb: impl FnOnce(Option<&mut dyn Write>) -> Result<Option<Table>>,
    ) -> Result<()> {
        self.output.write(|out| match (self.format, source) {
            (Format::Parquet, Some(Input::Parquet(source))) => {
                Ok(source.write_result(&verb(None)?.unwrap_or_default(), out)?)
            }
            (Format::Parquet, _) => Ok(verb(None)?.unwrap_or_default().write_parquet(columns, out)?),
            (Format::Gzip, _) => {
                let mut zipped = GzEncoder::new(out, flate2::Compression::default());
                as_csv(&mut zipped, verb)?;
                Ok(zipped.try_finish()?)
            }
            _ => as_csv(out, verb),
        })
    }
}

fn as_csv(
    out: &mut dyn Write,
    verb: impl FnOnce(Option<&mut dyn Write>) -> Result<Option<Table>>,
) -> Result<()> {
    Ok(verb(Some(&mut *out))?.map_or(Ok(()), |table| table.write_csv(out))?)
}
