//! What an installed tool has really used, and the narrower grants that would have been enough.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use url::Url;

use crate::tools::Grant;
use crate::tools::describe::Description;
use crate::trusted::policy::{Access, Action, Effect, NetRule};

#[derive(Default, Serialize)]
pub struct GrantUsage {
    pub calls: u64,
    pub read: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    /// Each is a method and a URL without its query.
    pub sent: BTreeSet<(String, String)>,
    pub interfaces: BTreeSet<String>,
    pub commands: BTreeSet<String>,
    pub refused: BTreeSet<String>,
    pub suggestions: Vec<Suggestion>,
}

#[derive(Serialize)]
pub struct Suggestion {
    pub revoke: Grant,
    /// This is empty when the grant was never used.
    pub grant: Vec<Grant>,
}

impl GrantUsage {
    pub fn add_call(&mut self, effects: &[Effect]) {
        self.calls += 1;
        for effect in effects {
            match effect.action.clone() {
                action if !effect.is_allowed() => self.refused.extend([action.to_string()]),
                Action::Read { path } | Action::ReadMore { path, .. } => self.read.extend([path]),
                Action::Write { path } | Action::Delete { path } => self.written.extend([path]),
                Action::Rename { path, target } => self.written.extend([path, target]),
                Action::Request { method, url } => {
                    let url = url.split(['?', '#']).next().unwrap_or_default();
                    self.sent.insert((method, url.to_owned()));
                }
                Action::Interface { name } => self.interfaces.extend([name]),
                Action::ChangeMore { path, .. } => self.written.extend([path]),
                Action::Command { command, .. } => self.commands.extend([command]),
                Action::Socket => {}
            }
        }
    }

    /// Before a tool's first call, only the grants that its imports cannot use are known to be
    /// needless.
    pub fn suggest(&mut self, grants: &[Grant], description: &Description) {
        let suggestion = |permit: &Grant| {
            let grant = match permit.is_usable_by(description) {
                false => Vec::new(),
                true if self.calls == 0 => return None,
                true => self.enough(permit)?,
            };
            let is_narrower = |new: &Grant| permit.covers(new) && !new.covers(permit);
            grant.iter().all(is_narrower).then(|| Suggestion {
                revoke: permit.clone(),
                grant,
            })
        };
        self.suggestions = grants.iter().filter_map(suggestion).collect();
    }

    /// Returns the narrowest permits that allow what `permit` was used for, or `None` where use
    /// leaves no record.
    fn enough(&self, permit: &Grant) -> Option<Vec<Grant>> {
        let if_used = |is_used: bool| Some(Vec::from_iter(is_used.then(|| permit.clone())));
        match permit {
            Grant::Path(access, folder) => Some(self.enough_of_folder(*access, folder)),
            Grant::AllowNet(rule) => Some(
                self.enough_of_rule(rule)?
                    .into_iter()
                    .map(Grant::AllowNet)
                    .collect(),
            ),
            Grant::AskNet(rule) => Some(
                self.enough_of_rule(rule)?
                    .into_iter()
                    .map(Grant::AskNet)
                    .collect(),
            ),
            Grant::Interface(name) => if_used(self.interfaces.contains(name)),
            Grant::Native => if_used(!self.commands.is_empty()),
            Grant::Command(command) => if_used(self.commands.contains(command)),
            Grant::Workspace(_) | Grant::WriteOnly | Grant::Tool(_) => None,
            Grant::Env(_) | Grant::Secret(_) => None,
        }
    }

    fn enough_of_folder(&self, access: Access, folder: &Path) -> Vec<Grant> {
        let write = common_folder(&self.written, folder).filter(|_| access == Access::Write);
        let is_apart =
            |path: &&PathBuf| write.as_ref().is_none_or(|write| !path.starts_with(write));
        let read = common_folder(self.read.iter().filter(is_apart), folder);
        let read = read.map(|path| Grant::Path(Access::Read, path));
        read.into_iter()
            .chain(write.map(|path| Grant::Path(Access::Write, path)))
            .collect()
    }

    /// Makes one rule for each origin, with the methods that were used and the path that its
    /// requests share.
    fn enough_of_rule(&self, rule: &NetRule) -> Option<Vec<NetRule>> {
        let mut origins: BTreeMap<String, (BTreeSet<&str>, Vec<PathBuf>)> = BTreeMap::new();
        for (method, url) in &self.sent {
            let url = Url::parse(url).ok()?;
            if rule.matches(method, &url) {
                let (methods, paths) = origins.entry(url.authority().to_owned()).or_default();
                methods.insert(method);
                if method == "GET" && rule.matches("HEAD", &url) {
                    methods.insert("HEAD");
                }
                paths.push(url.join(".").ok()?.path().into());
            }
        }
        let narrowed = |(origin, (methods, paths)): (String, (BTreeSet<&str>, Vec<PathBuf>))| {
            let path = common_ancestor(paths.iter().map(PathBuf::as_path))?;
            let glob = match path.to_str()?.trim_end_matches('/') {
                "" => String::new(),
                folder => format!("{folder}/*"),
            };
            format!("{} {origin}{glob}", Vec::from_iter(methods).join(","))
                .parse()
                .ok()
        };
        origins.into_iter().map(narrowed).collect()
    }
}

/// The deepest folder that holds all of the paths that are under `granted`. A single file's name
/// says little about the next call, so this is never a file unless `granted` is.
fn common_folder<'a>(
    paths: impl IntoIterator<Item = &'a PathBuf>,
    granted: &Path,
) -> Option<PathBuf> {
    let under = paths.into_iter().filter(|path| path.starts_with(granted));
    let common = common_ancestor(under.map(PathBuf::as_path))?;
    let is_folder = common == granted || common.is_dir();
    Some(if is_folder { common } else { common.parent()? }.to_owned())
}

fn common_ancestor<'a>(mut paths: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
    let first = paths.next()?;
    paths.try_fold(first, |common, path| {
        common
            .ancestors()
            .find(|ancestor| path.starts_with(ancestor))
    })
}
