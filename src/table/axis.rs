//! Writes each kind of x as text.

use super::convention::Convention;
use super::number::{Decimal, format_number};
use super::time::{self, DateOrder};
use crate::Axis;

impl Axis {
    /// Returns text that reads back as `x`: a number, or a time in ISO 8601. The text is empty for NaN.
    pub fn text(self, x: f64) -> String {
        if x.is_nan() { String::new() } else { self.format(x, false) }
    }

    /// Returns the values that a table can hold on this axis. Dates must be of the years 1 to 9999, so a present-day
    /// time that is given in milliseconds by mistake is refused.
    pub(super) fn range(self) -> std::ops::RangeInclusive<f64> {
        match self {
            Self::Number => f64::NEG_INFINITY..=f64::INFINITY,
            Self::TimeOfDay => 0.0..=f64::MAX,
            Self::Date { .. } => -62_135_596_800.0..=253_402_200_000.0,
        }
    }

    /// Returns whether both axes hold the same kind of value, whatever their offsets from UTC.
    pub(super) fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    /// Returns what a message calls the values on this axis.
    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::TimeOfDay => "times of day",
            Self::Date { .. } => "dates or timestamps",
        }
    }

    /// Returns whether all of `places` are midnights, so that [`Axis::format`] can leave out the time.
    pub(crate) fn whole_days(places: impl IntoIterator<Item = f64>) -> bool {
        places.into_iter().all(|x| x % time::DAY == 0.0)
    }

    /// Returns text that reads back as `x`. With `whole_days`, a date that has no offset is written without its time.
    pub(crate) fn format(self, x: f64, whole_days: bool) -> String {
        let time = match self {
            Self::Number => None,
            Self::TimeOfDay => Some(time::format_time_of_day(x)),
            Self::Date { offset } => time::format_date(x, offset, whole_days),
        };
        time.unwrap_or_else(|| format_number(x, &mut ryu::Buffer::new()).to_owned())
    }

    /// Returns text that reads back as `x` in the same column as the cell `neighbour`. It follows the style of that
    /// cell if the cell is in ISO 8601.
    pub(crate) fn format_like(self, x: f64, neighbour: &str) -> String {
        if let Some(text) =
            (self == Self::Date { offset: None }).then(|| time::format_short(x, neighbour)).flatten()
        {
            return text;
        }
        let axis = DateOrder::Ymd.read(neighbour).map_or(self, |(_, neighbour_axis)| neighbour_axis);
        let text = axis.format(x, !neighbour.contains(':') && Self::whole_days([x]));
        let has_seconds = neighbour.split(':').nth(1).is_some_and(|minutes| minutes.len() == 2)
            && neighbour.matches(':').count() > 1;
        match axis {
            Self::Number if Decimal::Point.read(neighbour).is_none() => text.replace('.', ","),
            Self::Number => text,
            _ => {
                let separator = if neighbour.contains('T') && !neighbour.contains(' ') { "T" } else { " " };
                let text = text.replacen([' ', 'T'], separator, 1);
                let drops_seconds = !has_seconds && !matches!(axis, Self::Date { offset: Some(_) });
                text.strip_suffix(":00").filter(|_| drops_seconds).unwrap_or(&text).to_owned()
            }
        }
    }

    /// Returns a range as a message writes it, such as "1 to 5".
    pub(crate) fn format_range(self, range: [f64; 2]) -> String {
        range.map(|end| self.format(end, Self::whole_days(range))).join(" to ")
    }

    /// Returns a distance along the axis as a user would type it, such as `10min`.
    pub(crate) fn format_length(self, length: f64) -> String {
        let units = [(time::DAY, "d"), (3600.0, "h"), (60.0, "min")];
        let (size, unit) = units.into_iter().find(|(size, _)| length % size == 0.0).unwrap_or((1.0, "s"));
        if self == Self::Number { self.format(length, false) } else { format!("{}{unit}", length / size) }
    }
}
