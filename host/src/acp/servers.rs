//! The MCP servers that the editor names. A project's own settings may have chosen them, so none
//! is started or contacted before a yes.

use std::path::Path;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{McpServer, PermissionOptionKind};
use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::outbox::Outbox;
use super::{markdown, permission};
use crate::session::Host;
use crate::tools::servers::ServerEntry;
use crate::trusted::sync::lock;
use crate::wording::{Block, one_line};

const CHOICES: [(&str, PermissionOptionKind); 2] = [
    ("connect", PermissionOptionKind::AllowAlways),
    ("no", PermissionOptionKind::RejectOnce),
];

/// An editor names its servers for each conversation, so a no is kept for as long as hotcell runs.
pub type Declined = Arc<Mutex<Vec<McpServer>>>;

/// Those of one conversation that have not been asked about.
pub struct NamedServers {
    pub waiting: Vec<McpServer>,
    pub declined: Declined,
}

impl NamedServers {
    /// A server that fails costs one notice. After a cancel, the rest wait for the next message.
    pub async fn offer(&mut self, host: &Arc<Host>, outbox: &Outbox, cancel: &CancellationToken) {
        while let Some(server) = self.waiting.first() {
            let offered = self.offer_one(server, host, outbox, cancel).await;
            if cancel.is_cancelled() {
                return;
            }
            outbox
                .notify(offered.unwrap_or_else(|error| Some(Block::Warning(format!("{error:#}")))));
            self.waiting.remove(0);
        }
    }

    async fn offer_one(
        &self,
        server: &McpServer,
        host: &Arc<Host>,
        outbox: &Outbox,
        cancel: &CancellationToken,
    ) -> Result<Option<Block>> {
        if lock(&self.declined).contains(server) {
            return Ok(None);
        }
        let (entry, catalog) = (
            entry(server, &host.context.workspace)?,
            &host.toolbox().catalog,
        );
        let (name, failed) = (entry.name.clone(), format!("cannot connect {}", entry.name));
        let mut proposal = catalog.propose(entry).context(failed.clone())?;
        if proposal.is_connected() {
            return Ok(None);
        }
        let mut lines = Vec::from_iter(proposal.describe().iter().map(|line| one_line(line)));
        lines.push(format!(
            "It stays connected in every workspace, until: hotcell tool remove {name}"
        ));
        let title = format!("Connect {name}, an MCP server that the editor names?");
        let asking = permission::choose(
            outbox,
            &title,
            markdown::fenced("", &lines.join("\n")),
            &CHOICES,
        );
        match cancel.run_until_cancelled(asking).await.flatten() {
            Some("connect") => {}
            Some(_) => {
                lock(&self.declined).push(server.clone());
                return Ok(None);
            }
            None => return Ok(None),
        }
        let connected = host.connect(&mut proposal, cancel.clone()).await;
        catalog.abandon(&proposal)?;
        let connected = connected.context(format!(
            "{failed} (`hotcell tool connect` can sign in and grant more)"
        ))?;
        let tools = Vec::from_iter(connected.description.exports.iter().map(|tool| &*tool.name));
        Ok(Some(Block::Aside(format!(
            "Connected {name}: {}",
            tools.join(", ")
        ))))
    }
}

fn entry(server: &McpServer, workspace: &Path) -> Result<ServerEntry> {
    match server {
        McpServer::Stdio(local) => {
            let program = local.command.to_string_lossy().into_owned();
            let env = local
                .env
                .iter()
                .map(|it| (it.name.clone(), it.value.clone()));
            let words = [vec![program], local.args.clone()].concat();
            ServerEntry::command(&local.name, words, env.collect(), workspace)
        }
        McpServer::Http(remote) => {
            let headers = remote
                .headers
                .iter()
                .map(|it| (it.name.clone(), it.value.clone()));
            ServerEntry::url(&remote.name, &remote.url, headers.collect())
        }
        _ => bail!("the editor names an MCP server that is neither a command nor Streamable HTTP"),
    }
}
