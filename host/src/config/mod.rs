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
