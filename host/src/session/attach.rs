//! Gives the model a file that the user named. `read_file` reads it, so every parser stays in the sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::config::UsageError;
use crate::message::{Caller, Envelope, Origin, Status, Text};
use crate::tools::Tool;
use crate::trusted::policy::{Flow, Grants, List, Refusal, list_of};
use crate::trusted::sandbox::{Interfaces, Nobody, Scope, TurnId, resolve_path};

impl Session {
    /// The file's first page, or its image, as private and untrusted data. A file outside the
    /// workspace is granted for reading, so that the model can ask for the next page.
    pub async fn attach(&self, path: &Path, cancel: CancellationToken) -> Result<Text> {
        let workspace = &self.host.context.workspace;
        let read = Vec::from_iter(outside(workspace, path));
        self.allow(Grants {
            read,
            ..Grants::default()
        });
        let tool = self.host.toolbox().tool("read_file")?;
        self.read_attachment(tool, path, &path.to_string_lossy(), cancel)
            .await
    }

    /// The same, for an image or a document that is in no file. Only this one call can read its copy.
    pub async fn attach_bytes(
        &self,
        name: &str,
        bytes: &[u8],
        cancel: CancellationToken,
    ) -> Result<Text> {
        let copy = tempfile::NamedTempFile::with_prefix("hotcell-")?;
        std::fs::write(&copy, bytes)?;
        let (path, mut tool) = (
            copy.path().canonicalize()?,
            self.host.toolbox().tool("read_file")?,
        );
        tool.grants.read.push(path.clone());
        self.read_attachment(tool, &path, name, cancel).await
    }

    /// For content that another program has read from `path`. Fails if it is a file that may hold
    /// secrets, or one of hotcell's own.
    pub fn check_not_hidden(&self, name: &str, path: &Path) -> Result<()> {
        let file = self.host.context.workspace.join(path);
        let spellings = [file.canonicalize().unwrap_or_default(), file.clone()];
        let refusal = match self.host.refusal_to_read(&file)? {
            Some(refusal @ (Refusal::Hidden | Refusal::Own)) => refusal,
            _ if spellings.iter().any(|it| list_of(it) == Some(List::Hidden)) => Refusal::Hidden,
            _ => return Ok(()),
        };
        bail!(UsageError(format!("cannot attach {name}: {refusal}")))
    }

    async fn read_attachment(
        &self,
        tool: Tool,
        path: &Path,
        name: &str,
        cancel: CancellationToken,
    ) -> Result<Text> {
        let scope = Scope {
            workspace: self.host.context.workspace.clone(),
            turn: TurnId {
                conversation: self.conversation.id().to_owned(),
                turn: self.conversation.turn(),
            },
            flow: Flow::default(),
            approver: Arc::new(Nobody),
            interfaces: Interfaces::new(),
            caller: Caller::default(),
            cancel,
        };
        let arguments = json!({ "path": path.to_string_lossy() });
        let outcome = self.host.call(tool, &arguments, scope, None).await?.outcome;
        let text = outcome.text(&self.host.prompts)?;
        if outcome.status != Status::Ok {
            bail!(UsageError(format!("cannot attach {name}: {text}")));
        }
        let envelope = Envelope::new("attachment", Status::Ok, &format!("{name}:\n{text}"));
        Ok(Text::enveloped(
            Origin::Piped,
            envelope.with_images(outcome.images),
        ))
    }
}

/// Someone else may have made a link, so one in the workspace, or as the last name, grants nothing.
fn outside(workspace: &Path, path: &Path) -> Option<PathBuf> {
    let is_spelled_inside = workspace.join(path).starts_with(workspace) && !path.starts_with("..");
    let file = resolve_path(workspace, path.parent()?)
        .ok()?
        .join(path.file_name()?);
    let is_plain = file.symlink_metadata().ok()?.is_file();
    (is_plain && !is_spelled_inside && !file.starts_with(workspace)).then_some(file)
}
