//! The flags that name a table's columns and say how its cells are read.

use std::path::Path;

use anyhow::Result;
use cnp_wgpu::{Columns, DateOrder, Decimal};

use super::format::Input;
use super::values::{DATE_ORDERS, DECIMALS, one_of};

/// The columns of a table. A trained model stores names for them, which these replace.
#[derive(clap::Args)]
#[command(next_help_heading = "Columns (COLS is a comma-separated list of header names)")]
pub struct ColumnArgs {
    /// The columns that tell one series from another
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps; beside one of those, a text column is a category
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    x: Vec<String>,
    /// The outputs; their cells may be empty
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    y: Vec<String>,
    /// The columns that one time is split over, such as Date,Time or year,month; it comes before --x
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    time: Vec<String>,
    /// The inputs that are longitude and latitude in degrees, to measure distance on the globe
    #[arg(long, value_name = "LON,LAT", value_parser = two_names)]
    sphere: Option<[String; 2]>,
    #[command(flatten)]
    reading: ReadArgs,
}

/// The flags for what cannot be told from a file itself.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading files")]
struct ReadArgs {
    /// A further marker of a missing output, such as -9999, or rain=-1 for one column; may be repeated
    #[arg(long, value_name = "[COL=]TEXT", allow_hyphen_values = true)]
    na: Vec<String>,
    /// The decimal mark, where numbers such as 1,234 are ambiguous
    #[arg(long, value_name = "MARK", value_parser = one_of(DECIMALS))]
    decimal: Option<Decimal>,
    /// The order of day, month and year, where dates such as 03/04/2020 are ambiguous
    #[arg(long, value_name = "ORDER", value_parser = one_of(DATE_ORDERS))]
    dates: Option<DateOrder>,
    /// Keep an x such as 20230120 as a number, instead of reading it as a time
    #[arg(long)]
    no_stamps: bool,
    /// Each row is a series, with its x values in the header; --x and --y give names to those and to the values
    #[arg(long)]
    wide: bool,
    /// The files' encoding, if it is not UTF-8: windows-1252, latin1, utf-16, shift_jis, ...
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet to read from an .xlsx file [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl ColumnArgs {
    /// Returns these flags as the library's options.
    pub fn columns(&self) -> Columns {
        let mut columns = Columns::default()
            .series(&self.series)
            .x(&self.x)
            .y(&self.y)
            .time(&self.time)
            .na(&self.reading.na)
            .no_stamps(self.reading.no_stamps)
            .wide(self.reading.wide);
        columns.sphere = self.sphere.clone();
        columns.decimal = self.reading.decimal;
        columns.dates = self.reading.dates;
        columns
    }

    /// Opens the table at `path`, where `-` is standard input.
    pub fn open(&self, path: &Path) -> Result<Input> {
        Input::open(path, self.reading.encoding.as_deref(), self.reading.sheet.as_deref())
    }
}

fn two_names(text: &str) -> Result<[String; 2], &'static str> {
    let names: Vec<String> = text.split(',').map(String::from).collect();
    names.try_into().map_err(|_| "expected two columns, such as lon,lat")
}
