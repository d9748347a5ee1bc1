//! What the user gave one tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::NetRule;

/// What may be done with a file. Writing includes reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
}

/// Paths here are absolute and free of symlinks: see `sandbox::resolve_granted`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The workspace, wherever that is. Unlike a named path, it lifts nothing off the hidden list.
    #[serde(skip)]
    pub workspace: Option<Access>,
    /// It reads no file, whatever it may write, so it has nothing of the user's to send.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub write_only: bool,
    /// A private /tmp that lasts for the call.
    #[serde(skip)]
    pub scratch: bool,
    /// It may read the skills in the user's config, so that their scripts can run.
    #[serde(skip)]
    pub reads_skills: bool,
    /// Its secret only pays for public data, as a search key does, so replies are not private.
    #[serde(skip)]
    pub public_replies: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_net: Vec<NetRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask_net: Vec<NetRule>,
    /// Served as the environment and as `wasi:config`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretGrant>,
    /// Tools of remote MCP servers that are called without a yes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tools: BTreeSet<String>,
    /// Interfaces of `hotcell:host`, by bare name.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub interfaces: BTreeSet<String>,
    /// Native commands that may be run, with a yes each time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Any native command may run in the jail, unasked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub native: bool,
    /// Somebody is there to be offered the jail, or a run outside it where there is none.
    #[serde(skip)]
    pub offers_native: bool,
}

impl Grants {
    /// Whether it lets a tool write any file.
    pub fn can_write(&self) -> bool {
        self.workspace == Some(Access::Write) || !self.write.is_empty() || self.scratch
    }

    /// Whether a call could change files or the host's state, and so must not run beside another.
    pub fn can_change(&self) -> bool {
        self.can_write() || !self.interfaces.is_empty()
    }

    /// Whether any native command may run, with a yes or without.
    pub fn runs_commands(&self) -> bool {
        self.native || self.offers_native || !self.commands.is_empty()
    }

    pub fn add(&mut self, other: Grants) {
        self.native |= other.native;
        self.offers_native |= other.offers_native;
        self.workspace = self.workspace.max(other.workspace);
        self.write_only |= other.write_only;
        self.scratch |= other.scratch;
        self.reads_skills |= other.reads_skills;
        self.public_replies |= other.public_replies;
        add_new(&mut self.read, other.read);
        add_new(&mut self.write, other.write);
        add_new(&mut self.allow_net, other.allow_net);
        add_new(&mut self.ask_net, other.ask_net);
        add_new(&mut self.secrets, other.secrets);
        add_new(&mut self.commands, other.commands);
        self.env.extend(other.env);
        self.tools.extend(other.tools);
        self.interfaces.extend(other.interfaces);
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// `NAME@HOST[:PORT]`: the one host that may be sent the value of `NAME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SecretGrant {
    pub name: String,
    host: NetRule,
}

impl SecretGrant {
    pub fn host(&self) -> &NetRule {
        &self.host
    }

    pub fn is_for(&self, url: &Url) -> bool {
        self.host.covers_origin(url)
    }
}

impl FromStr for SecretGrant {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let wrong = || format!("`{text}` is not NAME@HOST[:PORT], as in TOKEN@api.github.com");
        let (name, host) = text.split_once('@').with_context(wrong)?;
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        ensure!(!name.is_empty() && name.chars().all(is_name), wrong());
        ensure!(!host.contains(['*', '/', ' ']), wrong());
        Ok(Self {
            name: name.to_owned(),
            host: host.parse().with_context(wrong)?,
        })
    }
}

impl std::fmt::Display for SecretGrant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.host)
    }
}

impl TryFrom<String> for SecretGrant {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl From<SecretGrant> for String {
    fn from(grant: SecretGrant) -> Self {
        grant.to_string()
    }
}
