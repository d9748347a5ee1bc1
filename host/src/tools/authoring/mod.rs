//! Starts a tool's project, and builds it with its language's own toolchain.

mod build;
mod project;
mod scaffold;
mod toolchain;

pub use build::build;
pub use project::Language;
pub use scaffold::scaffold;
pub use toolchain::check_toolchains;
