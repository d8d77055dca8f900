//! Converts dates, times of day and timestamps between text and seconds, which count from 1970 or from midnight.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};

use super::convention::Convention;
use crate::Axis;

/// The length of a day, in seconds.
pub const DAY: f64 = 86_400.0;
/// The mean length of a month in the Gregorian calendar, in seconds.
pub const MONTH: f64 = 30.436_875 * DAY;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// The order of day, month and year in dates written as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// The day comes first, as in 14/03/2024.
    Dmy,
    /// The month comes first, as in 03/14/2024.
    Mdy,
    /// The year comes first, as in 24/03/14.
    Ymd,
}

impl Convention for DateOrder {
    type Value = (f64, Axis);
    const USUAL: [Self; 2] = [Self::Dmy, Self::Mdy];
    const QUESTION: &str = "the day or the month may come first; give `dates=dmy` or `dates=mdy`";

    fn read(self, text: &str) -> Option<(f64, Axis)> {
        // The clock starts with the digits before the first colon.
        let Some(colon) = text.find(':') else {
            // A clock may be written with points, as in 20/03/2021 10.00.00.
            if let Some((date, clock)) = text.rsplit_once(' ').filter(|(_, clock)| is_dotted_clock(clock)) {
                return self.read(&format!("{date} {}", clock.replacen('.', ":", 2)));
            }
            return Some((midnight(text, self)?, Axis::Date { offset: None }));
        };
        let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let (seconds, offset) = clock(&text[date.len()..])?;
        if date.is_empty() {
            return offset.is_none().then_some((seconds, Axis::TimeOfDay));
        }
        let start =
            midnight(date.strip_suffix(['T', 't', ' ', '_'])?, self)? - f64::from(offset.unwrap_or(0));
        (seconds <= DAY).then_some((start + seconds, Axis::Date { offset }))
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Dmy => "the day first",
            Self::Mdy => "the month first",
            Self::Ymd => "the year first",
        }
    }

    /// Assumes that the day comes first in a date that is written with points.
    fn presume(text: &str, _: &super::OpenTable) -> Option<Self> {
        text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.').then_some(Self::Dmy)
    }

    fn matters(text: &str) -> bool {
        matches!(fields(text), [Some(a), Some(b), Some(_)] if a.len() <= 2 && b.len() <= 2)
            && !text.bytes().take(3).any(|byte| byte == b':')
    }
}

/// Returns whether `text` starts as a time of day with points does, such as 10.00.00.
fn is_dotted_clock(text: &str) -> bool {
    let mut parts = text.split('.').map(|part| digits::<u8>(part).map(|_| part.len()));
    matches!([parts.next(), parts.next()], [Some(Some(1..=2)), Some(Some(2))])
}

/// Returns the seconds from 1970 of a compact stamp: 202301, 20230120, 2023053100, 202212312330 or 20221231233000. Its
/// year must be from 1900 to 2099.
pub fn stamp(text: &str) -> Option<f64> {
    let field = |at: usize, absent: i8| text.get(at..at + 2).map_or(Some(absent), digits);
    let year = digits(text.get(..4)?)
        .filter(|year| (1900..2100).contains(year) && matches!(text.len(), 6 | 8 | 10 | 12 | 14))?;
    let clock = [field(8, 0)?, field(10, 0)?, field(12, 0)?].map(f64::from);
    let seconds = 3600.0 * clock[0] + 60.0 * clock[1] + clock[2];
    let is_clock = text.is_ascii() && clock[1] < 60.0 && clock[2] < 60.0 && seconds <= DAY;
    start_of(year, field(4, 1)?, field(6, 1)?).filter(|_| is_clock).map(|midnight| midnight + seconds)
}

/// Returns the seconds from 1970 to the start of a day, or `None` if there is no such day.
pub fn start_of(year: i16, month: i8, day: i8) -> Option<f64> {
    Some(Date::new(year, month, day).ok()?.duration_since(EPOCH).as_secs_f64())
}

/// Returns the date and time that a clock shows at an instant, if it is `offset` seconds ahead of UTC.
pub fn civil(seconds: f64, offset: i32) -> Option<DateTime> {
    Some(
        Offset::from_seconds(offset)
            .ok()?
            .to_datetime(jiff::Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?),
    )
}

