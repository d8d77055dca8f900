//! Parsers for the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use cnp_wgpu::images::Choice;
use cnp_wgpu::{Aggregate, DateOrder, Decimal, Protocol};

pub const AGGREGATES: [(&str, Aggregate); 3] =
    [("mean", Aggregate::Mean), ("local", Aggregate::Local), ("neighbours", Aggregate::Neighbours)];
pub const DECIMALS: [(&str, Decimal); 2] = [("point", Decimal::Point), ("comma", Decimal::Comma)];
pub const DATE_ORDERS: [(&str, DateOrder); 3] =
    [("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];

/// Returns a parser that takes one of these names and gives its value.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    values: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let (names, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    PossibleValuesParser::new(names.clone()).try_map(move |name| {
        names.iter().position(|known| *known == name).map(|i| values[i]).ok_or("no such value")
    })
}

pub fn aggregates() -> impl TypedValueParser<Value = Aggregate> {
    one_of(AGGREGATES)
}

pub fn protocols() -> impl TypedValueParser<Value = Protocol> {
    one_of(Protocol::ALL.iter().map(|&protocol| (protocol.name(), protocol)))
}

/// Returns the parser of how an image's pixels are chosen.
pub fn choices() -> impl TypedValueParser<Value = Choice> {
    one_of([("random", Choice::Random), ("variance", Choice::Variance)])
}

/// Parses a number strictly between 0 and 1.
pub fn probability(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|&p| p > 0.0 && p < 1.0)
        .ok_or("expected a probability between 0 and 1, such as 0.05")
}

/// Parses `LO:HI`, the least and greatest size of a context.
pub fn context_sizes(text: &str) -> Result<[usize; 2], &'static str> {
    let sizes =
        text.split_once(':').and_then(|(low, high)| Some([low.parse::<u32>().ok()?, high.parse().ok()?]));
    let sizes =
        sizes.filter(|[low, high]| low <= high && *high > 0).map(|sizes| sizes.map(|size| size as usize));
    sizes.ok_or("expected two whole numbers in order, such as 1:20")
}
