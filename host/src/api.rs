//! The library's public face. All of it is kept working in later releases, so it stays small.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::session::{Calls, Chooser, Context, Host, Reporter};
use crate::tools::{self, GrantOptions};
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::{Nobody, resolve_granted};

/// Tools in a sandbox, which have only what they are granted.
///
/// Their calls form one conversation, which `hotcell log`, `diff` and `undo` see in the workspace.
/// The limits are those of the user's config.toml. Nobody is asked: what needs a yes is refused.
pub struct Tools(Calls);

/// Warnings go to `tracing`.
struct Traced;

impl Reporter for Traced {}

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome(tools::CallOutcome);

impl Tools {
    /// The exports of one component, with no files and no network.
    /// The relative paths of its grants and calls start at `workspace`.
    pub fn load(component: impl AsRef<Path>, workspace: impl AsRef<Path>) -> Result<Self> {
        Self::open(
            Chooser::UserFromFile(component.as_ref().into()),
            workspace.as_ref(),
        )
    }

    /// The built-in and installed tools, with the grants that `hotcell call` gives them.
    pub fn installed(workspace: impl AsRef<Path>) -> Result<Self> {
        Self::open(Chooser::User, workspace.as_ref())
    }

    fn open(chooser: Chooser, workspace: &Path) -> Result<Self> {
        let context = Context::open(workspace)?;
        let host = Host::open(&context, GrantOptions::default(), chooser, Arc::new(Traced))?;
        Ok(Self(Calls::by_user(host)))
    }

    /// Grants a file or folder for reading, as `--allow-read` does.
    pub fn allow_read(self, path: impl AsRef<Path>) -> Result<Self> {
        let read = resolve_granted(&self.0.host.context.workspace, &[path.as_ref().to_owned()])?;
        Ok(self.with(Grants {
            read,
            ..Grants::default()
        }))
    }

    /// Grants a file or folder for reading and writing, as `--allow-write` does.
    pub fn allow_write(self, path: impl AsRef<Path>) -> Result<Self> {
        let write = resolve_granted(&self.0.host.context.workspace, &[path.as_ref().to_owned()])?;
        Ok(self.with(Grants {
            write,
            ..Grants::default()
        }))
    }

    /// Lets the requests of a rule go out, as `--allow-net` does: `POST api.github.com/repos/me/*`.
    pub fn allow_net(self, rule: &str) -> Result<Self> {
        let allow_net = vec![rule.parse()?];
        Ok(self.with(Grants {
            allow_net,
            ..Grants::default()
        }))
    }

    /// Sets a variable that the tools see, as `--env` does.
    pub fn env(self, name: &str, value: &str) -> Self {
        let env = [(name.to_owned(), value.to_owned())].into();
        self.with(Grants {
            env,
            ..Grants::default()
        })
    }

    fn with(self, grants: Grants) -> Self {
        self.0.host.toolbox().allow(grants);
        self
    }

    /// Calls a tool in a fresh instance. It needs a tokio runtime with time and I/O enabled.
    ///
    /// An error means that the call never started, as for an unknown tool or a wrong argument.
    /// Dropping the future ends the call and rolls it back.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Outcome> {
        let (tool, cancel) = (self.0.tool(tool)?, CancellationToken::new());
        let result = self
            .0
            .call(tool, &arguments, Arc::new(Nobody), cancel)
            .await?;
        Ok(Outcome(result.outcome))
    }
}

impl Outcome {
    /// `ok`, `error`, `denied`, `timeout`, `limit` or `trap`.
    pub fn status(&self) -> String {
        self.0.status.to_string()
    }

    /// The tool's result. It is untrusted data.
    pub fn output(&self) -> &Value {
        &self.0.output
    }

    /// What the call read, wrote, sent and was refused, a line each.
    pub fn effects(&self) -> Vec<String> {
        self.0.effects.iter().map(ToString::to_string).collect()
    }
}
