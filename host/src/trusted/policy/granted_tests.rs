//! The table of what a tool may do.

use std::path::PathBuf;

use super::granted::{Holder, UserGrants};
use super::{Access, Allowance, Grants};

fn writing(paths: &[&str]) -> Grants {
    Grants {
        write: paths.iter().map(PathBuf::from).collect(),
        ..Grants::default()
    }
}

/// The workspace's access, then the paths to read and those to write.
fn files(user: &UserGrants, component: &str) -> String {
    let stored = Allowance::from(writing(&["/stored"]));
    let holder = match component {
        "installed" => Holder::Other(&stored),
        name => Holder::BuiltIn {
            name,
            interfaces: Vec::new(),
        },
    };
    let Grants {
        workspace,
        read,
        write,
        ..
    } = user.allowance(holder, writing(&["/w/always"])).grants;
    let access = workspace.map_or("none", |access| match access {
        Access::Read => "read",
        Access::Write => "write",
    });
    format!("{access} {read:?} {write:?}").replace(['"', ','], "")
}

#[test]
fn each_source_reaches_the_tools_that_it_is_for() {
    let plain = UserGrants {
        workspace: "/w".into(),
        configured: writing(&["/config"]),
        flags: writing(&["/w/flag"]),
        ..UserGrants::default()
    };
    let with = |change: fn(&mut UserGrants)| {
        let mut user = plain.clone();
        change(&mut user);
        user
    };
    let called = with(|user| user.user_calls = true);
    let read_only = with(|user| user.read_only = true);
    let at_home = with(|user| user.workspace_is_too_wide = true);
    for (user, component, expected) in [
        (&plain, "read-file", "read [/config /w/flag] [/w/always]"),
        (&plain, "shell", "write [] [/config /w/flag /w/always]"),
        (&plain, "fetch", "none [] [/w/always]"),
        (&plain, "installed", "none [] [/stored /w/always]"),
        (&called, "installed", "none [] [/stored /w/always /w/flag]"),
        (&read_only, "shell", "read [/w/always] [/config /w/flag]"),
        (&read_only, "installed", "none [/w/always] [/stored]"),
        (&at_home, "shell", "read [] [/config /w/flag /w/always]"),
    ] {
        assert_eq!(files(user, component), expected, "{component}");
    }
}

#[test]
fn a_variable_that_is_also_a_secret_is_not_passed() {
    let allowance = Allowance {
        grants: Grants {
            secrets: vec!["TOKEN@example.org".parse().unwrap()],
            ..Grants::default()
        },
        passed_env: vec!["TOKEN".into(), "LANG".into()],
        memory_mib: None,
    };
    let grants = allowance.into_grants(|_| Some("value".into()));
    assert_eq!(Vec::from_iter(grants.env.keys()), ["LANG"]);
}
