//! Words for a person, apart from the front ends that show them. It prints nothing.

pub mod audit;
pub mod call;
mod clean;
pub mod conversations;
pub mod grants;
pub mod learned;
pub mod models;
pub mod question;
pub mod refusals;
pub mod tasks;

pub use call::{action, relative};
pub use clean::{clean, clean_json, one_line};

/// A piece of output. Its text may be an attacker's, so a front end must make it safe to show.
#[derive(Clone, Debug)]
pub enum Block {
    Heading(String),
    Text(String),
    /// Lines that somebody else wrote.
    Quote(Vec<String>),
    Table(&'static [&'static str], Vec<Vec<String>>),
    /// A unified diff.
    Diff(String),
    /// This and the next two are remarks beside the output, from the least pressing to the most.
    Aside(String),
    Note(String),
    Warning(String),
}
