//! All that the promise rests on. It imports nothing from the rest of hotcell.

mod caller;
pub mod command;
mod control_tokens;
pub mod damage;
pub mod embedded;
mod envelope;
mod home;
pub mod http_client;
pub mod limits;
pub mod policy;
pub mod sandbox;
mod secret_sources;
mod status;
pub mod sync;
mod text;
mod usage_error;

pub use caller::Caller;
pub use control_tokens::defuse;
pub use envelope::{Envelope, Image};
pub use home::{Home, expand_tilde, write_atomically};
pub use limits::Limits;
pub use secret_sources::{SecretSource, SecretSources};
pub use status::Status;
pub use text::{Origin, Part, Text};
pub use usage_error::UsageError;
