//! A server as it would be stored. Nothing of it is stored before `Catalog::connect`.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{ServerEntry, StoredServer, check_grants, definitions, name_here};
use crate::tools::describe::Export;
use crate::tools::installed::Installed;
use crate::tools::{Catalog, Component, stored, wrong_input};
use crate::trusted::sandbox::jail;
use crate::trusted::sandbox::servers::{ConnectedServer, ServerAddress, SignInFile};

pub struct Proposal {
    pub name: String,
    pub stored: StoredServer,
    installed: Installed,
    /// This is `None` until the server has listed its tools, unless it is connected already.
    exports: Option<Vec<Export>>,
    /// These are what `--allow-tool` named, which may be the server's own names for them.
    allowed_tools: BTreeSet<String>,
    expanded: Vec<String>,
    /// This has the name now. It is another server if its address differs.
    pub old: Option<Component>,
}

impl Proposal {
    /// The connected server that this one updates.
    pub fn same_server(&self) -> Option<&Component> {
        let is_same = |stored: &StoredServer| stored.server == self.stored.server;
        (self.old.as_ref()).filter(|old| old.server().is_some_and(is_same))
    }

    /// Whether it is connected already, with all of these grants. It then needs no yes.
    pub fn is_connected(&self) -> bool {
        let has_all = |old: &Component| old.stored == self.installed.allowance;
        self.same_server().is_some_and(has_all) && self.allowed_tools.is_empty()
    }

    /// Says what a yes would start and grant. A stranger may have chosen any of its words.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = vec![match &self.stored.server.address {
            ServerAddress::Remote { url, .. } => format!("It is the server at {url}"),
            local => format!("It runs in the jail: {local}"),
        }];
        if let ServerAddress::Remote { headers, .. } = &self.stored.server.address {
            lines.extend(
                headers
                    .keys()
                    .map(|name| format!("It is sent the header {name}")),
            );
        }
        lines
            .extend((self.expanded.iter()).map(|name| format!("It is given the value of ${name}")));
        let permits = self.installed.allowance.permits();
        lines.extend(
            permits
                .iter()
                .map(|permit| format!("It is granted {permit}")),
        );
        if let (Some(old), None) = (&self.old, self.same_server()) {
            let source = old.installed.as_ref().map_or("", |it| &it.source);
            lines.push(format!(
                "It replaces {source}, and keeps none of its grants"
            ));
        }
        lines
    }

    /// Takes the tools that the server has listed.
    pub fn take_tools(&mut self, listed: &str) -> Result<()> {
        let exports = definitions::read(&self.name, listed)?;
        ensure!(!exports.is_empty(), "the server offers no tools");
        self.exports = Some(exports);
        (self.stored.withheld, self.stored.challenge) = Default::default();
        Ok(())
    }

    /// Whether a tool is still the one that had this name, so that what it was allowed may stay.
    fn keeps(&self, new: &Component, tool: &str) -> bool {
        let function = |it: &Component| Some(it.description.export(tool)?.function.clone());
        let old = self.same_server().and_then(function);
        old.is_some() && old == function(new)
    }
}

impl Catalog {
    /// Nothing is started, sent or stored.
    pub fn propose(&self, mut entry: ServerEntry) -> Result<Proposal> {
        let (name, address) = (entry.name, entry.address);
        ensure!(
            !name.is_empty(),
            wrong_input("a server's name needs a letter from a to z, or a digit")
        );
        check_grants(&address, &entry.allowance)?;
        let index = self.store.index()?;
        let old = index.components.get(&name);
        ensure!(
            old.is_none_or(|old| old.server.is_some()),
            wrong_input(format!("an installed component is called `{name}`"))
        );
        let digest = Sha256::digest(serde_json::to_vec(&address)?);
        let server = ConnectedServer {
            key: format!("{name}-{}", hex::encode(&digest[..8])),
            address,
        };
        let same = old.filter(|old| old.server.iter().any(|it| it.server == server));
        let mut installed = same.cloned().unwrap_or_else(|| Installed {
            source: server.address.to_string(),
            added: Timestamp::now(),
            ..Installed::default()
        });
        let allowed_tools = std::mem::take(&mut entry.allowance.grants.tools);
        installed.allowance.add(entry.allowance);
        let stored = installed.server.take().unwrap_or(StoredServer {
            server,
            withheld: BTreeSet::new(),
            challenge: None,
        });
        Ok(Proposal {
            old: old.map(|old| self.installed(&name, old)).transpose()?,
            exports: None,
            name,
            stored,
            installed,
            allowed_tools,
            expanded: entry.expanded,
        })
    }

