//! A local AI agent whose every tool runs in a WebAssembly sandbox.
//!
//! Most people want the `hotcell` program. As a library, it gives a Rust program the same sandbox:
//! load a component with [`Tools::load`], grant it what it needs, and [`Tools::call`] it with JSON.
//! `examples/call_a_component.rs` is a whole program.

mod acp;
mod agent;
mod api;
mod cli;
mod config;
mod conversation;
mod learning;
mod mcp;
mod message;
mod model;
mod session;
mod tasks;
mod tools;
mod trusted;
mod unattended;
mod upkeep;
mod wording;

pub use api::{Outcome, Tools};
#[doc(hidden)]
pub use cli::main as run_command_line;
