//! What a tool may do. This decides; `sandbox` enforces. Pure: no I/O, no wasmtime.

pub mod address;
mod effect;
mod files;
mod flow;
pub mod granted;
mod grants;
mod links;
mod lists;
mod net_rule;
mod question;

pub use effect::{Action, Basis, Effect, Verdict};
pub use files::{FilePolicy, PathGrant, Refusal, UNDO_FOLDER, may_be_out_of_reach};
pub use flow::{Flow, Marks};
pub use granted::Allowance;
pub use grants::{Access, Grants, SecretGrant};
pub use links::PageLinks;
pub use lists::{List, list_of};
pub use net_rule::NetRule;
pub use question::{ALLOW_NATIVE, Answer, ComponentId, Question, Subject, ToolId, flag, path_flag};

#[cfg(test)]
mod granted_tests;
#[cfg(test)]
mod tests;
