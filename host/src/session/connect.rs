//! Connects an MCP server. A front end makes a `ServerEntry`, has `Catalog::propose` check it, and
//! unless `Proposal::is_connected`, shows `Proposal::describe` and calls `Host::connect` after a yes.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Calls, Host};
use crate::message::Status;
use crate::tools::Component;
use crate::tools::servers::Proposal;
use crate::trusted::sandbox::Nobody;

impl Host {
    /// Stores a server that the user has said yes to, with the tools that it lists. One that is
    /// connected already keeps the tools that are pinned, since the user has not seen a change.
    pub async fn connect(
        self: &Arc<Self>,
        proposal: &mut Proposal,
        cancel: CancellationToken,
    ) -> Result<Component> {
        if proposal.same_server().is_none() {
            self.list_tools(proposal, cancel).await?;
        }
        self.toolbox().catalog.connect(proposal)
    }

    /// Starts or contacts the server, in a call like any other. The error is a `Challenge` if the
    /// server wants a sign-in.
    pub async fn list_tools(
        self: &Arc<Self>,
        proposal: &mut Proposal,
        cancel: CancellationToken,
    ) -> Result<()> {
        let tool = self.toolbox().listing_tool(proposal)?;
        let (bridge, calls) = (tool.bridge.clone(), Calls::by_user(self.clone()));
        let called = calls
            .call(tool, &json!({}), Arc::new(Nobody), cancel)
            .await?;
        if let Some(challenge) = bridge.as_ref().and_then(|bridge| bridge.challenge.get()) {
            bail!(challenge.clone());
        }
        if called.outcome.status != Status::Ok {
            bail!(called.outcome.text(&self.prompts)?);
        }
        proposal.take_tools(&called.outcome.output_text())
    }
}
