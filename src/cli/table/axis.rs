//! The kinds of x, and how each is written.

use serde::{Deserialize, Serialize};

use super::convention::Convention;
use super::number::{Decimal, format_number};
use super::time::{self, DateOrder};

/// What an x column holds. Times become seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Axis {
    Number,
    /// Seconds from midnight.
    TimeOfDay,
    /// Seconds from 1970 in UTC. `offset` is that of the first timestamp, in seconds, if it had one.
    Date {
        offset: Option<i32>,
    },
}

impl Axis {
    pub(super) fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::TimeOfDay => "times of day",
            Self::Date { .. } => "dates or timestamps",
        }
    }

    /// Whether all of `places` are midnights, so that [`Axis::format`] can leave out the time.
    pub fn whole_days(places: impl IntoIterator<Item = f64>) -> bool {
        places.into_iter().all(|x| x % time::DAY == 0.0)
    }

    /// Text that reads back as `x`.
    pub fn format(self, x: f64, whole_days: bool) -> String {
        let time = match self {
            Self::Number => None,
            Self::TimeOfDay => Some(time::format_time_of_day(x)),
            Self::Date { offset } => time::format_date(x, offset, whole_days),
        };
        time.unwrap_or_else(|| format_number(x, &mut ryu::Buffer::new()).to_owned())
    }

    /// Text that reads back as `x` in the same column as the cell `neighbour`, and in its style if that is ISO 8601.
    pub fn format_like(self, x: f64, neighbour: &str) -> String {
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

    pub fn format_range(self, range: [f64; 2]) -> String {
        range.map(|end| self.format(end, Self::whole_days(range))).join(" to ")
    }

    /// A distance along the axis, as a flag would give it.
    pub fn format_length(self, length: f64) -> String {
        let units = [(time::DAY, "d"), (3600.0, "h"), (60.0, "min")];
        let (size, unit) = units.into_iter().find(|(size, _)| length % size == 0.0).unwrap_or((1.0, "s"));
        if self == Self::Number { self.format(length, false) } else { format!("{}{unit}", length / size) }
    }
}
