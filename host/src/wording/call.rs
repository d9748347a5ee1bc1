//! What a tool call is about, and what it did.

use std::collections::HashSet;
use std::path::Path;

use console::truncate_str;
use serde_json::Value;

use super::one_line;
use crate::message::Status;
use crate::trusted::policy::{Action, Effect};

const LONGEST_DETAIL: usize = 60;

/// The argument that says most about a call.
pub fn subject(arguments: &Value) -> String {
    let telling = [
        "pattern", "query", "command", "code", "task", "url", "path", "source", "glob", "name",
        "action",
    ];
    let named = telling.iter().find_map(|name| arguments[name].as_str());
    let first = || arguments.as_object()?.values().find_map(Value::as_str);
    first_line(named.or_else(first).unwrap_or_default())
}

/// One line on a call that has ended: its subject, its effects, and why it failed if it did.
pub fn ended(
    (tool, subject): (&str, &str),
    (status, output): (Status, &str),
    effects: &[Effect],
    workspace: &Path,
) -> String {
    let done = summary(effects, workspace);
    let subject = if done.contains(subject) { "" } else { subject };
    // A script's failure, or the host's reason for a cut-off, comes after whatever was printed.
    let is_last = tool.starts_with("run_") || status != Status::Error;
    let cause = output.trim().lines().next_back().filter(|_| is_last);
    let failure = match status {
        Status::Ok => String::new(),
        Status::Denied => status.to_string(),
        _ => format!("{status}: {}", first_line(cause.unwrap_or(output))),
    };
    let mut details = vec![subject, &done, &failure];
    details.retain(|detail| !detail.is_empty());
    one_line(&details.join(" · "))
}

fn first_line(text: &str) -> String {
    let mut lines = text.trim().lines();
    let line = one_line(lines.next().unwrap_or_default());
    let more = if lines.next().is_some() { " …" } else { "" };
    truncate_str(&format!("{line}{more}"), LONGEST_DETAIL, "…").into_owned()
}

/// Summarises the allowed effects, changes first. A lone effect of its kind is named, and several
/// are counted.
fn summary(effects: &[Effect], workspace: &Path) -> String {
    let mut kinds = [
        ("write", "files"),
        ("move", "files"),
        ("delete", "files"),
        ("send", "requests"),
        ("run", "commands"),
        ("read", "paths"),
    ]
    .map(|(verb, noun)| (verb, noun, 0, None));
    let allowed = effects.iter().filter(|effect| effect.is_allowed());
    let actions: HashSet<_> = allowed.map(|effect| &effect.action).collect();
    for &done in &actions {
        let (verb, count) = match done {
            Action::Read { path } if actions.contains(&Action::Write { path: path.clone() }) => {
                continue;
            }
            Action::Write { .. } => ("write", 1),
            Action::Rename { .. } => ("move", 1),
            Action::Delete { .. } => ("delete", 1),
            Action::Request { .. } => ("send", 1),
            // The call's subject is that command.
            Action::Command { jailed: true, .. } => continue,
            Action::Command { .. } => ("run", 1),
            Action::Read { .. } => ("read", 1),
            Action::ReadMore { count, .. } => ("read", *count),
            Action::ChangeMore { count, .. } => ("write", *count),
            Action::Socket | Action::Interface { .. } => continue,
        };
        if let Some((_, _, total, example)) = kinds.iter_mut().find(|kind| kind.0 == verb) {
            *total += count;
            *example = Some(done);
        }
    }
    let describe = |(verb, noun, total, example)| match (total, example?) {
        (1, only) => Some(action(only, workspace)),
        _ => Some(format!("{verb} {total} {noun}")),
    };
    kinds
        .into_iter()
        .filter_map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Describes an action, with paths inside the workspace made relative to it.
pub fn action(action: &Action, workspace: &Path) -> String {
    let mut action = action.clone();
    match &mut action {
        Action::Read { path }
        | Action::ReadMore { path, .. }
        | Action::ChangeMore { path, .. }
        | Action::Write { path }
        | Action::Delete { path } => {
            *path = relative(path, workspace).into();
        }
        Action::Rename { path, target } => {
            (*path, *target) = (
                relative(path, workspace).into(),
                relative(target, workspace).into(),
            );
        }
        _ => {}
    }
    action.to_string()
}

pub fn relative(path: &Path, workspace: &Path) -> String {
    match path.strip_prefix(workspace) {
        Ok(inside) if inside.as_os_str().is_empty() => "./".to_owned(),
        inside => inside.unwrap_or(path).display().to_string(),
    }
}
