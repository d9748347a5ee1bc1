//! A tool can do only what it both imports and was granted.

use serde::Serialize;

use super::Report;
use crate::tools::Permit;
use crate::tools::builtin::COMMAND;
use crate::tools::describe::{Import, Kind};
use crate::trusted::policy::Access;

/// One kind of authority: a row of the audit's table.
#[derive(Serialize)]
pub struct Reach {
    pub kind: Kind,
    pub imports: Vec<String>,
    pub requests: Vec<Permit>,
    pub grants: Vec<Permit>,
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
type Key<'a> = (Kind, Option<&'a str>);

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
        let granted_as = if kind == Kind::Config {
            Kind::Environment
        } else {
            kind
        };
        let of_row = |permits: &[Permit]| -> Vec<Permit> {
            let is_of_row = |permit: &&Permit| {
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
            Kind::Clock | Kind::Random | Kind::Stdio | Kind::Parser | Kind::Interpreter => {
                (Level::Harmless, "always served")
            }
            Kind::Sockets => (Level::Inert, "inert: never granted"),
            Kind::Unknown => (Level::Unknown, "unknown: not served, a call to it traps"),
            _ if interface == Some(COMMAND) && grants.is_empty() => (
                Level::Unsandboxed,
                "inert; with a grant, runs commands outside the sandbox",
            ),
            _ if interface == Some(COMMAND) => {
                (Level::Unsandboxed, "runs commands outside the sandbox")
            }
            _ if grants.is_empty() => (Level::Inert, "inert: no grant"),
            Kind::Files if grants.iter().any(writes) => (Level::Live, "can read and write"),
            Kind::Files => (Level::Live, "can read"),
            Kind::Network => (Level::Live, "can send"),
            Kind::Environment | Kind::Config => (Level::Live, "can see these variables"),
            Kind::Host => (Level::Live, "can use it"),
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
    pub fn live_grants(&self) -> impl Iterator<Item = &Permit> {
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
        self.live_grants().map(ability).collect()
    }
}

fn writes(permit: &Permit) -> bool {
    matches!(
        permit,
        Permit::Workspace(Access::Write) | Permit::Path(Access::Write, _)
    )
}

fn ability(permit: &Permit) -> String {
    let verb = |access: &Access| {
        if *access == Access::Write {
            "read and write"
        } else {
            "read"
        }
    };
    match permit {
        Permit::Workspace(access) => format!("{} the workspace", verb(access)),
        Permit::Path(access, path) => format!("{} {}", verb(access), path.display()),
        Permit::AllowNet(rule) => format!("send unasked to `{rule}`"),
        Permit::AskNet(rule) => format!("send to `{rule}`, with a yes where that could leak"),
        Permit::Env(name) => format!("see the value of {name}"),
        Permit::Secret(secret) => format!("use the secret {secret} without seeing it"),
        Permit::Interface(name) if name == COMMAND => {
            "run declared native commands outside the sandbox and undo, with a yes each time"
                .to_owned()
        }
        Permit::Interface(name) => format!("use the host's {name}"),
        Permit::Command(command) => format!("run `{command}` outside the sandbox"),
    }
}