/// Returns the time zone of a name such as `Europe/Berlin`, `UTC` or `+01:00`.
#[cfg(feature = "zones")]
pub fn zone_by_name(name: &str) -> Option<TimeZone> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok()
}

/// Returns the seconds by which a zone's clocks are ahead of UTC at an instant. They are cut to whole minutes, which is
/// all that ISO 8601 can write.
pub fn offset_in(zone: &TimeZone, seconds: f64) -> i32 {
    jiff::Timestamp::from_second(seconds.floor() as i64)
        .map_or(0, |instant| zone.to_offset(instant).seconds() / 60 * 60)
}

/// Writes a time in the form of the cell `neighbour`, if that is a compact stamp, a quarter or a month. It returns
/// `None` if that form cannot hold the time exactly.
pub fn format_short(seconds: f64, neighbour: &str) -> Option<String> {
    let time = civil(seconds, 0)?;
    let (year, quarter) = (time.year(), (time.month() + 2) / 3);
    let text = match (stamp(neighbour), neighbour.find(['Q', 'q'])) {
        (Some(_), _) => time.strftime("%Y%m%d%H%M%S").to_string()[..neighbour.len()].into(),
        (_, Some(0)) => format!(
            "{}{quarter}{}{year}",
            &neighbour[..1],
            neighbour.get(2..neighbour.len().checked_sub(4)?)?
        ),
        (_, Some(at)) => format!("{year}{}{quarter}", neighbour.get(4..=at)?),
        _ => (neighbour.len() == 7).then(|| time.strftime("%Y-%m").to_string())?,
    };
    (stamp(&text).or_else(|| midnight(&text, DateOrder::Ymd)) == Some(seconds)).then_some(text)
}

/// Returns the seconds from 1970 to the start of a quarter such as 2019-Q1, 2019Q1 or Q1 2019.
fn quarter(text: &str) -> Option<f64> {
    let (before, after) = text.split_once(['Q', 'q'])?;
    let (number, rest) =
        (digits::<i8>(after.get(..1)?).filter(|number| (1..=4).contains(number))?, &after[1..]);
    let year = if before.is_empty() { rest } else { Some(before).filter(|_| rest.is_empty())? };
    start_of(
        digits(Some(year.trim_matches([' ', '-', '/'])).filter(|year| year.len() == 4)?)?,
        3 * number - 2,
        1,
    )
}

/// Returns whether `text` is a date such as 24/03/01, in which even the position of the year is ambiguous.
pub fn has_short_year(text: &str) -> bool {
    DateOrder::matters(text) && fields(text)[2].is_some_and(|last| last.len() <= 2)
}

/// Splits a date at its separators.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(['-', '/', '.', ',', ' ', '\u{a0}']).filter(|field| !field.is_empty())
}

/// Returns the first three pieces of a date.
fn fields(text: &str) -> [Option<&str>; 3] {
    let mut pieces = pieces(text);
    std::array::from_fn(|_| pieces.next())
}

/// Parses text that has digits and nothing else.
fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Returns the number, from 1, of a month's English name or its abbreviation.
pub fn month_by_name(text: &str) -> Option<i8> {
    let text = if text.eq_ignore_ascii_case("sept") { "sep" } else { text };
    let parsed = ["%b", "%B"].iter().find_map(|format| jiff::fmt::strtime::parse(format, text).ok());
    parsed?.month()
}

fn is_weekday(text: &str) -> bool {
    ["%a", "%A"].iter().any(|format| jiff::fmt::strtime::parse(format, text).is_ok())
}

/// Returns the position at which letters start, if that is after the one or two digits of a day.
fn month_after_day(text: &str) -> Option<usize> {
    text.find(|c: char| c.is_ascii_alphabetic()).filter(|start| (1..=2).contains(start))
}

