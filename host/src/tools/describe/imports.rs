//! The kind of authority that an import stands for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{bare_name, unversioned};

pub const PREVIEW_1: &str = "wasi_snapshot_preview1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub interface: String,
    pub kind: ImportKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportKind {
    Files,
    Network,
    Sockets,
    Environment,
    Config,
    Host,
    Unknown,
    Clock,
    Random,
    Stdio,
    Parser,
    Interpreter,
    Twin,
}

/// Imports are matched by interface and not by package, so a name that only looks like WASI's is
/// unknown.
const SERVED: [(&str, ImportKind, &str); 12] = [
    ("hotcell:run", ImportKind::Interpreter, "interpreters"),
    ("hotcell:run", ImportKind::Twin, "twin"),
    ("hotcell:parse", ImportKind::Parser, "documents images"),
    ("wasi:filesystem", ImportKind::Files, "types preopens"),
    (
        "wasi:http",
        ImportKind::Network,
        "types outgoing-handler incoming-handler",
    ),
    (
        "wasi:sockets",
        ImportKind::Sockets,
        "network instance-network ip-name-lookup tcp tcp-create-socket udp udp-create-socket",
    ),
    ("wasi:cli", ImportKind::Environment, "environment"),
    (
        "wasi:cli",
        ImportKind::Stdio,
        "exit stdin stdout stderr terminal-input terminal-output terminal-stdin terminal-stdout terminal-stderr",
    ),
    ("wasi:io", ImportKind::Stdio, "error poll streams"),
    ("wasi:config", ImportKind::Config, "store runtime"),
    (
        "wasi:clocks",
        ImportKind::Clock,
        "monotonic-clock wall-clock timezone",
    ),
    (
        "wasi:random",
        ImportKind::Random,
        "random insecure insecure-seed",
    ),
];

/// Functions are matched by the start of their name, and the first match wins. Only a path can open
/// a file.
const PREVIEW_1_FUNCTIONS: [(ImportKind, &str); 6] = [
    (
        ImportKind::Files,
        "path_ fd_readdir fd_prestat_ fd_filestat_set_",
    ),
    (ImportKind::Sockets, "sock_"),
    (ImportKind::Environment, "environ_"),
    (ImportKind::Clock, "clock_ poll_oneoff"),
    (ImportKind::Random, "random_get"),
    (ImportKind::Stdio, "fd_ args_ proc_ sched_yield"),
];

impl Import {
    pub fn of_interface(interface: String) -> Self {
        let (package, name) = unversioned(&interface).split_once('/').unwrap_or_default();
        let served = SERVED.iter().find(|(known, _, names)| {
            *known == package && names.split(' ').any(|known| known == name)
        });
        let kind = match served {
            Some((_, kind, _)) => *kind,
            None if package == "hotcell:host" => ImportKind::Host,
            None => ImportKind::Unknown,
        };
        Self { interface, kind }
    }

    pub fn of_core_module(module: &str, function: &str) -> Self {
        let kind = match module {
            PREVIEW_1 => PREVIEW_1_FUNCTIONS
                .iter()
                .find(|(_, starts)| starts.split(' ').any(|start| function.starts_with(start)))
                .map_or(ImportKind::Unknown, |(kind, _)| *kind),
            _ => match Self::of_interface(module.to_owned()) {
                Self {
                    kind: ImportKind::Unknown,
                    ..
                } => ImportKind::Unknown,
                known => return known,
            },
        };
        Self {
            interface: format!("{module}#{function}"),
            kind,
        }
    }

    /// The name that stays the same from one version of an interface to the next.
    pub fn identity(&self) -> &str {
        match self.kind {
            ImportKind::Unknown => &self.interface,
            _ => unversioned(&self.interface),
        }
    }

    /// The key in `Grants::interfaces`, for an interface of the host.
    pub fn host_interface(&self) -> Option<&str> {
        (self.kind == ImportKind::Host).then(|| bare_name(&self.interface))
    }
}

impl fmt::Display for ImportKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for ImportKind {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(&text.to_lowercase()))
    }
}
