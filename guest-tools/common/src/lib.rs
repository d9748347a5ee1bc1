//! What the built-in tools share. A tool imports only the parts of WASI that it calls.

pub mod disk;
pub mod documents;
pub mod encoding;
pub mod files;
pub mod http;
pub mod look_alike;
pub mod redirect;
pub mod table;
pub mod text;
