//! Combinations that deserve a second look, within a tool and across tools.

use std::fs;
use std::path::Path;

use super::{Report, ToolOrigin};
use crate::tools::Grant;
use crate::tools::describe::ImportKind;
use crate::tools::servers::{StoredServer, Withheld};
use crate::trusted::policy::{Access, List, list_of};
use crate::trusted::sandbox::servers::ServerAddress;

const MOST_NAMED: usize = 4;

/// The tools in `others` would share a conversation with those in `reports`, but get no warnings
/// themselves.
pub fn warn(reports: &mut [Report], others: &[Report], workspace: &Path) {
    let all = reports.iter().chain(others);
    let mut readers: Vec<&Report> = all.filter(|report| report.reads()).collect();
    readers.sort_by_key(|report| report.origin == ToolOrigin::BuiltIn);
    let readers: Vec<String> = readers.iter().map(|report| report.name.clone()).collect();
    for report in reports {
        let mut warnings = Vec::from_iter(report.reads_and_sends());
        warnings.extend(report.sends_what_others_read(&readers));
        for permit in report.prospects() {
            let verb = if report.grants.contains(permit) {
                "has"
            } else {
                "asks for"
            };
            warnings.extend(
                concern(permit, workspace).map(|concern| format!("{verb} {permit}: {concern}")),
            );
        }
        if report.description.imports_kind(ImportKind::Unknown) {
            warnings.push("has unknown imports, which an audit cannot judge".to_owned());
        }
        warnings.extend(
            report
                .server
                .iter()
                .flat_map(|it| server_warnings(it, &report.name, workspace)),
        );
        report.warnings = warnings;
    }
}

impl Report {
    /// Returns the permits that the tool could use if it were also granted all that it asks for.
    fn prospects(&self) -> impl Iterator<Item = &Grant> {
        let ungranted = self
            .requests
            .iter()
            .filter(|permit| !self.grants.contains(permit));
        self.live_grants()
            .chain(ungranted.filter(|permit| permit.is_usable_by(&self.description)))
    }

    fn reads(&self) -> bool {
        !self.write_only && (self.prospects()).any(|permit| permit.kind() == ImportKind::Files)
    }

    fn sends(&self) -> bool {
        self.prospects()
            .any(|permit| permit.kind() == ImportKind::Network)
    }

    fn reads_and_sends(&self) -> Option<String> {
        let kinds = [ImportKind::Files, ImportKind::Network];
        let condition = if self.write_only {
            return None;
        } else if kinds
            .iter()
            .all(|kind| self.live_grants().any(|permit| permit.kind() == *kind))
        {
            ""
        } else if self.reads() && self.sends() {
            "granted what it asks for, it "
        } else if self.origin == ToolOrigin::File
            && kinds
                .iter()
                .all(|kind| self.description.imports_kind(*kind))
        {
            "imports both files and network; granted both, it "
        } else {
            return None;
        };
        Some(format!(
            "{condition}can read private files and can send them out"
        ))
    }

    /// Under `--ask-net` the flow rule stands in the way, so only `--allow-net` counts.
    fn sends_what_others_read(&self, readers: &[String]) -> Option<String> {
        let rule = self
            .prospects()
            .find(|permit| matches!(permit, Grant::AllowNet(_) | Grant::Tool(_)))?;
        let readers: Vec<&str> = readers
            .iter()
            .map(String::as_str)
            .filter(|name| *name != self.name)
            .collect();
        (!readers.is_empty()).then(|| {
            format!(
                "with {rule} it can send, unasked, the private files that a model reads with {}",
                some_of(&readers)
            )
        })
    }
}

fn server_warnings(stored: &StoredServer, name: &str, workspace: &Path) -> Vec<String> {
    let withheld = stored.withheld.iter();
    let mut warnings = Vec::from_iter(withheld.map(|tool| Withheld::new(name, tool).to_string()));
    if let ServerAddress::Local(words) = &stored.server.address {
        let files = words.iter().map(Path::new).filter(|path| path.is_file());
        warnings.extend(
            files
                .filter(|path| path.starts_with(workspace))
                .map(|path| {
                    format!(
                        "runs with {}, which a model can rewrite in this workspace",
                        path.display()
                    )
                }),
        );
    }
    warnings
}

fn concern(permit: &Grant, workspace: &Path) -> Option<String> {
    let list = match permit {
        Grant::Path(_, path) => list_of(path.strip_prefix(workspace).unwrap_or(path)),
        _ => None,
    };
    match permit {
        Grant::AllowNet(rule) | Grant::AskNet(rule) if rule.exact_host().is_none() => {
            Some("a wildcard host, which may take in a stranger's server".to_owned())
        }
        Grant::Path(..) if list == Some(List::Hidden) => {
            Some("a hidden path, where credentials are kept".to_owned())
        }
        Grant::Path(Access::Write, _) if list.is_some() => Some(
            "a protected path, which something else will run or obey; writes go unasked".to_owned(),
        ),
        Grant::Path(Access::Write, path) => {
            let names = protected_under(&workspace.join(path), workspace);
            let holds_home = path == Path::new("~")
                || std::env::home_dir().is_some_and(|home| home.starts_with(path));
            let names = match names.as_slice() {
                [] if holds_home => "the home folder's".to_owned(),
                [] => return None,
                names => some_of(names),
            };
            Some(format!(
                "a write grant over protected paths ({names}); each such write needs a yes"
            ))
        }
        _ => None,
    }
}

/// The protected entries at the top of a folder, and of the workspace if that lies within it.
fn protected_under(folder: &Path, workspace: &Path) -> Vec<String> {
    let folders = [
        Some(folder),
        workspace.starts_with(folder).then_some(workspace),
    ];
    let entries = folders
        .into_iter()
        .flatten()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let mut names: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .map(|name| {
            if name == ".github" {
                name + "/workflows"
            } else {
                name
            }
        })
        .filter(|name| list_of(Path::new(name)) == Some(List::Protected))
        .collect();
    names.sort();
    names.dedup();
    names
}

fn some_of(names: &[impl std::borrow::Borrow<str>]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
