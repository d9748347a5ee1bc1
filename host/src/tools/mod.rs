//! Built-in and installed tools.

pub mod authoring;
pub mod command;
pub mod python;
