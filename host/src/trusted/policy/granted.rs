//! What a tool may do now. Dispatch, the prompt, `/grants` and `audit` all take this one answer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Access, Grants};

pub const PYTHON: &str = "python";
pub const WEB_SEARCH: &str = "web-search";
/// Both a built-in and the host interface that it uses.
pub const COMMAND: &str = "command";

/// All that a component may have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowance {
    pub grants: Grants,
    /// Variables that it sees with the values that they have in hotcell's own environment.
    pub passed_env: Vec<String>,
    pub memory_mib: Option<u64>,
}

/// What the user has said to this process: in config.toml, in flags and with `/allow`.
#[derive(Clone, Debug, Default)]
pub struct UserGrants {
    pub workspace: PathBuf,
    /// `/`, the home folder or one between them, which is too much to give away by starting there.
    pub workspace_is_too_wide: bool,
    pub configured: Grants,
    /// What reaches the search back end, if there is one.
    pub search: Option<Grants>,
    pub flags: Grants,
    pub read_only: bool,
    /// The user chose the tool, so it gets the flags whole. A model's built-ins share them out.
    pub user_calls: bool,
}

/// Whose grants are wanted.
pub enum Holder<'a> {
    BuiltIn {
        name: &'a str,
        /// The host interfaces that its world imports.
        interfaces: Vec<&'a str>,
    },
    /// With what was stored for it, which is nothing for a component that is not installed.
    Other(&'a Allowance),
}

impl UserGrants {
    /// `always` is what is stored for the tool in this workspace.
    pub fn allowance(&self, holder: Holder<'_>, always: Grants) -> Allowance {
        let mut allowance = match holder {
            Holder::BuiltIn { name, interfaces } => {
                self.share_of(name, &interfaces, always.native).into()
            }
            Holder::Other(stored) => stored.clone(),
        };
        let grants = &mut allowance.grants;
        grants.add(always);
        // This grant names its tool, so it needs no sharing out.
        grants
            .tools
            .extend(&self.configured.tools | &self.flags.tools);
        if self.user_calls {
            grants.add(self.flags.clone());
        }
        if grants.runs_commands() {
            grants.interfaces.insert(COMMAND.to_owned());
        }
        if self.read_only || self.workspace_is_too_wide {
            grants.workspace = grants.workspace.min(Some(Access::Read));
        }
        if self.read_only {
            // A flag that names a path inside the workspace is meant as the exception.
            let lowered = grants.write.extract_if(.., |path| {
                self.workspace.starts_with(&path)
                    || (path.starts_with(&self.workspace) && !self.flags.write.contains(path))
            });
            grants.read.extend(lowered);
        }
        allowance
    }

    /// What a built-in starts with, and its share of what the user gave the built-ins as a whole.
    fn share_of(&self, name: &str, interfaces: &[&str], always_native: bool) -> Grants {
        let mut user = self.configured.clone();
        user.add(self.flags.clone());
        let mut grants = Grants::default();
        match name {
            "read-file" | "find-files" => {
                grants.workspace = Some(Access::Read);
                grants.read = [user.read, user.write].concat();
            }
            "change-files" | "shell" | "javascript" | PYTHON => {
                grants.workspace = Some(Access::Write);
                (grants.read, grants.write) = (user.read, user.write);
                if name != "change-files" {
                    (grants.scratch, grants.reads_skills) = (true, true);
                    (grants.env, grants.secrets) = (user.env, user.secrets);
                }
            }
            "fetch" | "download" => {
                (grants.allow_net, grants.ask_net) = (user.allow_net, user.ask_net);
                grants.ask_net.push("* *".parse().expect("a valid rule"));
                grants.secrets = user.secrets;
                if name == "download" {
                    (grants.workspace, grants.write) = (Some(Access::Write), user.write);
                    grants.write_only = true;
                }
            }
            WEB_SEARCH => grants = self.search.clone().unwrap_or_default(),
            // The jail has the files of the code tools, and the network of `fetch`.
            COMMAND if user.native || user.offers_native || always_native => {
                grants = user;
                grants.workspace = Some(Access::Write);
                grants.ask_net.push("* *".parse().expect("a valid rule"));
            }
            COMMAND => (grants.commands, grants.env) = (user.commands, user.env),
            _ => {}
        }
        grants.interfaces = interfaces.iter().map(|&name| name.to_owned()).collect();
        grants
    }
}

impl Allowance {
    pub fn add(&mut self, other: Self) {
        self.grants.add(other.grants);
        self.passed_env.extend(other.passed_env);
        self.passed_env.sort();
        self.passed_env.dedup();
        self.memory_mib = other.memory_mib.or(self.memory_mib);
    }

    /// For a call. A variable that is also granted by value, or as a secret, is not passed.
    pub fn into_grants(self, variable: impl Fn(&str) -> Option<String>) -> Grants {
        let mut grants = self.grants;
        for name in self.passed_env {
            if let Some(value) = variable(&name)
                && !grants.secrets.iter().any(|secret| secret.name == name)
            {
                grants.env.entry(name).or_insert(value);
            }
        }
        grants
    }
}

impl From<Grants> for Allowance {
    fn from(grants: Grants) -> Self {
        Self {
            grants,
            ..Self::default()
        }
    }
}
