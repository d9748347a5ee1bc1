//! A local AI agent whose every tool runs in a WebAssembly sandbox.

mod agent;
mod cli;
mod config;
mod conversation;
mod embedded;
mod http_client;
mod learning;
mod mcp;
mod message;
mod model;
mod policy;
mod sandbox;
mod tools;
mod unattended;

#[doc(hidden)]
pub use cli::main as run_command_line;
