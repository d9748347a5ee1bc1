//! `hotcell tool connect`.

mod conformance;
mod faults;
mod from_file;
mod local;
mod lookup;
mod oauth;
mod reference;
mod remote;
pub mod server;
