//! Work with nobody there: the heartbeat, Pending Human Actions and the board.

pub mod actions;
pub mod board;
mod briefing;
pub mod clock;
mod desk;
mod files;
pub mod heartbeat;
mod markdown;
mod shift;
mod store;

pub use desk::Desk;
pub use shift::{Shift, Worked};
pub use store::Store;

/// At most `limit` characters, the last of them `…` when there were more.
fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text.chars().take(limit - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// Trimmed, with plain line ends and no other control character, or an error that names `what`.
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
