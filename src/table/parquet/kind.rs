//! Converts a stored value to a number or to exact text, and a computed cell back to a stored value.

use arrow_format::ipc as arrow;
use half::f16;
use jiff::tz::TimeZone;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::data_type::Int96;
use parquet::schema::types::Type as Node;

use super::leaf::Value;
use super::period::Period;
use crate::Axis;
use crate::table::convention::Convention;
use crate::table::number::{Missing, format_number};
use crate::table::time::{format_nanoseconds, offset_in};
use crate::table::{Cell, DateOrder};

/// One second in nanoseconds.
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// The Julian day of 1 January 1970, from which INT96 counts.
const JULIAN_EPOCH: i128 = 2_440_588;
/// The least number of 16 digits. An f64 prints any number of up to 15 digits as it was written.
const EXACT_DIGITS_LIMIT: u128 = 1_000_000_000_000_000;
/// The exponent of the greatest power of ten that an f64 holds exactly.
const MAX_EXACT_POWER: u32 = 22;
/// The axis of times that are stored in UTC, as opposed to local times with no zone.
const INSTANT: Axis = Axis::Date { offset: Some(0) };

/// What the stored values of a leaf mean.
#[derive(Clone, Copy)]
pub enum Kind {
    Boolean,
    Float,
    Integer {
        bits: u32,
        is_signed: bool,
    },
    /// A whole number of units of `10^-scale`.
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// A whole number of ticks, each `tick` nanoseconds long.
    Time {
        tick: i128,
        axis: Axis,
    },
    Period(Period),
    Text,
    Uuid,
    Binary,
}

