//! Converts between pandas' periods, such as months or quarters, and the times at which they start.

use arrow_format::ipc as arrow;
use serde_json::Value;

use crate::table::time::{DAY, civil, month_by_name, start_of};

/// The frequency of a pandas column of periods, which stores each period as a number. Period n starts `first + n *
/// length` months or seconds after the start of 1970.
#[derive(Clone, Copy)]
pub struct Period {
    in_months: bool,
    length: f64,
    first: f64,
}

impl Period {
    /// Reads the frequency of a column of periods. Returns `None` for other columns, and for frequencies with no fixed
    /// length in months or seconds, such as business days.
    pub fn of(field: &arrow::Field) -> Option<Self> {
        let noted = |key: &str| {
            let key = format!("ARROW:extension:{key}");
            field
                .custom_metadata
                .as_ref()?
                .iter()
                .find(|note| note.key.as_ref() == Some(&key))?
                .value
                .as_ref()
        };
        noted("name").filter(|name| *name == "pandas.period")?;
        let notes: Value = noted("metadata")?.parse().ok()?;
        let frequency = notes["freq"].as_str()?.trim_start_matches(char::is_numeric);
        let (unit, end) = frequency.split_once('-').unwrap_or((frequency, ""));
        let weekday = || ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].iter().position(|day| *day == end);
        let (in_months, length, first) = match unit {
            "Y" | "A" => (true, 12.0, f64::from(month_by_name(end)?) - 12.0),
            "Q" => (true, 3.0, f64::from(month_by_name(end)?) - 12.0),
            "M" => (true, 1.0, 0.0),
            "W" => (false, 7.0 * DAY, (weekday()? as f64 - 10.0) * DAY),
            "D" => (false, DAY, 0.0),
            "h" | "H" => (false, 3600.0, 0.0),
            "min" | "T" => (false, 60.0, 0.0),
            "s" | "S" => (false, 1.0, 0.0),
            _ => return None,
        };
        Some(Self { in_months, length, first })
    }

    /// Returns the start of a period in seconds since 1970, or NaN if it has none.
    pub fn start(self, number: f64) -> f64 {
        let since = self.first + number * self.length;
        if !self.in_months || since.is_nan() {
            return since;
        }
        let year = (1970.0 + since.div_euclid(12.0)) as i16;
        start_of(year, since.rem_euclid(12.0) as i8 + 1, 1).unwrap_or(f64::NAN)
    }

    /// Returns the number of the period that starts at this time, if one does.
    pub fn number(self, seconds: f64) -> Option<f64> {
        if seconds.is_nan() {
            return Some(seconds);
        }
        let months = || {
            civil(seconds, 0).map(|date| 12.0 * f64::from(date.year() - 1970) + f64::from(date.month() - 1))
        };
        let since = if self.in_months { months()? } else { seconds };
        Some(((since - self.first) / self.length).round()).filter(|&number| self.start(number) == seconds)
    }
}
