//! Tells flags, IDs and codes from quantities, among columns of whole numbers.

/// The most distinct values that are tracked. A column with more is a quantity, unless its name says that they are IDs.
const MOST_LEVELS: usize = 64;
/// The most distinct values in a column of states or codes.
const FEW_LEVELS: usize = 12;
/// The fewest rows from which a column is judged by its values.
const LEAST_ROWS: usize = 12;
/// The number of readings from which a level is common, and so is not part of the thin tail of a count.
const COMMON: usize = 5;
/// The distance between two levels, in steps of the column, from which they have a hole between them. Converted units,
/// such as whole degrees Celsius in Fahrenheit, leave distances of up to two.
const APART: f64 = 3.0;
/// A column of many levels holds IDs if fewer than one in this many of the values in its range occur.
const SPARSE: f64 = 100.0;
/// The least mean length of a state, in rows. The values of a count change more often.
const LASTING: usize = 3;
/// States skip a level in at least one of this many changes. A slow measurement passes through every level.
const CHANGES_PER_SKIP: usize = 5;

/// Words that start or end the name of a column of IDs.
const ID_WORDS: [&str; 9] = ["id", "uid", "code", "serial", "zip", "postcode", "sku", "rec", "recno"];
/// Words that end the name of a column of states.
const STATE_WORDS: [&str; 9] = ["flag", "qc", "status", "state", "type", "mode", "class", "category", "kind"];
/// Words that show a quantity, which may well take only a few values.
const QUANTITY_WORDS: &str = "amount calls cases cost count counts current demand depth flow height kw kwh level load mm n \
    num orders power precip pressure price qty quantity rain rainfall rate rpm sales setpoint sold speed stock temp \
    temperature total units visits voltage volts volume watts weight";

/// The kinds of column whose numbers are names, so that a value between two of them means nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nominal {
    Flag,
    Ids,
    Codes,
}

/// One distinct value of a column.
#[derive(Debug, Clone, Copy)]
struct Level {
    value: f64,
    /// The number of rows that have the value.
    readings: usize,
    /// The number of runs of consecutive readings that have the value.
    runs: usize,
}

/// The distinct numbers of a column, gathered in the order of its rows.
#[derive(Debug, Clone, Default)]
pub struct Levels {
    has_fractions: bool,
    /// The levels in rising order. The list stops growing at one more than `MOST_LEVELS`.
    levels: Vec<Level>,
    /// The previous reading.
    last: Option<f64>,
    /// The number of changes that jumped over a level that had already occurred.
    skips: usize,
}

impl Levels {
    /// Counts the column's next reading.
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

    /// Returns the kind of nominal column that this is, or `None` for a count or a measurement. `name` is the column's
    /// name, and `missing` is the number of its missing cells.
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
            // In a flag with one value, an empty cell means "no".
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

    /// Returns the greatest common divisor of the differences between levels.
    fn step(&self) -> f64 {
        self.levels
            .windows(2)
            .map(|pair| pair[1].value - pair[0].value)
            .fold(0.0, super::step::common_divisor)
    }

    /// Returns whether two common levels have a range between them in which no value occurs.
    fn has_hole(&self) -> bool {
        let apart = APART * self.step();
        let is_hole = |pair: &[Level]| {
            pair[1].value - pair[0].value >= apart && pair.iter().all(|level| level.readings >= COMMON)
        };
        self.levels.windows(2).any(is_hole)
    }

    /// Returns whether the levels behave as states: each lasts for some rows, and changes often skip a level.
    fn has_states(&self) -> bool {
        let changes = self.levels.iter().map(|level| level.runs).sum::<usize>() - 1;
        self.levels.iter().all(|level| level.readings >= LASTING * level.runs)
            && CHANGES_PER_SKIP * self.skips >= changes
    }
}

/// Returns the words of a name such as `site_id`, `Site ID` or `siteId`, in lower case.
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