/// Returns the seconds from 1970 to the start of the date in `text`.
fn midnight(text: &str, order: DateOrder) -> Option<f64> {
    let is_word = |field: &str| field.starts_with(char::is_alphabetic);
    let mut pieces = pieces(text).peekable();
    pieces.next_if(|first| is_word(first) && is_weekday(first));
    let (year, month, day) = match std::array::from_fn(|_| pieces.next()) {
        // SAS and Stata write dates as 01Mar2024.
        [Some(a), None, None, None] if month_after_day(a).is_some() => {
            let (day, rest) = a.split_at(month_after_day(a)?);
            let (month, year) = rest.split_at_checked(3)?;
            (year, month, day)
        }
        [Some(a), Some(b), None, None] if a.len() == 4 && b.len() > 2 && is_word(b) => (a, b, "1"),
        [Some(a), Some(b), None, None] if is_word(a) && a.len() > 2 && b.len() == 4 => (b, a, "1"),
        [Some(a), Some(b), None, None]
            if a.len() == 4 && b.len() == 2 && text.contains('-') && !is_word(b) =>
        {
            (a, b, "1")
        }
        [Some(a), Some(b), Some(c), None] => match order {
            _ if is_word(a) => (c, a, b),
            _ if a.len() == 4 && digits::<i16>(a).is_some() => (a, b, c),
            DateOrder::Ymd => (a, b, c),
            DateOrder::Mdy if !is_word(b) => (c, a, b),
            DateOrder::Dmy | DateOrder::Mdy => (c, b, a),
        },
        _ => return quarter(text),
    };
    let year = match (year.len(), digits::<i16>(year)?) {
        (4, year) => year,
        // POSIX puts the years from 69 on in the 1900s, and the others in the 2000s.
        (2, year) => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    start_of(year, digits(month).or_else(|| month_by_name(month))?, digits(day)?)
}

/// Parses `H:MM[:SS[.fff]] [AM|PM] [Z|UTC|+HH:MM]`, and returns the seconds from midnight and any offset from UTC.
fn clock(text: &str) -> Option<(f64, Option<i32>)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !matches!(c, ':' | '.' | ',')).unwrap_or(text.len());
    let mut parts = text[..end].splitn(3, ':');
    let mut hour: u32 = digits(parts.next()?)?;
    let minute: u32 = digits(parts.next().filter(|minute| minute.len() == 2)?)?;
    let second: f64 = match parts.next() {
        Some(second) => second.parse().or_else(|_| second.replace(',', ".").parse()).ok()?,
        None => 0.0,
    };
    let mut rest = text[end..].trim_start();
    if let Some(half) =
        ["am", "pm"].iter().position(|h| rest.get(..2).is_some_and(|r| r.eq_ignore_ascii_case(h)))
    {
        hour = (hour <= 12).then_some(hour % 12 + 12 * half as u32)?;
        rest = rest[2..].trim_start();
    }
    let offset = if rest.is_empty() { None } else { Some(offset(rest)?) };
    (minute < 60 && second < 61.0)
        .then(|| (f64::from(hour) * 3600.0 + f64::from(minute * 60) + second, offset))
}

/// Parses an offset from UTC such as `Z`, `GMT` or `+05:30`, and returns it in seconds.
fn offset(text: &str) -> Option<i32> {
    let text = ["Z", "z", "UTC", "GMT"].iter().find_map(|zone| text.strip_prefix(zone)).unwrap_or(text);
    if text.is_empty() {
        return Some(0);
    }
    let parsed =
        ["%:z", "%z", "%:::z"].iter().find_map(|format| jiff::fmt::strtime::parse(format, text).ok());
    Some(parsed?.offset()?.seconds())
}

/// Writes an instant in ISO 8601, to the microsecond. With `whole_days` and no offset, it writes only the date.
pub fn format_date(seconds: f64, offset: Option<i32>, whole_days: bool) -> Option<String> {
    // The whole seconds are kept apart, since their microseconds can be too many for an f64.
    let microseconds =
        i128::from(seconds.floor() as i64) * 1_000_000 + ((seconds - seconds.floor()) * 1e6).round() as i128;
    format_nanoseconds(microseconds * 1000, Axis::Date { offset }, whole_days)
}

