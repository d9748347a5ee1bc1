//! A tool call in one line, and what to do about a refusal.

use std::collections::HashSet;
use std::path::Path;

use console::{style, truncate_str};
use serde_json::Value;

use crate::cli::terminal::one_line;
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

pub struct FinishedCall<'a> {
    pub tool: &'a str,
    pub subject: &'a str,
    pub status: Status,
    pub output: &'a str,
    pub effects: &'a [Effect],
    pub millis: u64,
}

impl FinishedCall<'_> {
    /// Styles the call's line for stderr, and fits it in `width` columns if that is given.
    pub fn line(&self, workspace: &Path, width: Option<usize>) -> String {
        let done = summary(self.effects, workspace);
        let mut details = Vec::new();
        if !done.contains(self.subject) {
            details.push(self.subject.to_owned());
        }
        details.push(done);
        match self.status {
            Status::Ok => {}
            Status::Denied => details.push(self.status.to_string()),
            status => details.push(format!("{status}: {}", self.cause())),
        }
        details.retain(|detail| !detail.is_empty());
        let mark = match self.status {
            Status::Ok => style("✓").green(),
            _ => style("✗").red(),
        };
        let tool = style(one_line(self.tool)).bold().for_stderr();
        let text = format!(
            "{} {tool} {}",
            mark.for_stderr(),
            one_line(&details.join(" · "))
        );
        let time = match self.millis {
            millis @ ..1000 => format!("{millis} ms"),
            millis => format!("{:.1} s", millis as f64 / 1000.0),
        };
        let room = width.map_or(usize::MAX, |width| {
            width.saturating_sub(time.len() + 2).max(8)
        });
        format!(
            "{} {}",
            truncate_str(text.trim_end(), room, "…"),
            style(time).dim().for_stderr()
        )
    }

    /// A script's failure, or the host's reason for a cut-off, comes after whatever was printed.
    fn cause(&self) -> String {
        let is_last = self.tool.starts_with("run_") || self.status != Status::Error;
        match self.output.trim().lines().next_back() {
            Some(last) if is_last => first_line(last),
            _ => first_line(self.output),
        }
    }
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
            Action::Command { .. } => ("run", 1),
            Action::Read { .. } => ("read", 1),
            Action::ReadMore { count, .. } => ("read", *count),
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
