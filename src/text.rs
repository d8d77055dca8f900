//! Puts a user's text into messages safely.

use crate::mention;

/// The most characters of a text that a message quotes.
const MOST_CHARACTERS: usize = 60;
/// The most names that a message lists.
const MOST_NAMES: usize = 20;

/// Returns the text with its control characters escaped, so that a terminal will not obey them.
///
/// Messages and scores are escaped already. The names in a [`Table`](crate::Table) stay as they were typed.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Returns a user's text for a message: in quotes, on one line, cut short, and escaped if it could be taken for the
/// name of an option.
pub fn quoted(text: &str) -> String {
    let (shown, ellipsis) =
        text.char_indices().nth(MOST_CHARACTERS).map_or((text, ""), |(end, _)| (&text[..end], "..."));
    // A later backtick of the message could close an option that the text opens.
    let could_mention = !mention::options(&format!("{shown}`")).is_empty();
    format!(
        "\"{}{ellipsis}\"",
        if could_mention { mention::escaped(&printable(shown)) } else { printable(shown) }
    )
}

/// Returns the first few names, quoted and joined by commas, with a count of any others.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(MOST_NAMES).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
