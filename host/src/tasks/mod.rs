//! What the user, the agent and its workers share: the board and the Pending Human Actions.

pub mod actions;
mod assignment;
pub mod board;
pub mod clock;
pub mod files;
pub mod markdown;
pub mod store;

pub use assignment::{Assignment, Filings};
pub use store::TaskStore;

/// Cuts text to at most `limit` characters, and ends it with `…` if it was longer.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text.chars().take(limit - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// Trims the text, and turns control characters other than line ends and tabs into spaces. A text
/// over `limit` is an error that names `what`.
fn checked_text(what: &str, text: &str, limit: usize) -> anyhow::Result<String> {
    let length = text.chars().count();
    let too_long = format!("the {what} has {length} characters, and the limit is {limit}");
    anyhow::ensure!(length <= limit, crate::config::UsageError(too_long));
    let is_control = |c: char| c.is_control() && c != '\n' && c != '\t';
    Ok(text
        .replace("\r\n", "\n")
        .replace(is_control, " ")
        .trim()
        .to_owned())
}
