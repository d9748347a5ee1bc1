//! Built-in and installed tools.

mod always;
pub mod authoring;
mod builtin;
mod catalog;
pub mod command;
mod describe;
mod input;
mod installed;
mod outcome;
pub mod python;
mod requests;
mod stored;
mod toolbox;
mod values;
pub mod wit;

pub use catalog::BuiltinGrants;
pub use describe::embed;
pub use outcome::Outcome;
pub use requests::Requests;
pub use toolbox::{Toolbox, arguments};
pub use values::canonical_name;

/// What a component is called unless the user names it.
fn name_of_file(file: &std::path::Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
