//! Draws the board as columns.

use crate::cli::terminal;
use crate::tasks::board::{Card, CardStatus};

const CARDS_A_COLUMN: usize = 15;

pub fn draw(cards: &[Card]) {
    let columns = CardStatus::ALL.map(|status| column(cards, status));
    let header = CardStatus::ALL.map(|status| {
        let count = cards.iter().filter(|card| card.status == status).count();
        format!("{} ({count})", status.to_string().to_uppercase())
    });
    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    let rows = (0..height).map(|row| {
        columns
            .iter()
            .map(|column| column.get(row).cloned().unwrap_or_default())
            .collect()
    });
    terminal::table(&header.each_ref().map(String::as_str), rows);
}

fn column(cards: &[Card], status: CardStatus) -> Vec<String> {
    let mut cards: Vec<&Card> = cards.iter().filter(|card| card.status == status).collect();
    if status == CardStatus::Done {
        cards.sort_by_key(|card| std::cmp::Reverse(card.id));
    }
    let mut lines = Vec::new();
    for card in cards.iter().take(CARDS_A_COLUMN) {
        lines.push(format!(
            "#{} {}",
            card.id,
            console::truncate_str(&terminal::one_line(&card.title), 40, "…")
        ));
        let detail = match status {
            CardStatus::Todo | CardStatus::Blocked => card.waits_for(),
            _ => card.worker.clone().unwrap_or_default(),
        };
        if !detail.is_empty() {
            lines.push(format!("  {detail}"));
        }
    }
    if cards.len() > CARDS_A_COLUMN {
        lines.push(format!("and {} more", cards.len() - CARDS_A_COLUMN));
    }
    lines
}
