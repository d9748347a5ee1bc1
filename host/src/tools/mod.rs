//! Built-in and installed tools.

mod always;
pub mod audit;
pub mod authoring;
mod builtin;
mod catalog;
mod describe;
mod ignore_rules;
mod input;
mod installed;
mod listing;
mod manage;
mod oci;
mod outcome;
mod permit;
pub mod python;
mod requests;
pub mod servers;
mod stored;
mod toolbox;
mod values;
pub mod wassette;
pub mod wit;

pub use crate::trusted::policy::Allowance;
pub use builtin::host_interface_names;
pub use catalog::{Catalog, Component, GrantOptions};
pub use describe::{Export, ImportKind, embed};
pub use input::wrong_input;
pub use listing::ListedTool;
pub use outcome::CallOutcome;
pub use permit::Grant;
use permit::permits;
pub use requests::Requests;
pub use toolbox::{Tool, Toolbox, arguments};
pub use values::canonical_name;

/// What a component is called unless the user names it.
fn name_of_file(file: &std::path::Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
