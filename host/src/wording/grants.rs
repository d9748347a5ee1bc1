//! What a tool can reach.

use std::fmt::Display;
use std::path::PathBuf;

use crate::trusted::policy::{Access, Grants};

/// Each line completes "it can".
pub fn describe(grants: &Grants) -> Vec<String> {
    fn listed(verb: &str, items: impl IntoIterator<Item = impl Display>) -> Option<String> {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        (!items.is_empty()).then(|| format!("{verb} {}", items.join(", ")))
    }
    let paths = |paths: &[PathBuf], access| {
        let workspace = (grants.workspace == Some(access)).then(|| "the workspace".to_owned());
        Vec::from_iter(
            workspace
                .into_iter()
                .chain(paths.iter().map(|path| path.display().to_string())),
        )
    };
    let jail = match grants.native {
        true => Some("unasked"),
        false => grants.offers_native.then_some("with a yes"),
    };
    let write = match grants.write_only {
        true => "write, but not read,",
        false => "read and write",
    };
    let lines = [
        listed("read", paths(&grants.read, Access::Read)),
        listed("read", grants.reads_skills.then_some("your skills")),
        listed(write, paths(&grants.write, Access::Write)),
        listed("reach, unasked:", &grants.allow_net),
        listed("reach, with a yes where data could leak:", &grants.ask_net),
        listed("run any command in the jail,", jail),
        listed("run outside the sandbox, with a yes:", &grants.commands),
        listed("call, unasked:", &grants.tools),
        listed("see the variables", grants.env.keys()),
        listed("use the secrets", &grants.secrets),
        listed("use the host's", &grants.interfaces),
    ];
    lines.into_iter().flatten().collect()
}

/// A further line for `describe`.
pub fn for_the_conversation(mut yeses: Vec<String>) -> Option<String> {
    yeses.sort();
    (!yeses.is_empty()).then(|| format!("by your yes, in this conversation: {}", yeses.join(", ")))
}
