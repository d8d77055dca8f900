//! The options that a message refers to.
//!
//! The library writes an option as its name in backticks, such as `` `max_gap` ``, or with a value, such as `` `na=-9999` ``. Each front
//! end then spells it as its users would type it. A user's own text is [escaped](crate::text::quoted) so that it never counts as one.

use std::fmt::Display;

/// The options that messages refer to. Each has this name in every front end that offers it.
const OPTIONS: &[&str] = &[
    "above",
    "aggregate",
    "angle",
    "at",
    "bounds",
    "categorical",
    "cell",
    "choose",
    "context",
    "crs",
    "dates",
    "decimal",
    "draws",
    "encoding",
    "every",
    "gp",
    "grid",
    "groups",
    "helpers",
    "horizon",
    "init",
    "joint",
    "leave_out",
    "limit",
    "log",
    "max_gap",
    "maximise",
    "minimise",
    "na",
    "neighbours",
    "no_stamps",
    "observed",
    "per",
    "period",
    "pixels",
    "plot",
    "quantiles",
    "reach",
    "resume",
    "scale",
    "series",
    "sheet",
    "size",
    "sphere",
    "step",
    "time",
    "together",
    "wide",
    "window",
    "within",
    "x",
    "y",
];

/// An option that an error, a warning or a note refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mention<'a> {
    /// Its name, such as `max_gap`.
    pub option: &'static str,
    /// The value that is suggested or at fault. A list has commas, and a setting for one column is `COLUMN=VALUE`.
    pub value: Option<&'a str>,
}

impl<'a> Mention<'a> {
    /// Returns the option that `text` starts with, and the text after it.
    fn starting(text: &'a str) -> Option<(Self, &'a str)> {
        let (inside, rest) = text.strip_prefix('`')?.split_once('`')?;
        let (name, value) =
            inside.split_once('=').map_or((inside, None), |(name, value)| (name, Some(value)));
        Some((Self { option: OPTIONS.iter().find(|option| **option == name)?, value }, rest))
    }
}

/// Returns a message with each option in it replaced by what `spell` gives.
///
/// ```
/// let message = "if it is no reading, give `na=-9999`";
/// let for_a_form = cnp_wgpu::respell(message, |mention| format!("the field {}", mention.option));
/// assert_eq!(for_a_form, "if it is no reading, give the field na");
/// ```
pub fn respell<'a>(mut message: &'a str, mut spell: impl FnMut(Mention<'a>) -> String) -> String {
    let mut spelled = String::new();
    while let Some(start) = message.find('`') {
        spelled += &message[..start];
        let (text, rest) = match Mention::starting(&message[start..]) {
            Some((mention, rest)) => (spell(mention), rest),
            None => ("`".into(), &message[start + 1..]),
        };
        spelled += &text;
        message = rest;
    }
    spelled + message
}

/// Returns the names of the options in a message, each once and in order.
pub fn options(message: &str) -> Vec<&'static str> {
    let mut names = Vec::new();
    respell(message, |mention| {
        names.extend(Some(mention.option).filter(|option| !names.contains(option)));
        String::new()
    });
    names
}

/// Returns an option with a value that holds a user's text, as it stands in a message.
pub fn with_value(option: &str, value: impl Display) -> String {
    format!("`{option}={}`", escaped(&crate::printable(&value.to_string())))
}

pub fn escaped(text: &str) -> String {
    text.replace('`', "\\u{60}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::quoted;

    #[test]
    fn only_the_librarys_own_options_are_respelled() {
        let spell =
            |message: &str| respell(message, |mention| format!("<{} {:?}>", mention.option, mention.value));
        assert_eq!(
            spell("`general` takes `x`, ` or `na=a=1`"),
            "`general` takes <x None>, ` or <na Some(\"a=1\")>"
        );
        for name in ["`x`", "a`b", "`y=", "5\" pipe"] {
            let message = format!("{} needs `log` or {}", quoted(name), with_value("bounds", name));
            assert_eq!(options(&message), ["log", "bounds"], "{message}");
        }
        assert_eq!(quoted("a`b"), "\"a`b\"");
    }
}