/// Writes a date or a time of day with all its digits. It returns `None` beyond the year 9999.
pub fn format_nanoseconds(nanoseconds: i128, axis: Axis, whole_days: bool) -> Option<String> {
    const SECOND: i128 = 1_000_000_000;
    let Axis::Date { offset } = axis else {
        let (sign, size) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.abs());
        let (whole, fraction) = (size / SECOND, size % SECOND);
        let text =
            format!("{sign}{:02}:{:02}:{:02}.{fraction:09}", whole / 3600, whole / 60 % 60, whole % 60);
        return Some(text.trim_end_matches('0').trim_end_matches('.').to_owned());
    };
    let seconds =
        i64::try_from(nanoseconds.div_euclid(SECOND)).ok()?.checked_add(offset.unwrap_or(0).into())?;
    let since = SignedDuration::new(seconds, nanoseconds.rem_euclid(SECOND) as i32);
    let local = DateTime::from(EPOCH).checked_add(since).ok()?;
    Some(match offset {
        Some(0) => format!("{local}Z"),
        Some(east) => {
            let (sign, minutes) = (if east < 0 { '-' } else { '+' }, east.abs() / 60);
            format!("{local}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
        None if whole_days => local.date().to_string(),
        None => format!("{} {}", local.date(), local.time()),
    })
}

/// Writes seconds from midnight as `HH:MM:SS`, with any fraction. The hours may pass 24, as those of a stopwatch do.
pub fn format_time_of_day(seconds: f64) -> String {
    format_nanoseconds(i128::from((seconds * 1e6).round() as u64) * 1000, Axis::TimeOfDay, false)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds that `date -u -d 2024-03-14 +%s` prints.
    const MARCH_14: f64 = 1_710_374_400.0;

    #[test]
    fn spellings_of_one_moment_agree() {
        for text in [
            "2024-03-14T13:30",
            "2024-03-14 13:30:00.000",
            "2024/3/14 1:30 PM",
            "14.03.2024 13:30",
            "14/03/24 13:30",
            "14/03/2024 13.30.00",
            "14.03.2024 13.30",
            "14 Mar 2024 13:30",
            "March 14, 2024 13:30",
            "Thu, 14 Mar 2024 13:30:00 GMT",
            "14th March 2024 13:30",
            "14MAR2024 13:30",
            "14\u{a0}Mar\u{a0}2024 13:30",
            "2024-03-14T13:30:00Z",
            "2024-03-14 13:30:00 UTC",
            "2024-03-14T19:00:00+05:30",
            "2024-03-14 08:30:00-0500",
            "2024-03-15 00:30:00+11",
        ] {
            assert_eq!(
                DateOrder::Dmy.read(text).map(|read| read.0),
                Some(MARCH_14 + 13.5 * 3600.0),
                "{text}"
            );
        }
    }

    #[test]
    fn stamps_and_quarters_are_read_and_written_in_their_own_form() {
        assert_eq!(stamp("202403141330"), Some(MARCH_14 + 13.5 * 3600.0));
        assert_eq!(stamp("2024031324"), Some(MARCH_14));
        assert!(
            ["20230229", "2023013", "1710374400", "202401012460", "2024é1"]
                .iter()
                .all(|text| stamp(text).is_none())
        );
        let april = MARCH_14 + 18.0 * DAY;
        for (neighbour, text) in [
            ("2019-Q1", "2024-Q2"),
            ("2019Q4", "2024Q2"),
            ("Q3 2019", "Q2 2024"),
            ("201901", "202404"),
            ("2019-01", "2024-04"),
        ] {
            assert_eq!(format_short(april, neighbour).unwrap(), text);
            assert_eq!(format_short(MARCH_14, neighbour), None);
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "2023-02-29",
            "2024-03-14 25:00",
            "12:60",
            "13:00 PM",
            "1.5",
            "2024-03-14 10:00 EST",
            "é:00",
            ":",
        ] {
            assert_eq!(DateOrder::Dmy.read(text), None, "{text}");
        }
    }

    #[test]
    fn times_are_written_to_read_back() {
        assert_eq!(format_date(MARCH_14, None, true).unwrap(), "2024-03-14");
        assert_eq!(format_date(MARCH_14 + 0.25, None, false).unwrap(), "2024-03-14 00:00:00.25");
        assert_eq!(format_date(MARCH_14, Some(3600), false).unwrap(), "2024-03-14T01:00:00+01:00");
        assert_eq!(format_time_of_day(36_600.0), "10:10:00");
    }
}
