//! What a tool may do. This decides; `sandbox` enforces. Pure: no I/O, no wasmtime.

pub mod address;
mod effect;
mod files;
mod flow;
mod grants;
mod links;
mod lists;
mod net_rule;
mod question;

pub use effect::{Action, Basis, Effect, Verdict};
pub use files::{FilePolicy, Permit, Refusal, UNDO_FOLDER};
pub use flow::{Flow, Marks};
pub use grants::{Access, Grants, SecretGrant};
pub use lists::{List, list_of};
pub use net_rule::NetRule;
pub use question::{Answer, Question, Subject, flag, path_flag};

#[cfg(test)]
mod tests;