    /// Describes a connected server as it was given, so that it can be connected anew.
    pub fn entry(&self, name: &str) -> Result<ServerEntry> {
        let component = self.component(name).ok();
        let found = component.and_then(|it| Some((it.server()?.server.address.clone(), it.name)));
        let hint = format!("no server is called `{name}`; give a URL, or a command after `--`");
        let (address, name) = found.ok_or_else(|| wrong_input(hint))?;
        Ok(ServerEntry {
            name,
            address,
            allowance: Default::default(),
            expanded: Vec::new(),
        })
    }

    /// The server as it would be installed. Before it has listed its tools, it has those that are
    /// pinned, or none.
    pub fn proposed(&self, proposal: &Proposal) -> Result<Component> {
        let (name, index) = (&proposal.name, self.store.index()?);
        let address = &proposal.stored.server.address;
        let description = match (&proposal.exports, proposal.same_server()) {
            (None, Some(same)) => same.description.clone(),
            (exports, _) => {
                let mut new = definitions::describe(address, exports.clone().unwrap_or_default());
                new.avoid_names("mcp", |tool| self.is_taken(&index, name, tool));
                Arc::new(new)
            }
        };
        let mut installed = proposal.installed.clone();
        let encoded = stored::encode(&description)?;
        installed.sha256 = format!("{:x}", Sha256::digest(&encoded));
        installed.description_sha256 = installed.sha256.clone();
        let identity = Sha256::new_with_prefix(&proposal.stored.server.key).chain_update(encoded);
        installed.component_sha256 = format!("{:x}", identity.finalize());
        installed.tools = description
            .exports
            .iter()
            .map(|it| it.name.clone())
            .collect();
        installed.server = Some(proposal.stored.clone());
        let mut new = self.described(name, &installed, description)?;
        let tools = &mut installed.allowance.grants.tools;
        tools.retain(|tool| proposal.keeps(&new, tool));
        for tool in proposal
            .allowed_tools
            .iter()
            .filter(|_| !installed.tools.is_empty())
        {
            tools.insert(name_here(&new.description, tool)?);
        }
        (new.stored, new.installed) = (installed.allowance.clone(), Some(installed));
        Ok(new)
    }

    /// Pins the definitions, and stores the grants.
    pub fn connect(&self, proposal: &Proposal) -> Result<Component> {
        let new = self.proposed(proposal)?;
        let (name, old) = (&new.name, proposal.old.as_ref());
        let old_installed = old.and_then(|old| old.installed.as_ref());
        self.store.change(|index| {
            let mut tools = new.description.exports.iter();
            ensure!(
                index.components.get(name) == old_installed
                    && !tools.any(|tool| self.is_taken(index, name, &tool.name)),
                "the installed tools changed meanwhile; connect it again"
            );
            self.store.put(&stored::encode(&new.description)?)?;
            // A new tool's name may still have grants, if a damaged index was set aside.
            let both = old_installed.into_iter().chain(&new.installed);
            let mut not_kept = Vec::from_iter(both.flat_map(|it| it.tools.clone()));
            not_kept.retain(|tool| !proposal.keeps(&new, tool));
            self.always.forget(&not_kept)?;
            (index.components).extend(new.installed.clone().map(|it| (name.clone(), it)));
            Ok(())
        })?;
        if let (Some(replaced), None) = (old.and_then(Component::server), proposal.same_server()) {
            self.forget_server(&replaced.server)?;
        }
        self.store.sweep()?;
        Ok(new)
    }

    /// Deletes what a server left behind while it was only proposed.
    pub fn abandon(&self, proposal: &Proposal) -> Result<()> {
        let index = self.store.index()?;
        let stored = index
            .components
            .values()
            .filter_map(|it| it.server.as_ref());
        let server = &proposal.stored.server;
        match stored.into_iter().any(|stored| stored.server == *server) {
            true => Ok(()),
            false => self.forget_server(server),
        }
    }

    /// Deletes a server's tokens and its `HOME`.
    pub(in crate::tools) fn forget_server(&self, server: &ConnectedServer) -> Result<()> {
        let home = jail::home_folder(&self.home, &server.key);
        if home.exists() {
            jail::remove_tree(&home)?;
        }
        Ok(SignInFile::new(&self.home, &server.key).remove()?)
    }
}
