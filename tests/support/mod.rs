//! What the tests share.

pub mod cell;
pub mod fixture;
pub mod jail;
pub mod mcp;
pub mod model;
pub mod pty;
pub mod time;
pub mod tls;
pub mod web;
