//! Settings and prompt templates.

pub mod grants;
pub mod learning;
pub mod models;
mod network;
mod prompts;
pub mod search;
mod settings;
pub mod unattended;

pub use crate::trusted::{
    Home, Limits, SecretSources, UsageError, expand_tilde, limits, write_atomically,
};
pub use prompts::Prompts;
pub use settings::Settings;

/// Whether a variable of the environment says no.
pub fn is_switched_off(variable: &str) -> bool {
    let is_off = |value: String| ["0", "false", "no", "off"].contains(&&*value.to_lowercase());
    std::env::var(variable).is_ok_and(is_off)
}
