//! How each kind of x is written.

use super::convention::Convention;
use super::number::{Decimal, format_number};
use super::time::{self, DateOrder};
use crate::Axis;

impl Axis {
    /// Text that reads back as `x`: a number, or ISO 8601. Empty for NaN.
    pub fn text(self, x: f64) -> String {
        if x.is_nan() { String::new() } else { self.format(x, false) }
    }

    /// The values that a table can hold. Dates are of the years 1 to 9999: today's milliseconds lie beyond them.
    pub(super) fn range(self) -> std::ops::RangeInclusive<f64> {
        match self {
            Self::Number => f64::NEG_INFINITY..=f64::INFINITY,
            Self::TimeOfDay => 0.0..=f64::MAX,
            Self::Date { .. } => -62_135_596_800.0..=253_402_200_000.0,
        }
    }

    pub(super) fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::TimeOfDay => "times of day",
            Self::Date { .. } => "dates or timestamps",
        }
    }

    /// Whether all of `places` are midnights, so that [`Axis::format`] can leave out the time.
    pub(crate) fn whole_days(places: impl IntoIterator<Item = f64>) -> bool {
        places.into_iter().all(|x| x % time::DAY == 0.0)
    }

    /// Text that reads back as `x`, without the time if `whole_days`.
    pub(crate) fn format(self, x: f64, whole_days: bool) -> String {
        let time = match self {
            Self::Number => None,
            Self::TimeOfDay => Some(time::format_time_of_day(x)),
            Self::Date { offset } => time::format_date(x, offset, whole_days),
        };
        time.unwrap_or_else(|| format_number(x, &mut ryu::Buffer::new()).to_owned())
    }

    /// Text that reads back as `x` in the same column as the cell `neighbour`, and in its style if that is ISO 8601.
    pub(crate) fn format_like(self, x: f64, neighbour: &str) -> String {
        if let Some(text) =
            (self == Self::Date { offset: None }).then(|| time::format_short(x, neighbour)).flatten()
        {
            return text;
        }
        let axis = DateOrder::Ymd.read(neighbour).map_or(self, |(_, own)| own);
        let text = axis.format(x, !neighbour.contains(':') && Self::whole_days([x]));
        let has_seconds = neighbour.split(':').nth(1).is_some_and(|minutes| minutes.len() == 2)
            && neighbour.matches(':').count() > 1;
        match axis {
            Self::Number if Decimal::Point.read(neighbour).is_none() => text.replace('.', ","),
            Self::Number => text,
            _ => {
                let joint = if neighbour.contains('T') && !neighbour.contains(' ') { "T" } else { " " };
                let text = text.replacen([' ', 'T'], joint, 1);
                let drops_seconds = !has_seconds && !matches!(axis, Self::Date { offset: Some(_) });
                text.strip_suffix(":00").filter(|_| drops_seconds).unwrap_or(&text).to_owned()
            }
        }
    }

    pub(crate) fn format_range(self, range: [f64; 2]) -> String {
        range.map(|end| self.format(end, Self::whole_days(range))).join(" to ")
    }

    /// A distance along the axis, as a flag would give it.
    pub(crate) fn format_length(self, length: f64) -> String {
        let units = [(time::DAY, "d"), (3600.0, "h"), (60.0, "min")];
        let (size, unit) = units.into_iter().find(|(size, _)| length % size == 0.0).unwrap_or((1.0, "s"));
        if self == Self::Number { self.format(length, false) } else { format!("{}{unit}", length / size) }
    }
}
