//! Serves `hotcell:host/server` to the bridge, for one call of one server.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{StoredServer, Withheld, definitions};
use crate::config::Home;
use crate::tools::describe::Description;
use crate::tools::installed::ToolStore;
use crate::tools::{Component, arguments};
use crate::trusted::sandbox::servers::{Challenge, ConnectedServer};
use crate::trusted::sandbox::{HostCall, HostInterface};

pub const SERVER_INTERFACE: &str = "server";

pub struct Bridge {
    name: String,
    server: ConnectedServer,
    /// These are the definitions that the user approved.
    pinned: Arc<Description>,
    store: ToolStore,
    /// This is set when the server would not list its tools without a sign-in.
    pub challenge: OnceLock<Challenge>,
}

#[derive(Deserialize)]
struct ToolAndArguments {
    tool: String,
    arguments: String,
}

impl Bridge {
    /// Returns `None` for a component that is not a server.
    pub fn of(component: &Component, home: &Home) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            name: component.name.clone(),
            server: component.server()?.server.clone(),
            pinned: component.description.clone(),
            store: ToolStore::new(home),
            challenge: OnceLock::new(),
        }))
    }

    async fn list(&self, call: &HostCall) -> Result<String> {
        let listed = self.server.list(&call.gate).await;
        if let Some(challenge) = challenge_in(&listed) {
            let _ = self.challenge.set(challenge.clone());
        }
        listed
    }

    async fn call_tool(&self, call: &HostCall) -> Result<String> {
        let asked: ToolAndArguments = arguments(call).map_err(anyhow::Error::msg)?;
        let given = serde_json::from_str(&asked.arguments)?;
        let check = |listed: &str| self.check(&asked.tool, listed);
        let result = self.server.call(call, &asked.tool, given, check).await;
        if let Some(challenge) = challenge_in(&result) {
            self.note(|stored| stored.challenge = Some(challenge.0.clone()))?;
            bail!(
                "{challenge}; the user can run `hotcell tool connect {}`",
                self.name
            );
        }
        result
    }

    /// Withholds every tool that is no longer listed as it was pinned, and fails if `tool` is one.
    fn check(&self, tool: &str, listed: &str) -> Result<()> {
        let now = definitions::read(&self.name, listed)?;
        let mut changed = self.pinned.exports.iter().collect::<Vec<_>>();
        changed.retain(|old| !now.iter().any(|new| definitions::is_same(old, new)));
        if !changed.is_empty() {
            let names = changed.iter().map(|export| export.name.clone());
            self.note(|stored| stored.withheld.extend(names))?;
        }
        let called = self.pinned.exports.iter().find(|it| it.function == tool);
        let called = called.context("the server has no such tool")?;
        ensure!(
            !changed.contains(&called),
            Withheld::new(&self.name, &called.name)
        );
        Ok(())
    }

    /// Changes the stored server, unless the user has connected it anew meanwhile.
    fn note(&self, change: impl FnOnce(&mut StoredServer)) -> Result<()> {
        self.store.change(|index| {
            if let Some(installed) = index.components.get_mut(&self.name)
                && self.store.description(installed)? == self.pinned
                && let Some(stored) = &mut installed.server
                && stored.server == self.server
            {
                change(stored);
            }
            Ok(())
        })
    }
}

fn challenge_in(result: &Result<String>) -> Option<&Challenge> {
    result.as_ref().err()?.downcast_ref()
}

#[async_trait]
impl HostInterface for Bridge {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let result = match call.function.as_str() {
            "list-tools" => self.list(&call).await,
            _ => self.call_tool(&call).await,
        };
        result.map_err(|error| call.gate.without_secrets(format!("{error:#}")))
    }
}
