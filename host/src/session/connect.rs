//! Connects an MCP server. A front end makes a `ServerEntry`, has `Catalog::propose` check it, and
//! unless `Proposal::is_connected`, shows `Proposal::describe` and calls `Host::connect` after a yes.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Calls, Host};
use crate::message::Status;
use crate::tools::servers::{Proposal, SignInOptions};
use crate::tools::{Component, wrong_input};
use crate::trusted::sandbox::servers::Challenge;
use crate::trusted::sandbox::{Nobody, Vault};

/// A server may ask for more once it has a first token. One that asks yet again is broken.
const SIGN_INS: usize = 2;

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

    /// Does `work`, and does it again after each sign-in that the server asks for.
    pub async fn signing_in<T>(
        &self,
        proposal: &mut Proposal,
        options: &SignInOptions,
        work: impl AsyncFn(&mut Proposal, CancellationToken) -> Result<T>,
    ) -> Result<T> {
        let mut sign_ins = 0;
        loop {
            let ended = work(proposal, CancellationToken::new()).await;
            match ended.as_ref().map_err(anyhow::Error::downcast_ref) {
                Err(Some(Challenge(challenge))) if sign_ins < SIGN_INS => {
                    self.sign_in(proposal, challenge, options).await?;
                }
                _ => return ended.with_context(|| format!("cannot connect {}", proposal.name)),
            }
            sign_ins += 1;
        }
    }

    pub async fn sign_in(
        &self,
        proposal: &Proposal,
        challenge: &str,
        options: &SignInOptions,
    ) -> Result<()> {
        let sign_in = async {
            let vault = Vault::new(&self.context.home, self.context.settings.secrets.clone());
            let secret = (options.client_secret_name.as_ref()).map(|name| vault.value(name));
            let secret = secret.transpose().map_err(wrong_input)?;
            let secret = secret.map(|secret| secret.expose_secret().to_owned());
            self.toolbox()
                .sign_in(proposal, challenge, options, secret)
                .await
        };
        (sign_in.await).with_context(|| format!("cannot sign in to {}", proposal.name))
    }
}
