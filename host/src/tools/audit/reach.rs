//! A tool can do only what it both imports and was granted.

use serde::Serialize;

use super::Report;
use crate::tools::Grant;
use crate::tools::builtin::COMMAND;
use crate::tools::describe::{Import, ImportKind};
use crate::trusted::policy::Access;
use crate::trusted::sandbox::servers::ServerAddress;

/// One kind of authority: a row of the audit's table.
#[derive(Serialize)]
pub struct Reach {
    pub kind: ImportKind,
    pub imports: Vec<String>,
    pub requests: Vec<Grant>,
    pub grants: Vec<Grant>,
    pub level: Level,
    pub verdict: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// This is imported but not granted, so it does nothing.
    Inert,
    /// This is asked for or granted, but not imported.
    Unused,
    /// Every tool is served this.
    Harmless,
    Live,
    Unknown,
    /// This runs native commands.
    Unsandboxed,
}

/// Imports and grants are grouped by their kind, and host interfaces also by their name.
type Key<'a> = (ImportKind, Option<&'a str>);

fn key_of_import(import: &Import) -> Key<'_> {
    (import.kind, import.host_interface())
}

impl Report {
    pub fn reach(&self) -> Vec<Reach> {
        let permits = self.requests.iter().chain(&self.grants);
        let mut keys: Vec<Key> = self.description.imports.iter().map(key_of_import).collect();
        keys.extend(
            permits
                .filter(|permit| !permit.is_usable_by(&self.description))
                .map(|permit| (permit.kind(), permit.host_interface())),
        );
        keys.sort();
        keys.dedup();
        keys.into_iter().map(|key| self.row(key)).collect()
    }

    fn row(&self, key: Key) -> Reach {
        let (kind, interface) = key;
        // `wasi:config` serves the same variables as the environment, so one grant covers both.
        let granted_as = if kind == ImportKind::Config {
            ImportKind::Environment
        } else {
            kind
        };
        let of_row = |permits: &[Grant]| -> Vec<Grant> {
            let is_of_row = |permit: &&Grant| {
                (permit.kind(), permit.host_interface()) == (granted_as, interface)
            };
            permits.iter().filter(is_of_row).cloned().collect()
        };
        let imports = self
            .description
            .imports
            .iter()
            .filter(|import| key_of_import(import) == key);
        let imports: Vec<String> = imports.map(|import| import.interface.clone()).collect();
        let grants = of_row(&self.grants);
        let (level, verdict) = match kind {
            _ if imports.is_empty() => (Level::Unused, "unused: not imported"),
            ImportKind::Clock
            | ImportKind::Random
            | ImportKind::Stdio
            | ImportKind::Parser
            | ImportKind::Twin
            | ImportKind::Interpreter => (Level::Harmless, "always served"),
            ImportKind::Sockets => (Level::Inert, "inert: never granted"),
            ImportKind::Unknown => (Level::Unknown, "unknown: not served, a call to it traps"),
            _ if interface == Some(COMMAND) && grants.is_empty() => (
                Level::Unsandboxed,
                "inert; with a grant, runs commands outside the sandbox",
            ),
            _ if interface == Some(COMMAND) => {
                (Level::Unsandboxed, "runs commands outside the sandbox")
            }
            ImportKind::Network if self.is_remote() => (Level::Live, "can send, with a yes"),
            _ if grants.is_empty() => (Level::Inert, "inert: no grant"),
            ImportKind::Files if self.write_only => (Level::Live, "can write, and cannot read"),
            ImportKind::Files if grants.iter().any(writes) => (Level::Live, "can read and write"),
            ImportKind::Files => (Level::Live, "can read"),
            ImportKind::Network => (Level::Live, "can send"),
            ImportKind::Environment | ImportKind::Config => {
                (Level::Live, "can see these variables")
            }
            ImportKind::Host => (Level::Live, "can use it"),
        };
        Reach {
            kind,
            imports,
            requests: of_row(&self.requests),
            grants,
            level,
            verdict,
        }
    }

    /// Returns the grants that the component's imports can use.
    pub fn live_grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants
            .iter()
            .filter(|permit| permit.is_usable_by(&self.description))
    }

    pub fn runs_commands(&self) -> bool {
        self.live_grants()
            .any(|permit| permit.host_interface() == Some(COMMAND))
    }

    /// Says what the component can really do, in plain words that follow "can".
    pub fn abilities(&self) -> Vec<String> {
        let own = self.server.as_ref().map(|it| match &it.server.address {
            local @ ServerAddress::Local(_) => format!("run `{local}` in the jail"),
            remote => format!("send a tool's arguments to {remote}, with a yes"),
        });
        let granted = self.live_grants().filter_map(|permit| match permit {
            Grant::Path(Access::Read, _) if self.write_only => None,
            Grant::Path(_, path) if self.write_only => Some(format!("write {}", path.display())),
            permit => Some(ability(permit)),
        });
        own.into_iter().chain(granted).collect()
    }

    fn is_remote(&self) -> bool {
        let address = self.server.as_ref().map(|it| &it.server.address);
        matches!(address, Some(ServerAddress::Remote { .. }))
    }
}

fn writes(permit: &Grant) -> bool {
    matches!(
        permit,
        Grant::Workspace(Access::Write) | Grant::Path(Access::Write, _)
    )
}

fn ability(permit: &Grant) -> String {
    let verb = |access: &Access| {
        if *access == Access::Write {
            "read and write"
        } else {
            "read"
        }
    };
    match permit {
        Grant::Workspace(access) => format!("{} the workspace", verb(access)),
        Grant::WriteOnly => "write the workspace".to_owned(),
        Grant::Tool(name) => format!("call {name} unasked"),
        Grant::Path(access, path) => format!("{} {}", verb(access), path.display()),
        Grant::AllowNet(rule) => format!("send unasked to `{rule}`"),
        Grant::AskNet(rule) => format!("send to `{rule}`, with a yes where that could leak"),
        Grant::Env(name) => format!("see the value of {name}"),
        Grant::Secret(secret) => format!("use the secret {secret} without seeing it"),
        Grant::Interface(name) if name == COMMAND => {
            "run declared native commands outside the sandbox and undo, with a yes each time"
                .to_owned()
        }
        Grant::Interface(name) => format!("use the host's {name}"),
        Grant::Native => "run any native command in the jail, with these same grants".to_owned(),
        Grant::Command(command) => format!("run `{command}` outside the sandbox"),
    }
}
