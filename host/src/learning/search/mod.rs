//! Finds entries. The work is bounded by the query's length, however large the store is.

mod meaning;
pub mod vectors;
pub mod words;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::store::CONVERSATIONS;
use super::strategy::Strategy;
use super::{LearningStore, MemoryEntry, clip};
use meaning::FoundByWords;
pub use meaning::{Query, SearchBy};
use words::Term;

const QUERY_BYTES: usize = 8000;
const TERMS: usize = 24;
/// At most this many entries are read for one term, and for all terms. FTS5's own ranking would
/// score every match.
const POSTINGS: usize = 1000;
const ALL_POSTINGS: usize = 6000;
/// This many older entries are reread to see whether they hold the common terms.
const REREAD: usize = 60;
/// A term in no more entries than this counts in full.
const RARE: f64 = 5.0;
/// For a strategy that sets none.
const RELEVANCE: f64 = 0.5;

type Scores = HashMap<i64, f64>;

/// The entries that have one term, newest first.
struct Postings {
    stem: String,
    query: String,
    weight: f64,
    /// Beside meaning, which knows the subject already, rare words count for more.
    steep_weight: f64,
    rows: Vec<i64>,
    is_complete: bool,
}

impl LearningStore {
    pub(super) fn index(&self, entry: &MemoryEntry) -> Result<()> {
        let shelf = shelf(
            &entry.strategy,
            entry.workspace.as_deref().unwrap_or_default(),
        );
        let tokens: String = tokens(entry)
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
    pub fn search(&self, query: &Query, limit: usize) -> Result<Vec<MemoryEntry>> {
        let text = clip(query.text, QUERY_BYTES);
        let terms = Some(words::terms(&text)).filter(|terms| !terms.is_empty());
        let terms = terms.unwrap_or_else(|| words::literal_terms(&text));
        let sql = "SELECT DISTINCT strategy FROM entries WHERE state = 'live'";
        let mut scored = Scores::new();
        for strategy in self.rows(sql, [], |row| row.get::<_, String>(0))? {
            // A learned entry ranks above the conversation that it came from.
            let worth = if strategy == CONVERSATIONS { 0.75 } else { 1.0 };
            let postings = self.postings(&strategy, &terms)?;
            let mut scores = scores(&postings);
            if let Some(meaning) = &query.meaning {
                let words = self.found(&strategy, RELEVANCE, &postings, scores);
                scores = meaning.scores(words, true, limit);
            }
            scored.extend(scores.into_iter().map(|(row, score)| (row, score * worth)));
        }
        self.best(scored, limit)
    }

    /// Finds one strategy's entries that share enough terms with `text`, and score at least half as
    /// much as the best. At a `relevance` of 0.5, enough is one word of four, or two of sixteen.
    /// With an embedding model, closeness in meaning counts too.
    pub(super) fn relevant(
        &self,
        strategy: &Strategy,
        query: &Query,
        limit: usize,
    ) -> Result<Vec<MemoryEntry>> {
        let terms = words::terms(&clip(query.text, QUERY_BYTES));
        let postings = self.postings(&strategy.name, &terms)?;
        let relevance = strategy.relevance.unwrap_or(RELEVANCE);
        let whole: f64 = postings.iter().map(|term| term.weight).sum();
        let mut scored = scores(&postings);
        let best = scored.values().copied().fold(0.0, f64::max);
        let enough = (relevance * whole.sqrt()).max(best / 2.0);
        scored.retain(|_, score| *score >= enough);
        if let Some(meaning) = &query.meaning {
            let words = self.found(&strategy.name, relevance, &postings, scored);
            scored = meaning.scores(words, false, limit);
        }
        self.best(scored, limit)
    }

    fn found<'a>(
        &'a self,
        strategy: &'a str,
        relevance: f64,
        postings: &[Postings],
        chosen: Scores,
    ) -> FoundByWords<'a> {
        let whole: f64 = postings.iter().map(|term| term.steep_weight).sum();
        FoundByWords {
            strategy,
            workspace: &self.workspace,
            relevance,
            shares: sums(postings, |term| term.steep_weight / whole.sqrt()),
            chosen,
        }
    }

    fn best(&self, scores: Scores, limit: usize) -> Result<Vec<MemoryEntry>> {
        let entries = ranked(scores).filter_map(|row| self.visible(row).transpose());
        entries.take(limit).collect()
    }

    fn postings(&self, strategy: &str, terms: &[Term]) -> Result<Vec<Postings>> {
        let (users, own) = (shelf(strategy, ""), shelf(strategy, &self.workspace));
        // A long message says what it wants at its start or its end.
        let is_at_an_end = |at: usize| at < TERMS / 2 || at + TERMS / 2 >= terms.len();
        let most = POSTINGS.min(ALL_POSTINGS / terms.len().clamp(1, TERMS));
        let mut postings = Vec::new();
        for (_, Term { text, share }) in
            terms.iter().enumerate().filter(|(at, _)| is_at_an_end(*at))
        {
            // A term holds only letters and digits, so it cannot end its quotes.
            let query = format!(r#"("{users}{text}" OR "{own}{text}")"#);
            let rows = self.newest(&query, most)?;
            let rarity = RARE / RARE.max(rows.len() as f64);
            postings.push(Postings {
                stem: words::rough_stem(text),
                query,
                weight: share * rarity.powf(0.2),
                steep_weight: share * rarity.sqrt(),
                is_complete: rows.len() < most,
                rows,
            });
        }
        self.reach_back(&mut postings)?;
        Ok(postings)
    }

    /// Only a common term's newest entries have been read. This adds the older ones that matter:
    /// the best by the rare terms alone, and those that have all of the three least common terms.
    fn reach_back(&self, postings: &mut [Postings]) -> Result<()> {
        // The further back a term's newest entries go, the less common it is.
        postings.sort_by_key(|term| (!term.is_complete, term.rows.last().copied()));
        let (rare, common) =
            postings.split_at_mut(postings.partition_point(|term| term.is_complete));
        if common.is_empty() {
            return Ok(());
        }
        let mut rows: BTreeSet<i64> = ranked(scores(rare)).take(REREAD).collect();
        if common.len() > 1 {
            let least: Vec<&str> = common.iter().take(3).map(|term| &*term.query).collect();
            rows.extend(self.newest(&least.join(" AND "), REREAD)?);
        }
        for entry in rows
            .into_iter()
            .rev()
            .filter_map(|row| self.visible(row).transpose())
        {
            let entry = entry?;
            let stems: Vec<String> = tokens(&entry)
                .iter()
                .map(|token| words::rough_stem(token))
                .collect();
            for term in common.iter_mut() {
                if term.rows.last() > Some(&entry.row) && stems.contains(&term.stem) {
                    term.rows.push(entry.row);
                }
            }
        }
        Ok(())
    }

    fn newest(&self, query: &str, limit: usize) -> Result<Vec<i64>> {
        let sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC";
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_map([query], |row| row.get(0))?;
        Ok(rows.take(limit).collect::<Result<_, _>>()?)
    }
}

fn tokens(entry: &MemoryEntry) -> Vec<String> {
    words::tokens(&format!("{} {}", entry.text, entry.keywords))
}

/// Sorts the best first, and the newest first among equals.
fn ranked(scores: Scores) -> impl Iterator<Item = i64> {
    let mut scores = Vec::from_iter(scores);
    scores.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    scores.into_iter().map(|(row, _)| row)
}

fn scores(postings: &[Postings]) -> Scores {
    sums(postings, |term| term.weight)
}

fn sums(postings: &[Postings], weight: impl Fn(&Postings) -> f64) -> Scores {
    let mut scores = Scores::new();
    for term in postings {
        for &row in &term.rows {
            *scores.entry(row).or_default() += weight(term);
        }
    }
    scores
}

/// Every token of one strategy and workspace starts with this prefix, so that their entries cannot
/// crowd out or slow down another's. It is all digits, which the stemmer passes over.
fn shelf(strategy: &str, workspace: &str) -> String {
    let digest = Sha256::digest(format!("{strategy}\n{workspace}"));
    format!(
        "{:010}",
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    )
}
