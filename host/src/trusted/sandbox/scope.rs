//! What the sandbox needs from above.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use wasmtime::component::Val;

use super::Gate;
use super::files::Files;
use crate::trusted::Caller;
use crate::trusted::policy::{Answer, Flow, Question};

/// The conversation that a call belongs to.
#[derive(Clone)]
pub struct Scope {
    /// Absolute, with no symlink in it.
    pub workspace: PathBuf,
    pub turn: TurnId,
    pub flow: Flow,
    pub approver: Arc<dyn Approver>,
    pub interfaces: Interfaces,
    pub cancel: CancellationToken,
    /// For host interfaces.
    pub caller: Caller,
}

/// Where a call's changes are filed, for `diff` and `undo`. A child uses its parent's.
#[derive(Clone, Debug)]
pub struct TurnId {
    pub conversation: String,
    pub turn: u32,
}

#[async_trait]
pub trait Approver: Send + Sync {
    /// The future is dropped if the call is cut off first.
    async fn ask(&self, question: &Question) -> Answer;

    /// The last lines that a running command has printed, for a person who is watching.
    fn show_output(&self, _lines: &str) {}
}

pub struct Nobody;

#[async_trait]
impl Approver for Nobody {
    async fn ask(&self, _question: &Question) -> Answer {
        Answer::Nobody
    }
}

/// Looks after a file in the workspace that the host keeps records in.
pub trait Watcher: Send + Sync {
    /// Comes before each change to a resolved path, and an error refuses the change. What it
    /// returns is dropped after the call's last write, or after its rollback.
    fn before_change(&self, path: &Path, flow: &Flow) -> anyhow::Result<Option<Box<dyn Send>>>;
}

/// The interfaces of `hotcell:host` that are served, by bare name.
pub type Interfaces = BTreeMap<String, Arc<dyn HostInterface>>;

#[async_trait]
pub trait HostInterface: Send + Sync {
    /// Runs to its end on a thread of its own, so it may block. `Gate::stop_token` says when the call was cut off.
    async fn call(&self, call: HostCall) -> Result<String, String>;
}

pub struct HostCall {
    pub function: String,
    pub arguments: Vec<(String, Val)>,
    pub gate: Arc<Gate>,
    pub(super) files: Files,
}

impl HostCall {
    /// Comes before a jailed program, and waits for the calls that are changing what it may read.
    pub(in crate::trusted) fn see_grants(&self) -> std::io::Result<()> {
        self.files.see_grants()
    }
}
