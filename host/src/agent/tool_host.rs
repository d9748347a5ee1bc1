//! What the agent needs of the host. `session::Host` provides it.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use crate::conversation::CallRecord;
use crate::message::{Envelope, ToolSpec};
use crate::tools::CallOutcome;
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::{Interfaces, Scope};

#[async_trait]
pub trait ToolHost: Send + Sync {
    fn specs(&self, interfaces: &Interfaces) -> Result<Vec<ToolSpec>>;

    /// Names those of `specs` that a model is told of only once it has looked them up.
    fn unlisted(&self) -> Result<BTreeSet<String>>;

    /// Returns the grants that a call of `tool` would get now, or an error if there is no such
    /// tool.
    fn grants(&self, tool: &str) -> Result<Grants>;

    fn has_installed(&self) -> bool;

    /// The envelope holds at most `room` bytes. An error means that the call never started.
    async fn call(
        &self,
        tool: &str,
        arguments: &Value,
        scope: Scope,
        room: usize,
    ) -> Result<Called>;
}

/// A call that has ended.
pub struct Called {
    pub outcome: CallOutcome,
    pub record: CallRecord,
    /// This is `None` when no model reads the result.
    pub envelope: Option<Envelope>,
}
