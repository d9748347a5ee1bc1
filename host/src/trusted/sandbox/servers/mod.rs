//! Other people's MCP servers. A call to a remote one is a send, which is judged here. A local one
//! runs in the jail, which judges what it does.

mod connection;
mod local;
mod monitor;
mod oauth;
mod remote;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject};
use serde::{Deserialize, Serialize};
use url::Url;

pub use oauth::{SignIn, SignInFile};

use super::{Gate, HostCall};
use crate::trusted::policy::{Action, Basis, Marks, Subject, flag};
use crate::trusted::sync::lock;
use connection::Connection;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerAddress {
    /// A header or the query may name a secret, as in `fetch`.
    Remote {
        url: Url,
        headers: BTreeMap<String, String>,
    },
    /// A program and its arguments.
    Local(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConnectedServer {
    /// This names its tokens and its `HOME`. No server at another address has the same.
    pub key: String,
    pub address: ServerAddress,
}

/// The server wants a token that hotcell does not have. This is its `WWW-Authenticate` header.
#[derive(Clone, Debug)]
pub struct Challenge(pub String);

/// One conversation's open connections, by their server's key. They end with it.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Connection>>>>>);

impl ConnectedServer {
    /// Lists the tools, as JSON, for the user who connects the server. No change of its is kept.
    pub async fn list(&self, gate: &Arc<Gate>) -> Result<String> {
        if let ServerAddress::Remote { url, .. } = &self.address {
            let (method, url) = ("POST".to_owned(), without_query(url).into());
            gate.allow(Action::Request { method, url }, Basis::TypedUrl);
        }
        until_cut_off(gate, async {
            Connection::open(self, gate).await?.list(gate).await
        })
        .await
    }

    /// Gives the result as JSON. The arguments go only if `check` accepts the tools as the server
    /// lists them now.
    pub async fn call(
        &self,
        call: &HostCall,
        tool: &str,
        arguments: JsonObject,
        check: impl FnOnce(&str) -> Result<()>,
    ) -> Result<String> {
        let gate = &call.gate;
        if let ServerAddress::Remote { url, .. } = &self.address {
            admit(gate, url, tool, &arguments).await?;
        }
        let slot = {
            let mut slots = lock(&gate.scope().caller.connections.0);
            slots.entry(self.key.clone()).or_default().clone()
        };
        until_cut_off(gate, async {
            let mut slot = slot.lock().await;
            if matches!(self.address, ServerAddress::Local(_)) {
                call.files.see_grants()?;
            }
            // It goes back only after an answer, so the next call replaces a server that failed.
            let (mut connection, tools) = self.resume(gate, slot.take()).await?;
            let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
            let answer = match check(&tools) {
                Ok(()) => connection.call(gate, request).await?,
                Err(changed) => Err(changed),
            };
            if !connection.may_write(gate) {
                call.files.confirm_grants()?;
                *slot = Some(connection);
                return answer;
            }
            let mut result: CallToolResult = serde_json::from_str(&answer?)?;
            let remarks = connection.finish(call).await?;
            (result.content).extend(remarks.into_iter().map(ContentBlock::text));
            Ok(serde_json::to_string(&result)?)
        })
        .await
    }

    /// Goes on with the connection that was kept if it still answers, and otherwise opens one.
    async fn resume(
        &self,
        gate: &Arc<Gate>,
        kept: Option<Connection>,
    ) -> Result<(Connection, String)> {
        if let Some(connection) = kept.filter(|kept| kept.fits(gate))
            && let Ok(tools) = connection.list(gate).await
        {
            return Ok((connection, tools));
        }
        let connection = Connection::open(self, gate).await?;
        let tools = connection.list(gate).await?;
        Ok((connection, tools))
    }
}

/// Nothing has left the machine yet, not even a DNS look-up.
async fn admit(gate: &Gate, url: &Url, tool: &str, arguments: &JsonObject) -> Result<()> {
    let subject = Subject::ServerCall {
        url: without_query(url),
        tool: gate.tool().to_owned(),
        own_name: tool.to_owned(),
        arguments: serde_json::to_string_pretty(arguments)?,
    };
    if gate.grants().tools.contains(gate.tool()) {
        let by = Basis::Grant(flag("allow-tool", gate.tool()));
        gate.allow(subject.action(), by);
    } else if !gate.ask(subject).await {
        bail!("nothing was sent to the server");
    }
    Ok(())
}

async fn until_cut_off(gate: &Gate, work: impl Future<Output = Result<String>>) -> Result<String> {
    // The marks come first, since a local server's own requests are judged by them.
    gate.scope().flow.mark(Marks::BOTH);
    let ended = gate.stop_token().run_until_cancelled(work).await;
    ended.context("the server gave no answer in time")?
}

/// Many servers take their key in the query, and the model reads the record.
pub fn without_query(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote { url, .. } => without_query(url).fmt(f),
            Self::Local(words) => {
                let quoter = shlex::Quoter::new().allow_nul(true);
                let line = quoter.join(words.iter().map(String::as_str));
                f.write_str(&line.unwrap_or_default())
            }
        }
    }
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server wants the user to sign in, or to allow more")
    }
}

impl std::error::Error for Challenge {}

impl fmt::Debug for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.0).keys()).finish()
    }
}
