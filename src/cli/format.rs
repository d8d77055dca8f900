//! The formats of tables, which are known by their files' endings.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use cnp_wgpu::{Columns, Csv, Parquet, Raster, Table, Tabular};
use flate2::write::GzEncoder;

use super::output::{Files, Output};
use super::usage;

/// The endings of formats that are neither read nor written.
const OTHERS: &str = "7z accdb arrow avro bmp br bz2 db dbf doc docx dta duckdb dxf feather fgb fits fst ftr geojson geojsonl \
    gif gml gpkg gpx grb grib grib2 gzip h5 hdf hdf5 htm html ipc jpeg jpg json jsonl kml kmz las laz lz4 mat mdb nc nc4 ndjson \
    npy npz numbers ods orc pdf pickle pkl png pt rar rda rdata rds rtf safetensors sas7bdat sav shp sql sqlite sqlite3 svg tar \
    tdms tgz toml topojson webp xls xlsb xml xpt xz yaml yml zarr zip zst zstd";
/// The endings of other formats that are also given to text tables, or to files that contain one. Such a file is read
/// as text, but never written.
const READ_ONLY: &str = "arff asc geoeas grd gslib md ply sgems tex vtk";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text { is_zipped: bool, has_tabs: bool, can_write: bool },
    Parquet,
    Xlsx,
    GeoTiff,
    Other,
}

impl Format {
    fn of(path: &Path) -> Self {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_among = |endings: &str| endings.split(' ').any(|other| other == ending);
        match &ending[..] {
            "gz" => match Self::of(&path.with_extension("")) {
                Self::Text { is_zipped: false, has_tabs, can_write } => {
                    Self::Text { is_zipped: true, has_tabs, can_write }
                }
                _ => Self::Other,
            },
            "parquet" | "parq" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" => Self::Xlsx,
            "tif" | "tiff" => Self::GeoTiff,
            _ if is_among(OTHERS) => Self::Other,
            _ => Self::Text {
                is_zipped: false,
                has_tabs: is_among("tsv tab"),
                can_write: !is_among(READ_ONLY),
            },
        }
    }
}

/// Returns whether a file's ending is Parquet's.
pub fn is_parquet(path: &Path) -> bool {
    Format::of(path) == Format::Parquet
}

/// An opened table, in any format that can be read.
pub enum Input {
    Csv(Csv),
    Parquet(Parquet),
    Raster(Raster),
}

impl Input {
    /// Opens a table by its file's ending. `-` is standard input, and a folder holds Parquet parts. The `encoding` is
    /// for text, and the `sheet` for a workbook.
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
            format if format == Format::Parquet || path.is_dir() => {
                return Ok(Self::Parquet(Parquet::open_lazy(path)?));
            }
            Format::Text { is_zipped: false, .. } => Csv::open(path)?,
            Format::Text { is_zipped: true, .. } => Csv::from_gzip(path)?,
            Format::GeoTiff => return Ok(Self::Raster(Raster::open(path)?)),
            Format::Xlsx => return Ok(Self::Csv(Csv::from_xlsx(path, sheet)?)),
            _ => bail!(
                "cannot read {name}: save it as .csv, .csv.gz, .parquet, .xlsx or .tif; if it is text after all, rename it to .csv"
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
            Self::Raster(raster) => raster,
        }
    }
}

/// Where a verb may write its result as it goes.
pub enum Stream<'a> {
    None,
    Csv(&'a mut dyn Write),
    GeoTiff(&'a mut dyn Write),
}

/// The destination of a table, with the format that its ending asks for.
pub struct TableOutput {
    output: Output,
    format: Format,
}

impl TableOutput {
    /// Checks that a table can be written to `path`, and returns the destination. `None` and `-` mean standard output.
    pub fn new(path: Option<&Path>, files: &mut Files) -> Result<Self> {
        let output = Self::or_raster(path, files)?;
        ensure!(output.format != Format::GeoTiff, usage("only predict, fill and sample write a GeoTIFF"));
        Ok(output)
    }

    /// Does what [`new`](Self::new) does, but also accepts a GeoTIFF.
    pub fn or_raster(path: Option<&Path>, files: &mut Files) -> Result<Self> {
        let format = Format::of(path.unwrap_or(Path::new("-")));
        if let (Some(path), Format::Xlsx | Format::Other | Format::Text { can_write: false, .. }) =
            (path, format)
        {
            bail!(usage(format!(
                "cannot write {}: a table is written as .csv, .csv.gz or .parquet, or with tabs as .tsv, and a map as .tif",
                path.display()
            )));
        }
        Ok(Self { output: files.output(path)?, format })
    }

    /// Returns whether the table is written as text with tabs between its cells.
    pub fn has_tabs(&self) -> bool {
        matches!(self.format, Format::Text { has_tabs: true, .. })
    }

    /// Runs `verb` and writes its result. The verb either returns a table, or writes to the stream that it is given.
    ///
    /// A Parquet file gets the column types of `source` if that is Parquet too. Otherwise it gets those that the text
    /// has when it is read as `columns` says.
    pub fn write(
        &self,
        source: Option<&Input>,
        columns: &Columns,
        verb: impl FnOnce(Stream) -> Result<Option<Table>>,
    ) -> Result<()> {
        self.output.write(|out| match (self.format, source) {
            (Format::Parquet, Some(Input::Parquet(source))) => {
                Ok(source.write_result(&verb(Stream::None)?.unwrap_or_default(), out)?)
            }
            (Format::Parquet, _) => {
                Ok(verb(Stream::None)?.unwrap_or_default().write_parquet(columns, out)?)
            }
            (Format::GeoTiff, _) => verb(Stream::GeoTiff(out)).map(drop),
            (Format::Text { is_zipped: true, .. }, _) => {
                let mut zipped = GzEncoder::new(out, flate2::Compression::default());
                self.as_text(&mut zipped, verb)?;
                Ok(zipped.try_finish()?)
            }
            _ => self.as_text(out, verb),
        })
    }

    fn as_text(&self, out: &mut dyn Write, verb: impl FnOnce(Stream) -> Result<Option<Table>>) -> Result<()> {
        let write = if self.has_tabs() { Table::write_tsv } else { Table::write_csv };
        Ok(verb(Stream::Csv(&mut *out))?.map_or(Ok(()), |table| write(&table, out))?)
    }
}
