//! Tells flags, IDs and codes from quantities, among columns of whole numbers.

/// A column with more distinct values is a quantity, unless its name says that they are IDs.
const MOST_LEVELS: usize = 64;
/// Up to so many distinct values may be the states of something.
const FEW_LEVELS: usize = 12;
/// Fewer rows show nothing by their values.
const LEAST_ROWS: usize = 12;
/// A level with so many readings is no part of a count's thin tail.
const COMMON: usize = 5;
/// Levels are apart if they are so many of the column's steps from each other. Converted units, such as whole degrees
/// Celsius in Fahrenheit, are up to two.
const APART: f64 = 3.0;
/// Many levels are IDs if fewer than one in so many of the values between them occur.
const SPARSE: f64 = 100.0;
/// A state lasts so many rows on average, where a count's values come and go.
const LASTING: usize = 3;

/// Words that start or end the name of a column of IDs.
const ID_WORDS: [&str; 9] = ["id", "uid", "code", "serial", "zip", "postcode", "sku", "rec", "recno"];
/// Words that end the name of a column of states.
const STATE_WORDS: [&str; 9] = ["flag", "qc", "status", "state", "type", "mode", "class", "category", "kind"];
/// Words that show a quantity, which may well take only a few values.
const QUANTITY_WORDS: &str = "amount calls cases cost count counts current demand depth flow height kw kwh level load mm n \
    num orders power precip pressure price qty quantity rain rainfall rate rpm sales setpoint sold speed stock temp \
    temperature total units visits voltage volts volume watts weight";

/// What a column holds that has no values between those that occur.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nominal {
    Flag,
    Ids,
    Codes,
}

#[derive(Debug, Clone, Copy)]
struct Level {
    value: f64,
    readings: usize,
    runs: usize,
}

/// The distinct numbers of a column, gathered in the order of its rows.
#[derive(Debug, Clone, Default)]
pub struct Levels {
    has_fractions: bool,
    /// In rising order. It stops growing at one more than `MOST_LEVELS`.
    levels: Vec<Level>,
    last: Option<f64>,
    /// How often a reading passed over a level that had occurred.
    skips: usize,
}

impl Levels {
    pub fn add(&mut self, value: f64) {
        self.has_fractions |= value.fract() != 0.0;
        if self.has_fractions || self.levels.len() > MOST_LEVELS {
            return;
        }
        let place = self.levels.partition_point(|level| level.value < value);
        if self.levels.get(place).is_none_or(|level| level.value != value) {
            self.levels.insert(place, Level { value, readings: 0, runs: 0 });
        }
        let last = self.last.replace(value);
        self.levels[place].readings += 1;
        self.levels[place].runs += usize::from(last != Some(value));
        let beside = &self.levels[place.saturating_sub(1)..self.levels.len().min(place + 2)];
        self.skips += usize::from(last.is_some_and(|last| beside.iter().all(|level| level.value != last)));
    }

    /// `None` for a count or a measurement. The column has this `name`, and so many `missing` cells.
    pub fn nominal(&self, name: &str, missing: usize) -> Option<Nominal> {
        let (words, levels) = (words(name), &self.levels[..]);
        let is_among =
            |word: Option<&String>, list: &[&str]| word.is_some_and(|word| list.contains(&&word[..]));
        let readings: usize = levels.iter().map(|level| level.readings).sum();
        let is_quantity = QUANTITY_WORDS.split(' ').any(|quantity| words.iter().any(|word| word == quantity));
        if self.has_fractions || levels.is_empty() {
            return None;
        }
        if is_among(words.last(), &ID_WORDS) || (is_among(words.first(), &ID_WORDS) && !is_quantity) {
            return Some(Nominal::Ids);
        }
        if is_among(words.last(), &STATE_WORDS) && levels.len() <= FEW_LEVELS {
            return Some(Nominal::Codes);
        }
        if is_quantity || readings + missing < LEAST_ROWS || levels.len() > MOST_LEVELS {
            return None;
        }
        match levels {
            // An empty cell then means "no".
            [only] => (only.value == 1.0 || missing >= readings).then_some(Nominal::Flag),
            [low, high] if (low.value, high.value) == (0.0, 1.0) => Some(Nominal::Flag),
            // A steady measurement flickers between two values such as 20 and 21.
            [low, high] => (low.readings.min(high.readings) >= COMMON
                && (high.value - low.value > 1.0 || low.value == 1.0))
                .then_some(Nominal::Codes),
            _ if levels.len() <= FEW_LEVELS => {
                (self.has_hole() || self.has_states()).then_some(Nominal::Codes)
            }
            [first, .., last] => (readings >= COMMON * levels.len()
                && last.value - first.value > SPARSE * self.step() * levels.len() as f64)
                .then_some(Nominal::Ids),
            [] => None,
        }
    }