impl Kind {
    /// Returns the kind of a leaf, from its Parquet type and from its Arrow field if it has one.
    pub fn of(leaf: &Node, arrow: Option<&arrow::Field>) -> Self {
        if let Some(period) = arrow.and_then(Period::of) {
            return Self::Period(period);
        }
        let (info, physical) = (leaf.get_basic_info(), leaf.get_physical_type());
        let arrow = arrow.and_then(|field| field.type_.as_ref());
        let is_zoned = matches!(arrow, Some(arrow::Type::Timestamp(time)) if time.timezone.is_some());
        let date = |is_instant: bool| if is_instant { INSTANT } else { Axis::Date { offset: None } };
        let time = |tick: i128, axis: Axis| Self::Time { tick, axis };
        let tick = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let integer = |bits: u32, is_signed: bool| Self::Integer { bits, is_signed };
        // Each logical type that is not named here comes with a converted type, the older kind of annotation.
        match (info.logical_type_ref(), info.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) => {
                time(tick(&stamp.unit), date(stamp.is_adjusted_to_u_t_c))
            }
            (Some(LogicalType::Time(clock)), _) => time(tick(&clock.unit), Axis::TimeOfDay),
            (Some(LogicalType::Float16), _) => Self::Float,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            (_, ConvertedType::DECIMAL) => Self::Decimal {
                precision: leaf.get_precision().clamp(1, 38) as u32,
                scale: leaf.get_scale().clamp(0, 1000) as u32,
            },
            (_, ConvertedType::DATE) => time(DAY, date(false)),
            (_, ConvertedType::TIME_MILLIS) => time(1_000_000, Axis::TimeOfDay),
            (_, ConvertedType::TIME_MICROS) => time(1000, Axis::TimeOfDay),
            (_, ConvertedType::TIMESTAMP_MILLIS) => time(1_000_000, INSTANT),
            (_, ConvertedType::TIMESTAMP_MICROS) => time(1000, INSTANT),
            (_, ConvertedType::INT_8) => integer(8, true),
            (_, ConvertedType::INT_16) => integer(16, true),
            (_, ConvertedType::UINT_8) => integer(8, false),
            (_, ConvertedType::UINT_16) => integer(16, false),
            (_, ConvertedType::UINT_32) => integer(32, false),
            (_, ConvertedType::UINT_64) => integer(64, false),
            _ => match (physical, arrow) {
                (Physical::BOOLEAN, _) => Self::Boolean,
                (Physical::FLOAT | Physical::DOUBLE, _) => Self::Float,
                (Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, _) => Self::Binary,
                (Physical::INT96, _) => time(1, date(is_zoned)),
                // Arrow stores the times that Parquet has no type for as plain integers.
                (_, Some(arrow::Type::Timestamp(stamp))) => time(arrow_tick(stamp.unit), date(is_zoned)),
                (_, Some(arrow::Type::Duration(length))) => time(arrow_tick(length.unit), Axis::TimeOfDay),
                (_, Some(arrow::Type::Time(clock))) => time(arrow_tick(clock.unit), Axis::TimeOfDay),
                (Physical::INT64, Some(arrow::Type::Date(_))) => time(1_000_000, date(false)),
                (Physical::INT64, _) => integer(64, true),
                (Physical::INT32, _) => integer(32, true),
            },
        }
    }

    /// Returns whether the values are times that are stored in UTC.
    pub fn is_instant(self) -> bool {
        self.axis() == Some(INSTANT)
    }

    /// Returns the axis that the values lie on, or `None` if they are neither numbers nor times.
    pub fn axis(self) -> Option<Axis> {
        match self {
            Self::Float | Self::Integer { .. } | Self::Decimal { .. } => Some(Axis::Number),
            Self::Time { axis, .. } => Some(axis),
            Self::Period(_) => Some(Axis::Date { offset: None }),
            Self::Boolean | Self::Text | Self::Uuid | Self::Binary => None,
        }
    }

    /// Returns a value as the nearest f64, with times in seconds and NaN for null. Returns `None` for text, and for a
    /// value that a table cannot hold.
    #[inline]
    pub fn number(self, value: &Value) -> Option<f64> {
        let number = match (self, value) {
            (Self::Float, &Value::Double(value)) => return Some(value),
            (_, Value::Null) => return self.axis().map(|_| f64::NAN),
            // Going through the shortest text gives 0.1, as it was typed, and not 0.10000000149.
            (Self::Float, &Value::Float(value)) => ryu::Buffer::new().format(value).parse().ok()?,
            (Self::Float, Value::Bytes(bytes)) => f16::from_le_bytes(bytes.data().try_into().ok()?).to_f64(),
            (Self::Integer { .. }, _) => self.count(value)? as f64,
            (Self::Decimal { scale, .. }, _) => match self.count(value) {
                Some(units) if units.unsigned_abs() < EXACT_DIGITS_LIMIT && scale <= MAX_EXACT_POWER => {
                    units as f64 / 10f64.powi(scale as i32)
                }
                _ => self.digits(value)?.parse().ok()?,
            },
            (Self::Time { tick, .. }, _) => seconds(self.count(value)? * tick),
            (Self::Period(period), _) => {
                Some(period.start(self.count(value)? as f64)).filter(|start| !start.is_nan())?
            }
            _ => return None,
        };
        (number.is_nan() || self.axis()?.range().contains(&number)).then_some(number)
    }

    /// Returns the exact text of a number or a time, if its [`number`](Self::number) would lose digits.
    pub fn exact(self, value: &Value, zone: Option<&TimeZone>) -> Option<String> {
        match self {
            Self::Integer { .. } | Self::Decimal { .. } => {
                let is_short =
                    self.count(value).is_some_and(|units| units.unsigned_abs() < EXACT_DIGITS_LIMIT);
                let digits = if is_short { None } else { self.digits(value) }?;
                (digits != format_number(self.number(value)?, &mut ryu::Buffer::new())).then_some(digits)
            }
            Self::Time { tick, .. } => {
                let nanoseconds = self.count(value)? * tick;
                // Seconds in an f64 keep microseconds for about 140 years each way.
                let finest = if nanoseconds.abs() < SECOND << 32 { 1000 } else { SECOND };
                (nanoseconds % finest != 0).then(|| self.text(value, zone))
            }
            _ => None,
        }
    }

    /// Returns any value as text that loses nothing. Bytes that are not text become hexadecimal.
    pub fn text(self, value: &Value, zone: Option<&TimeZone>) -> String {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let text = match (self, value) {
            (_, Value::Null) => None,
            (_, Value::Boolean(truth)) => Some(truth.to_string()),
            (Self::Float, _) => self.number(value).map(|number| Axis::Number.format(number, false)),
            (Self::Time { tick, axis }, _) => self.count(value).and_then(|count| {
                let offset = zone.map_or(0, |zone| offset_in(zone, seconds(count * tick)));
                let local = if axis == INSTANT { Axis::Date { offset: Some(offset) } } else { axis };
                let text = |axis| format_nanoseconds(count * tick, axis, tick == DAY);
                text(local).or_else(|| text(axis)).or_else(|| self.digits(value))
            }),
            (Self::Integer { .. } | Self::Decimal { .. } | Self::Period(_), _) => self.digits(value),
            (Self::Text, Value::Bytes(bytes)) => {
                Some(str::from_utf8(bytes.data()).map_or_else(|_| hex(bytes.data()), String::from))
            }
            (Self::Uuid, Value::Bytes(bytes)) if bytes.len() == 16 => {
                Some([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes.data()[group])).join("-"))
            }
            (_, Value::Bytes(bytes)) => Some(hex(bytes.data())),
            _ => None,
        };
        text.unwrap_or_default()
    }

    /// Returns the whole number that is stored, if it fits in 128 bits.
    #[inline]
    fn count(self, value: &Value) -> Option<i128> {
        let is_signed = !matches!(self, Self::Integer { is_signed: false, .. });
        Some(match *value {
            Value::Int32(count) if is_signed => count.into(),
            Value::Int32(count) => count.cast_unsigned().into(),
            Value::Int64(count) if is_signed => count.into(),
            Value::Int64(count) => count.cast_unsigned().into(),
            Value::Int96(ref time) => {
                let &[low, high, day] = time.data() else { return None };
                let clock = (u64::from(high) << 32 | u64::from(low)).cast_signed();
                (i128::from(day.cast_signed()) - JULIAN_EPOCH) * DAY + i128::from(clock)
            }
            Value::Bytes(ref bytes) if bytes.len() <= 16 => {
                let sign = -i128::from(*bytes.data().first()? >> 7);
                bytes.data().iter().fold(sign, |count, &byte| count << 8 | i128::from(byte))
            }
            _ => return None,
        })
    }

    /// Returns all digits of a whole or decimal number, without the trailing zeros of a fraction.
    fn digits(self, value: &Value) -> Option<String> {
        let units = match (self.count(value), value) {
            (Some(units), _) => units.to_string(),
            (None, Value::Bytes(bytes)) if bytes.len() <= 512 => {
                BigInt::from_signed_bytes_be(bytes.data()).to_string()
            }
            _ => return None,
        };
        let Self::Decimal { scale: scale @ 1.., .. } = self else { return Some(units) };
        let (sign, units) = units.split_at(units.starts_with('-').into());
        let units = format!("{units:0>width$}", width = scale as usize + 1);
        let (whole, fraction) = units.split_at(units.len() - scale as usize);
        Some(format!("{sign}{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').into())
    }

    /// Converts a computed cell to a value of `leaf`. See [`Column::store`](super::column::Column::store).
    pub fn store(self, leaf: &Node, cell: Cell, may_round: bool) -> Option<Value> {
        let number = match (self, cell) {
            (Self::Text, _) => return Some(Value::Bytes(cell.text().as_bytes().into())),
            (Self::Uuid | Self::Binary, _) | (Self::Boolean, Cell::Number { .. }) => return None,
            (_, Cell::Number { value, .. }) => value,
            (_, Cell::Text(text)) if Missing::new(&[]).is_text(text.trim()) => return Some(Value::Null),
            (Self::Boolean, Cell::Text(text)) => return text.to_lowercase().parse().ok().map(Value::Boolean),
            // The text is parsed directly, because an f64 would lose the last digits of a long integer.
            (Self::Integer { bits: 64, is_signed: true }, Cell::Text(text))
                if text.trim().parse::<i64>().is_ok() =>
            {
                return text.trim().parse().ok().map(Value::Int64);
            }
            (Self::Time { .. } | Self::Period(_), Cell::Text(text)) => DateOrder::Ymd.read(text)?.0,
            (_, Cell::Text(text)) => text.parse().ok()?,
        };
        let count = match self {
            Self::Float => {
                return Some(match leaf.get_physical_type() {
                    Physical::DOUBLE => Value::Double(number),
                    Physical::FLOAT => Value::Float(number.clamp(f32::MIN.into(), f32::MAX.into()) as f32),
                    _ => {
                        let short = f16::from_f64(number).clamp(f16::MIN, f16::MAX);
                        Value::Bytes(short.to_le_bytes().to_vec().into())
                    }
                });
            }
            Self::Integer { bits, is_signed } => {
                let least = if is_signed { -(1i128 << (bits - 1)) } else { 0 };
                (number.round() as i128).clamp(least, least + (1 << bits) - 1)
            }
            Self::Decimal { precision, scale } => {
                // Going through text keeps 0.1 from becoming 0.100000000000000005 in a column of 18 decimals.
                let shortest = format!("{number}");
                let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
                let units = format!("{whole}{fraction:0<width$}", width = scale as usize).parse().ok();
                let units = units.filter(|_| fraction.len() <= scale as usize);
                let most = 10i128.pow(precision) - 1;
                units.unwrap_or((number * 10f64.powi(scale as i32)).round() as i128).clamp(-most, most)
            }
            // In an f64 of seconds since 1970, a recent time's digits below a microsecond are rounding error.
            Self::Time { tick, .. } => ((number * 1e6).round() as i128).checked_mul(1000)?.div_euclid(tick),
            Self::Period(period) => period.number(number)? as i128,
            Self::Boolean | Self::Text | Self::Uuid | Self::Binary => return None,
        };
        let value = stored(leaf, count)?;
        let fits = |kept: f64| may_round || (kept - number).abs() < 1e-6;
        self.number(&value).is_some_and(fits).then_some(value)
    }
}

/// Converts a whole number to a leaf's physical type. A number that is too large wraps around, which is how unsigned
/// integers are stored.
fn stored(leaf: &Node, count: i128) -> Option<Value> {
    Some(match *leaf {
        Node::PrimitiveType { physical_type: Physical::INT32, .. } => Value::Int32(count as i32),
        Node::PrimitiveType { physical_type: Physical::INT64, .. } => Value::Int64(count as i64),
        Node::PrimitiveType { physical_type: Physical::INT96, .. } => {
            let (mut time, clock) = (Int96::new(), count.rem_euclid(DAY));
            time.set_data(clock as u32, (clock >> 32) as u32, (count.div_euclid(DAY) + JULIAN_EPOCH) as u32);
            Value::Int96(time)
        }
        Node::PrimitiveType { physical_type: Physical::FIXED_LEN_BYTE_ARRAY, type_length, .. } => {
            let bytes = (0..type_length).rev().map(|byte| (count >> (8 * byte).min(127)) as u8);
            Value::Bytes(Vec::from_iter(bytes).into())
        }
        Node::PrimitiveType { .. } => Value::Bytes(BigInt::from(count).to_signed_bytes_be().into()),
        Node::GroupType { .. } => return None,
    })
}

fn seconds(nanoseconds: i128) -> f64 {
    match i64::try_from(nanoseconds) {
        // Dividing 128 bits is slow.
        Ok(short) => (short / SECOND as i64) as f64 + (short % SECOND as i64) as f64 / 1e9,
        Err(_) => (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / 1e9,
    }
}

/// Returns the length of an Arrow time unit in nanoseconds.
fn arrow_tick(unit: arrow::TimeUnit) -> i128 {
    match unit {
        arrow::TimeUnit::Second => SECOND,
        arrow::TimeUnit::Millisecond => 1_000_000,
        arrow::TimeUnit::Microsecond => 1000,
        arrow::TimeUnit::Nanosecond => 1,
    }
}
