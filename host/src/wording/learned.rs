//! Memories, and the changes that wait for review.

use anyhow::Result;
use serde_json::json;

use super::{Block, one_line};
use crate::learning::{Change, LearningStore, ListedSkill, MemoryEntry, NoteLine, Provenance};

pub const NOTHING_WAITS: &str = "Nothing waits for review.";
pub const ONLY_WAITS: &str = "It only waits, and is not in force.";
pub const WHAT_A_YES_MEANS: &str = "What you trust becomes your own words: no longer untrusted, and \
    no longer private, so it keeps no later conversation from following a link.";

pub fn trust_question(draft: &Change) -> String {
    let item = &draft.item;
    format!("Trust this change to {item}? It was written after untrusted text.")
}

/// A change's sources and its whole diff, with invisible characters spelled out.
pub fn change(store: &LearningStore, change: &Change) -> Result<[Block; 2]> {
    let source = |Change { origin, .. }: &Change| {
        let (source, date) = (origin.source(), origin.date());
        one_line(&format!("  from {source}, {date}, in {}", origin.workspace))
    };
    let mut sources = Vec::from_iter(store.lineage(change)?.iter().rev().map(source));
    sources.dedup();
    let (
        Change {
            id, item, state, ..
        },
        sources,
    ) = (change, sources.join("\n"));
    let diff = change.diff().replace('\t', "    ");
    Ok([
        Block::Text(format!("Change {id}: {item} ({state})\n{sources}")),
        Block::Diff(Vec::from_iter(diff.lines().map(one_line)).join("\n")),
    ])
}

pub fn changes(changes: &[Change]) -> Block {
    let row = |change: &Change| {
        vec![
            change.id.to_string(),
            change.origin.date(),
            change.item.clone(),
            change.action.clone(),
            change.state.to_string(),
            source(Some(&change.origin)),
        ]
    };
    let header = &["CHANGE", "DATE", "ITEM", "ACTION", "STATE", "SOURCE"];
    Block::Table(header, changes.iter().map(row).collect())
}

pub fn skills(skills: &[ListedSkill], store: &LearningStore) -> Block {
    if skills.is_empty() {
        let folder = store.path("skills");
        return Block::Aside(format!(
            "No skills. Each is a folder in {} or .agents/skills.",
            folder.display()
        ));
    }
    let row = |listed: &ListedSkill| {
        let (skill, pinned) = (listed.skill, if listed.pinned { "yes" } else { "" });
        let place = json!(skill.place);
        let place = place.as_str().unwrap_or_default();
        [
            &*skill.name,
            place,
            listed.author,
            pinned,
            &skill.description,
        ]
        .map(String::from)
        .into()
    };
    let header = &["NAME", "PLACE", "AUTHOR", "PINNED", "DESCRIPTION"];
    Block::Table(header, skills.iter().map(row).collect())
}

/// Names the drafts, if there are any. `command` is how to review them from here.
pub fn waiting(drafts: &[Change], command: &str) -> Option<Block> {
    let items = Vec::from_iter(drafts.iter().map(|draft| &*draft.item)).join(", ");
    let text = format!("Not in force until you approve it with {command}: {items}");
    (!drafts.is_empty()).then(|| Block::Aside(one_line(&text)))
}

pub fn memories(lines: &[NoteLine], entries: &[MemoryEntry]) -> Block {
    let row = |start: [&str; 3], rest: [String; 3]| {
        Vec::from_iter(start.map(String::from).into_iter().chain(rest))
    };
    let lines = (lines.iter()).map(|line| row(["", line.file, "user"], cells(line)));
    let entries = entries.iter().map(|entry| {
        let scope = entry.workspace.as_ref().map_or("user", |_| "workspace");
        let origin = &entry.origin;
        let rest = [origin.date(), source(Some(origin)), entry.text.clone()];
        row([&entry.id.to_string(), &entry.strategy, scope], rest)
    });
    match Vec::from_iter(lines.chain(entries)) {
        rows if rows.is_empty() => Block::Aside("No memories.".to_owned()),
        rows => Block::Table(&["ID", "KIND", "SCOPE", "DATE", "SOURCE", "TEXT"], rows),
    }
}

/// Returns the line's date, source and text.
pub fn cells(line: &NoteLine) -> [String; 3] {
    let origin = line.origin.as_ref();
    [
        origin.map(|origin| origin.date()).unwrap_or_default(),
        source(origin),
        line.text.clone(),
    ]
}

/// Says who wrote a text, briefly enough for a table's cell.
pub fn source(origin: Option<&Provenance>) -> String {
    match origin {
        Some(origin) if origin.marks.untrusted => format!("unreviewed; {}", origin.source()),
        Some(origin) => origin.source(),
        None => "by hand".to_owned(),
    }
}