    /// The greatest common divisor of the differences between levels.
    fn step(&self) -> f64 {
        self.levels
            .windows(2)
            .map(|pair| pair[1].value - pair[0].value)
            .fold(0.0, super::step::common_divisor)
    }

    /// Whether values never occur between two that often do.
    fn has_hole(&self) -> bool {
        let apart = APART * self.step();
        let is_hole = |pair: &[Level]| {
            pair[1].value - pair[0].value >= apart && pair.iter().all(|own| own.readings >= COMMON)
        };
        self.levels.windows(2).any(is_hole)
    }

    /// Whether each value lasts, and a fifth of the changes skip a level, which a slow measurement passes through.
    fn has_states(&self) -> bool {
        let changes = self.levels.iter().map(|level| level.runs).sum::<usize>() - 1;
        self.levels.iter().all(|level| level.readings >= LASTING * level.runs) && 5 * self.skips >= changes
    }
}

/// Those of `site_id`, `Site ID` or `siteId`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower = letter.is_lowercase();
    }
    spaced
        .split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    fn judged(name: &str, missing: usize, value: impl FnMut(usize) -> f64) -> Option<Nominal> {
        let mut levels = Levels::default();
        (0..300).map(value).for_each(|value| levels.add(value));
        levels.nominal(name, missing)
    }

    #[test]
    fn flags_ids_and_codes_show_in_their_values() {
        assert_eq!(judged("door", 4, |_| 1.0), Some(Nominal::Flag));
        assert_eq!(judged("fault", 900, |_| 17.0), Some(Nominal::Flag));
        assert_eq!(judged("valve", 4, |row| f64::from(row % 70 == 0)), Some(Nominal::Flag));
        assert_eq!(judged("site", 4, |row| if row < 90 { 12.0 } else { 340.0 }), Some(Nominal::Codes));
        assert_eq!(judged("sky", 4, |row| [0.0, 2.0, 3.0, 9.0][row % 4]), Some(Nominal::Codes));
        assert_eq!(judged("fan", 4, |row| (row / 10 % 3) as f64), Some(Nominal::Codes));
        assert_eq!(judged("driver", 4, |row| ((row % 30).pow(3) + 50_000) as f64), Some(Nominal::Ids));
    }

    #[test]
    fn a_name_settles_what_the_values_leave_open() {
        for name in ["order_id", "OrderID", "orderId", "ID", "id station", "weather code"] {
            assert_eq!(judged(name, 4, |row| row as f64), Some(Nominal::Ids), "{name}");
        }
        for name in ["humid", "grid", "state_of_charge", "charge_state", "id_count"] {
            assert_eq!(judged(name, 4, |row| row as f64), None, "{name}");
        }
        assert_eq!(judged("power_mode", 4, |row| (row % 3) as f64), Some(Nominal::Codes));
        assert_eq!(judged("unit_price", 4, |row| [5.0, 19.0, 999.0][row / 100]), None);
        assert_eq!(judged("units sold", 4, |row| f64::from(row % 9 == 0)), None);
    }

    #[test]
    fn counts_and_whole_measurements_are_quantities() {
        let mut random = Random::new(0, 0);
        for chance in [0.01, 0.03, 0.1, 0.5] {
            assert_eq!(judged("a", 4, |_| (0..40).filter(|_| random.chance(chance)).count() as f64), None);
        }
        let celsius = |row: usize| (20.0 + 3.0 * (row as f64 / 25.0).sin()).round();
        assert_eq!(judged("a", 4, celsius), None);
        assert_eq!(judged("a", 4, |row| (1.8 * celsius(row) + 32.0).round()), None);
        assert_eq!(judged("a", 4, |row| 10.0 * celsius(row)), None);
        assert_eq!(judged("a", 4, |row| (20 + row / 40 % 2) as f64), None);
        assert_eq!(judged("a", 4, |_| 230.0), None);
        assert_eq!(judged("a", 4, |row| [0.0, 0.5, 4.0][row % 3]), None);
    }
}
