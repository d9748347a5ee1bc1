//! What the built-in tools share. A tool imports only the parts of WASI that it calls.

pub mod files;
pub mod http;
pub mod text;
