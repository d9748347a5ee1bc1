//! Grants and requests taken one at a time, to be shown, compared and revoked.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::Allowance;
use super::Requests;
use super::builtin::COMMAND;
use super::describe::{Description, ImportKind};
use crate::trusted::policy::{
    ALLOW_NATIVE, Access, Grants, List, NetRule, SecretGrant, flag, list_of, path_flag,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Grant {
    Workspace(Access),
    /// The workspace, for a tool that may read no file.
    WriteOnly,
    Path(Access, PathBuf),
    AllowNet(NetRule),
    AskNet(NetRule),
    /// Only the name is kept, so that no report shows the value.
    Env(String),
    Secret(SecretGrant),
    /// A tool of a remote server that goes unasked.
    Tool(String),
    Interface(String),
    Command(String),
    Native,
}

impl Grant {
    /// Whether this gives all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(access, path), Self::Path(other_access, other)) => {
                access >= other_access && path_covers(&normal(path), *other_access, &normal(other))
            }
            (Self::AllowNet(rule), Self::AllowNet(other) | Self::AskNet(other))
            | (Self::AskNet(rule), Self::AskNet(other)) => rule.covers(other),
            _ => self == other,
        }
    }

    /// Returns the kind of import through which this is used.
    pub fn kind(&self) -> ImportKind {
        match self {
            Self::Workspace(_) | Self::WriteOnly | Self::Path(..) => ImportKind::Files,
            Self::AllowNet(_) | Self::AskNet(_) | Self::Tool(_) => ImportKind::Network,
            Self::Env(_) | Self::Secret(_) => ImportKind::Environment,
            Self::Interface(_) | Self::Command(_) | Self::Native => ImportKind::Host,
        }
    }

    pub fn host_interface(&self) -> Option<&str> {
        match self {
            Self::Interface(name) => Some(name),
            Self::Command(_) | Self::Native => Some(COMMAND),
            _ => None,
        }
    }

    pub fn is_usable_by(&self, description: &Description) -> bool {
        description.imports.iter().any(|import| match self.kind() {
            ImportKind::Host => import.host_interface() == self.host_interface(),
            ImportKind::Environment => {
                matches!(import.kind, ImportKind::Environment | ImportKind::Config)
            }
            kind => import.kind == kind,
        })
    }
}

/// The hidden and protected lists yield only to a grant that names the path, so its folder does not cover it.
fn path_covers(folder: &Path, access: Access, path: &Path) -> bool {
    let Ok(rest) = path.strip_prefix(folder) else {
        return false;
    };
    let leaves = rest.is_absolute() || rest.starts_with("..") || rest.starts_with("~");
    // The folder's own name is kept, since an entry such as `.github/workflows` spans two names.
    let below = Path::new(
        folder
            .file_name()
            .filter(|_| list_of(folder).is_none())
            .unwrap_or_default(),
    )
    .join(rest);
    let is_listed =
        list_of(&below).is_some_and(|list| list == List::Hidden || access == Access::Write);
    path == folder || !(leaves || is_listed)
}

/// Removes each `.`, and each `..` that is not at the start.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some_and(|name| name != "~") => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// Shows the flag that grants this.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Workspace(Access::Read) => "workspace (read)".to_owned(),
            Self::Workspace(Access::Write) => "workspace (read, write)".to_owned(),
            Self::WriteOnly => "workspace (write)".to_owned(),
            Self::Path(Access::Read, path) => path_flag("allow-read", path),
            Self::Path(Access::Write, path) => path_flag("allow-write", path),
            Self::AllowNet(rule) => flag("allow-net", &rule.to_string()),
            Self::AskNet(rule) => flag("ask-net", &rule.to_string()),
            Self::Env(name) => flag("env", name),
            Self::Secret(secret) => flag("secret", &secret.to_string()),
            Self::Tool(name) => flag("allow-tool", name),
            Self::Interface(name) => flag("allow-interface", name),
            Self::Command(command) => flag("ask-command", command),
            Self::Native => ALLOW_NATIVE.to_owned(),
        })
    }
}

impl serde::Serialize for Grant {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn permits(grants: &Grants) -> Vec<Grant> {
    let grants = grants.clone();
    let mut permits = Vec::from_iter(match (grants.workspace, grants.write_only) {
        (access, false) => access.map(Grant::Workspace),
        (access, true) => (access == Some(Access::Write)).then_some(Grant::WriteOnly),
    });
    permits.extend(
        grants
            .read
            .into_iter()
            .map(|path| Grant::Path(Access::Read, path)),
    );
    permits.extend(
        grants
            .write
            .into_iter()
            .map(|path| Grant::Path(Access::Write, path)),
    );
    permits.extend(grants.allow_net.into_iter().map(Grant::AllowNet));
    permits.extend(grants.ask_net.into_iter().map(Grant::AskNet));
    permits.extend(grants.env.into_keys().map(Grant::Env));
    permits.extend(grants.secrets.into_iter().map(Grant::Secret));
    permits.extend(grants.tools.into_iter().map(Grant::Tool));
    permits.extend(grants.interfaces.into_iter().map(Grant::Interface));
    permits.extend(grants.commands.into_iter().map(Grant::Command));
    permits.extend(grants.native.then_some(Grant::Native));
    permits
}

pub fn remove(grants: &mut Grants, permit: &Grant) {
    match permit {
        Grant::Workspace(_) | Grant::WriteOnly => grants.workspace = None,
        Grant::Path(Access::Read, path) => grants.read.retain(|held| held != path),
        Grant::Path(Access::Write, path) => grants.write.retain(|held| held != path),
        Grant::AllowNet(rule) => grants.allow_net.retain(|held| held != rule),
        Grant::AskNet(rule) => grants.ask_net.retain(|held| held != rule),
        Grant::Env(name) => grants.env.retain(|held, _| held != name),
        Grant::Secret(secret) => grants.secrets.retain(|held| held != secret),
        Grant::Tool(name) => grants.tools.retain(|held| held != name),
        Grant::Interface(name) => grants.interfaces.retain(|held| held != name),
        Grant::Command(command) => grants.commands.retain(|held| held != command),
        Grant::Native => grants.native = false,
    }
}

impl Allowance {
    pub fn permits(&self) -> Vec<Grant> {
        let mut permits = permits(&self.grants);
        let passed = self
            .passed_env
            .iter()
            .filter(|name| !self.grants.env.contains_key(*name));
        permits.extend(passed.cloned().map(Grant::Env));
        permits
    }

    pub fn remove(&mut self, permit: &Grant) {
        remove(&mut self.grants, permit);
        self.passed_env
            .retain(|name| Grant::Env(name.clone()) != *permit);
    }
}

impl Requests {
    pub fn permits(&self) -> Vec<Grant> {
        let requests = self.clone();
        let grants = Grants {
            read: requests.read,
            write: requests.write,
            allow_net: requests.net,
            secrets: requests.secrets,
            interfaces: requests.interfaces.into_iter().collect(),
            ..Grants::default()
        };
        Allowance {
            grants,
            passed_env: requests.env,
            memory_mib: None,
        }
        .permits()
    }
}
