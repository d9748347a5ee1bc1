//! Stands in for a deps folder.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use wit_parser::{AstItem, PackageName, UnresolvedPackage, UnresolvedPackageGroup};

use super::{WitSource, declared_package, parse};
use crate::trusted::embedded::WIT;

/// The version of the packages in wit/wasi. Later 0.2 versions only add to earlier ones.
const WASI_VERSION: &str = "@0.2.12";
/// The number is bounded because each version of WASI that a file names is parsed anew.
const MOST_PACKAGES: usize = 500;

pub fn add_missing(groups: &mut Vec<UnresolvedPackageGroup>) -> Result<()> {
    let mut present: BTreeSet<PackageName> = packages(groups)
        .map(|package| package.name.clone())
        .collect();
    loop {
        let missing: BTreeSet<PackageName> = packages(groups)
            .flat_map(|package| package.foreign_deps.keys())
            .filter(|name| !present.contains(name))
            .cloned()
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        ensure!(
            present.len() + missing.len() <= MOST_PACKAGES,
            "the WIT depends on more than {MOST_PACKAGES} packages"
        );
        for name in missing {
            let mut sources = known(&name);
            if sources.is_empty() {
                sources.push((name.to_string(), outline(&name, groups)?));
            }
            groups.push(parse(&sources)?);
            present.insert(name);
        }
    }
}

fn packages(groups: &[UnresolvedPackageGroup]) -> impl Iterator<Item = &UnresolvedPackage> {
    groups
        .iter()
        .flat_map(|group| group.nested.iter().chain([&group.main]))
}

/// Returns a package's embedded files. WASI's are relabelled with the version that was asked for.
fn known(name: &PackageName) -> Vec<WitSource> {
    let full = name.to_string();
    let (bare, version) = full.split_at(full.find('@').unwrap_or(full.len()));
    let as_wasi = (version.is_empty() || version.starts_with("@0.2."))
        .then(|| format!("{bare}{WASI_VERSION}"));
    WIT.iter()
        .filter(|(_, text)| {
            declared_package(text)
                .is_some_and(|package| package == full || Some(package) == as_wasi.as_deref())
        })
        .map(|(file, text)| {
            // A gate may not name a version later than its package's.
            let is_gate = |line: &&str| {
                ["@since", "@deprecated"]
                    .iter()
                    .any(|gate| line.trim_start().starts_with(gate))
            };
            let lines: Vec<&str> = text.lines().filter(|line| !is_gate(line)).collect();
            (
                (*file).to_owned(),
                lines.join("\n").replace(WASI_VERSION, version),
            )
        })
        .collect()
}

/// Writes WIT for an unknown package from the way others use it, so that an audit can name its
/// interfaces. Its types become resources, which keeps a function that uses one from becoming a
/// tool.
fn outline(name: &PackageName, groups: &[UnresolvedPackageGroup]) -> Result<String> {
    let mut interfaces: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for package in packages(groups) {
        for (item, (kind, _)) in package.foreign_deps.get(name).into_iter().flatten() {
            let AstItem::Interface(id) = kind else {
                bail!(
                    "the world {} is included, and what it imports is unknown; put its package in deps/",
                    name.interface_id(item)
                );
            };
            interfaces
                .entry(item)
                .or_default()
                .extend(package.interfaces[*id].types.keys());
        }
    }
    let version = name.version.as_ref().map(|version| format!("@{version}"));
    let mut text = format!(
        "package %{}:%{}{};\n",
        name.namespace,
        name.name,
        version.unwrap_or_default()
    );
    for (interface, types) in interfaces {
        let types: String = types
            .iter()
            .map(|name| format!("resource %{name}; "))
            .collect();
        text += &format!("interface %{interface} {{ {types}}}\n");
    }
    Ok(text)
}
