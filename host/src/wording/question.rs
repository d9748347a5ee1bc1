//! The question that an effect puts to the user, and the answers that it can have.

use std::path::Path;

use super::{Block, action, one_line, relative};
use crate::trusted::policy::{Answer, Question, Subject};

const PATHS_NAMED: usize = 4;

/// The answers on offer, each with its label.
pub fn answers(question: &Question) -> Vec<(Answer, &'static str)> {
    let mut answers = vec![(Answer::Once, "once")];
    if question.subject.grant().is_some() {
        answers.push((Answer::Conversation, "this conversation"));
    }
    if question.always().is_some() {
        answers.push((Answer::Always, "always here"));
    }
    answers.push((Answer::No, "no"));
    answers
}

/// The host's own line, which stands next to the answers.
pub fn summary(question: &Question, workspace: &Path) -> String {
    let tool = &question.tool;
    match &question.subject {
        Subject::Request { method, url, .. } => {
            format!(
                "Let {tool} send this {method} to {}?",
                url.origin().ascii_serialization()
            )
        }
        Subject::ServerCall { url, .. } => {
            let origin = url.origin().ascii_serialization();
            format!("Let {tool} send these arguments to {origin}?")
        }
        Subject::ProtectedChange { path, .. } => {
            format!("Let {tool} change {}?", relative(path, workspace))
        }
        Subject::JournalFull { .. } => format!("Let {tool} make this change?"),
        Subject::Command { command, .. } => format!("Run `{command}` outside the sandbox?"),
        Subject::Jail { .. } => "Run it in the jail?".to_owned(),
    }
}

/// A title, and all that a yes would let through.
pub fn details(question: &Question, workspace: &Path) -> (String, Vec<Block>) {
    let text = |text: &str| Block::Text(text.to_owned());
    let (wish, mut blocks) = match &question.subject {
        Subject::Request {
            method,
            url,
            headers,
            body,
        } => {
            let headers = headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}"));
            let mut blocks = vec![
                Block::Heading(format!("{method} {url}")),
                Block::Quote(headers.collect()),
            ];
            if !body.is_empty() {
                blocks.push(text(&format!("with a body of {} bytes:", body.len())));
                let body = String::from_utf8(body.clone())
                    .unwrap_or_else(|_| body.escape_ascii().to_string());
                blocks.push(Block::Quote(body.split('\n').map(String::from).collect()));
            }
            ("send a request", blocks)
        }
        Subject::ServerCall {
            url,
            own_name,
            arguments,
            ..
        } => {
            let blocks = vec![
                Block::Heading(format!("{own_name} at {url}")),
                Block::Quote(arguments.lines().map(String::from).collect()),
            ];
            ("call a remote server", blocks)
        }
        Subject::ProtectedChange {
            action: change,
            diff,
            ..
        } => {
            let blocks = vec![
                Block::Heading(action(change, workspace)),
                Block::Diff(diff.clone()),
                text("Other programs run or obey this file."),
            ];
            ("change a protected file", blocks)
        }
        Subject::JournalFull { action: change } => {
            let why =
                "The space for undo (limits.journal_mib) is full. A yes keeps this original too.";
            let blocks = vec![Block::Heading(action(change, workspace)), text(why)];
            ("replace or delete a file", blocks)
        }
        Subject::Jail { command } => {
            let blocks = vec![
                Block::Quote(command.lines().map(String::from).collect()),
                text("In the jail it has only what you granted, and its changes can be undone."),
                text(
                    "The jail rests on the kernel, a larger surface than the other tools' sandbox.",
                ),
                text("A yes for this conversation, or always, covers every command."),
            ];
            ("run a native command in the jail", blocks)
        }
        Subject::Command {
            command,
            changed,
            no_jail,
        } => {
            let warning = "It runs outside the sandbox and undo, with all your rights.";
            let paths = changed.iter().map(|path| relative(path, workspace));
            let mut blocks = vec![
                Block::Heading(command.clone()),
                Block::Warning(warning.to_owned()),
                text(match changed.len() {
                    0 => "The agent has changed no file.",
                    _ => "It may run what the agent wrote in these files:",
                }),
                Block::Quote(paths.collect()),
            ];
            blocks.splice(1..1, no_jail.as_deref().map(text));
            ("run a native command", blocks)
        }
    };
    blocks.push(Block::Aside(what_was_read(question, workspace)));
    let title = format!("{} wants to {wish}", one_line(&question.tool.name));
    (title, blocks)
}

/// The whole question for another program to show. What a tool chose stands behind a bar.
pub fn plain(question: &Question, workspace: &Path) -> String {
    let (title, blocks) = details(question, workspace);
    let summary = one_line(&summary(question, workspace));
    let mut text = format!("{summary}\n\n┏ {title}\n");
    for block in &blocks {
        let (bar, lines) = rows(block);
        for line in lines {
            text += &format!("┃ {bar}{}\n", one_line(line));
        }
    }
    text
}

/// A block's lines, and the second bar that they get if a tool wrote them.
pub fn rows(block: &Block) -> (&'static str, Vec<&str>) {
    match block {
        Block::Quote(lines) => ("┆ ", lines.iter().map(String::as_str).collect()),
        Block::Diff(diff) => ("┆ ", diff.lines().collect()),
        Block::Table(_, rows) => ("┆ ", rows.iter().flatten().map(String::as_str).collect()),
        Block::Heading(line)
        | Block::Text(line)
        | Block::Aside(line)
        | Block::Note(line)
        | Block::Warning(line) => ("", vec![line]),
    }
}

fn what_was_read(question: &Question, workspace: &Path) -> String {
    let mut sources = Vec::new();
    if question.marks.untrusted {
        sources.push("text that you did not write".to_owned());
    }
    let latest = question.read.iter().rev().take(PATHS_NAMED);
    let mut paths: Vec<_> = latest.map(|path| relative(path, workspace)).collect();
    if question.read.len() > PATHS_NAMED {
        paths.push(format!("{} more", question.read.len() - PATHS_NAMED));
    }
    if !paths.is_empty() {
        sources.push(format!("your files: {}", paths.join(", ")));
    } else if question.marks.private {
        sources.push("private data".to_owned());
    }
    match sources.is_empty() {
        true => "This conversation has read nothing yet.".to_owned(),
        false => format!("This conversation has read {}", sources.join(", and ")),
    }
}
