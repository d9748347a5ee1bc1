//! The board's cards, and the Pending Human Actions.

use jiff::Timestamp;

use super::{Block, one_line};
use crate::tasks::actions::Row;
use crate::tasks::board::{Author, Card, Comment};
use crate::tasks::clock;

pub fn cards(cards: Vec<Card>) -> Block {
    let cells = cards.into_iter().map(|card| {
        let (id, status) = (card.id.to_string(), card.status.to_string());
        vec![id, status, card.waits_for(), card.title]
    });
    Block::Table(&["#", "STATUS", "WAITS FOR", "TITLE"], cells.collect())
}

pub fn card(card: &Card, comments: &[Comment]) -> Vec<Block> {
    let mut facts = vec![
        card.status.to_string(),
        card.worker.clone().unwrap_or_default(),
        card.waits_for(),
        format!("by {}", byline(card.author)),
    ];
    facts.retain(|fact| !fact.is_empty());
    let mut lines = vec![
        format!("#{} {}", card.id, one_line(&card.title)),
        facts.join("; "),
    ];
    // The text is indented, so that it cannot pass for the next comment's byline.
    let indented = |line| format!("    {line}");
    lines.extend(card.body.lines().map(indented));
    for comment in comments {
        lines.push(format!(
            "{}  {}",
            clock::to_minute(comment.at),
            byline(comment.author)
        ));
        lines.extend(comment.text.lines().map(indented));
    }
    lines.into_iter().map(Block::Text).collect()
}

fn byline(author: Author) -> String {
    match author.origin().marks().untrusted {
        true => format!("{}, after untrusted text", author.name()),
        false => author.name().to_owned(),
    }
}

pub fn rows(rows: Vec<Row>, now: Timestamp) -> Block {
    if rows.is_empty() {
        return Block::Text("No pending human actions.".to_owned());
    }
    let cells = rows.into_iter().map(|row| {
        vec![
            row.number.to_string(),
            row.impact.name().into(),
            if row.urgent { "yes" } else { "" }.into(),
            clock::roughly(row.age(now)),
            row.status,
            row.action,
        ]
    });
    let header = &["#", "IMPACT", "URGENT", "AGE", "STATUS", "ACTION"];
    Block::Table(header, cells.collect())
}

pub fn row_heading(row: &Row, now: Timestamp) -> String {
    let (number, impact, age) = (row.number, row.impact.name(), clock::roughly(row.age(now)));
    let urgent = if row.urgent { ", urgent" } else { "" };
    format!(
        "Row {number} ({impact}{urgent}), filed {age} ago: {}",
        one_line(&row.status)
    )
}

pub fn row_fields(row: &Row) -> Block {
    let field = |name: &str, text: &str| format!("{name:<9}{text}");
    let mut fields = vec![field("action", &row.action)];
    if let Some(blocker) = &row.blocker {
        fields.push(field(
            "category",
            &format!("{:?}", blocker.category).to_lowercase(),
        ));
        fields.extend(blocker.tried.iter().map(|tried| field("tried", tried)));
        fields.push(field("repro", &blocker.repro));
    }
    Block::Quote(fields)
}
