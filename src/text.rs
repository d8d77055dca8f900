//! A user's text as it stands in a message.

use crate::mention;

/// A user's text with its control characters escaped, so that it cannot steer a terminal. Messages and
/// scores have it so already; names in a [`Table`](crate::Table) stay as typed.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Returns a user's text as it stands in a message: in quotes, on one line, cut short, and unlike the mention of an option.
pub fn quoted(text: &str) -> String {
    let (shown, ellipsis) = text.char_indices().nth(60).map_or((text, ""), |(end, _)| (&text[..end], "..."));
    // A later backtick of the message could close an option that the text opens.
    let could_mention = !mention::options(&format!("{shown}`")).is_empty();
    format!(
        "\"{}{ellipsis}\"",
        if could_mention { mention::escaped(&printable(shown)) } else { printable(shown) }
    )
}

/// The first few of some names, quoted.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(20).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
