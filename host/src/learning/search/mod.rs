//! Finds entries. The work is bounded by the query's length, however large the store is.

pub mod words;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::store::CONVERSATIONS;
use super::strategy::Strategy;
use super::{Entry, Store, clip};
use words::Term;

const QUERY_BYTES: usize = 8000;
const TERMS: usize = 24;
/// The entries read for one term. FTS5's own ranking would score every entry that has it.
const POSTINGS: usize = 1000;
/// A term in no more entries than this counts in full.
const RARE: f64 = 5.0;

/// The newest entries that have one term.
struct Postings {
    query: String,
    weight: f64,
    rows: HashSet<i64>,
    is_complete: bool,
}

impl Store {
    pub(super) fn index(&self, entry: &Entry) -> Result<()> {
        let shelf = shelf(
            &entry.strategy,
            entry.workspace.as_deref().unwrap_or_default(),
        );
        let tokens = words::tokens(&format!("{} {}", entry.text, entry.keywords));
        let tokens: String = tokens
            .iter()
            .flat_map(|token| [&shelf, token, " "])
            .collect();
        let sql = "INSERT INTO words (rowid, tokens) VALUES (?, ?)";
        self.db.prepare_cached(sql)?.execute((entry.row, tokens))?;
        Ok(())
    }

    pub(super) fn unindex(&self, row: i64) -> Result<()> {
        self.db
            .prepare_cached("DELETE FROM words WHERE rowid = ?")?
            .execute([row])?;
        Ok(())
    }

    /// The best matches of every strategy, past conversations included.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Entry>> {
        let query = clip(query, QUERY_BYTES);
        let terms = Some(words::terms(&query)).filter(|terms| !terms.is_empty());
        let terms = terms.unwrap_or_else(|| words::literal_terms(&query));
        let sql = "SELECT DISTINCT strategy FROM entries WHERE state = 'live'";
        let mut scored = Vec::new();
        for strategy in self.rows(sql, [], |row| row.get::<_, String>(0))? {
            // What was learned comes before the talk that it was learned from.
            let worth = if strategy == CONVERSATIONS { 0.75 } else { 1.0 };
            let scores = scores(&self.postings(&strategy, &terms)?);
            scored.extend(scores.into_iter().map(|(row, score)| (row, score * worth)));
        }
        self.best(scored, limit)
    }

    /// One strategy's entries that have enough of what `text` is about, and half as much as the
    /// best entry has. At a `relevance` of 0.5, enough is one word of four, or two of sixteen.
    pub(super) fn relevant(
        &self,
        strategy: &Strategy,
        text: &str,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let postings = self.postings(&strategy.name, &words::terms(&clip(text, QUERY_BYTES)))?;
        let whole: f64 = postings.iter().map(|term| term.weight).sum();
        let mut scored = scores(&postings);
        let best = scored.values().copied().fold(0.0, f64::max);
        let enough = (strategy.relevance.unwrap_or(0.5) * whole.sqrt()).max(best / 2.0);
        scored.retain(|_, score| *score >= enough);
        self.best(scored.into_iter().collect(), limit)
    }

    fn best(&self, mut scored: Vec<(i64, f64)>, limit: usize) -> Result<Vec<Entry>> {
        scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        let entries = scored
            .iter()
            .filter_map(|(row, _)| self.visible(*row).transpose());
        entries.take(limit).collect()
    }

    fn postings(&self, strategy: &str, terms: &[Term]) -> Result<Vec<Postings>> {
        let (users, own) = (shelf(strategy, ""), shelf(strategy, &self.workspace));
        // A long message says what it wants at its start or its end.
        let is_at_an_end = |at: usize| at < TERMS / 2 || at + TERMS / 2 >= terms.len();
        let mut postings = Vec::new();
        for (_, Term { text, share }) in
            terms.iter().enumerate().filter(|(at, _)| is_at_an_end(*at))
        {
            // A term holds only letters and digits, so it cannot end its quotes.
            let query = format!(r#"("{users}{text}" OR "{own}{text}")"#);
            let rows = self.matching(&query)?;
            postings.push(Postings {
                query,
                weight: share * (RARE / RARE.max(rows.len() as f64)).powf(0.2),
                is_complete: rows.len() < POSTINGS,
                rows: rows.into_iter().collect(),
            });
        }
        self.reach_back(&mut postings)?;
        Ok(postings)
    }

    /// Adds to each common term the older entries that matter: those with one of the rarest terms
    /// too, and those with every common term.
    fn reach_back(&self, postings: &mut [Postings]) -> Result<()> {
        postings.sort_by_key(|term| term.rows.len());
        let (rare, common) =
            postings.split_at_mut(postings.partition_point(|term| term.is_complete));
        let mut read = 0;
        let rarest = rare
            .iter()
            .filter(|term| !term.rows.is_empty())
            .take_while(|term| {
                read += term.rows.len();
                read < POSTINGS
            });
        let any_rare = join(rarest, " OR ");
        let with_all = match common.len() {
            0 | 1 => Vec::new(),
            _ => self.matching(&join(common.iter(), " AND "))?,
        };
        for term in common {
            term.rows.extend(&with_all);
            if !any_rare.is_empty() {
                term.rows
                    .extend(self.matching(&format!("({any_rare}) AND {}", term.query))?);
            }
        }
        Ok(())
    }

    fn matching(&self, query: &str) -> Result<Vec<i64>> {
        let sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?";
        self.rows(sql, (query, POSTINGS as i64), |row| row.get(0))
    }
}

fn join<'a>(terms: impl Iterator<Item = &'a Postings>, operator: &str) -> String {
    terms
        .map(|term| &*term.query)
        .collect::<Vec<_>>()
        .join(operator)
}

fn scores(postings: &[Postings]) -> HashMap<i64, f64> {
    let mut scores = HashMap::new();
    for term in postings {
        for &row in &term.rows {
            *scores.entry(row).or_default() += term.weight;
        }
    }
    scores
}

/// Starts every token of one strategy and workspace, so that no shelf's entries crowd out or slow
/// down another's. It is all digits, which the stemmer passes over.
fn shelf(strategy: &str, workspace: &str) -> String {
    let digest = Sha256::digest(format!("{strategy}\n{workspace}"));
    format!(
        "{:010}",
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    )
}
