//! Settings, and where things are stored.

mod home;
pub mod learning;
pub mod limits;
pub mod models;
mod prompts;
pub mod search;
mod secrets;
mod settings;
pub mod unattended;

pub use home::{Home, expand_tilde, write_atomically};
pub use limits::Limits;
pub use prompts::Prompts;
pub use secrets::{SecretSource, SecretSources};
pub use settings::Settings;

/// Wrong usage, configuration or input file. Anywhere in an error's chain, it means exit 2.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}
