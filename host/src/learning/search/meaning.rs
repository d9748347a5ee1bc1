//! Adds the closeness in meaning to the score of the words. benches/recall_quality.py has the
//! questions on which these numbers were tuned.

use std::collections::BTreeSet;

use anyhow::Result;

use super::vectors::{VectorFiles, VectorLabel, Vectors};
use super::{Scores, ranked};
use crate::learning::Learning;
use crate::model::embedding::{Embedding, open_embedder};

/// Time grows with length, and a long message says what it wants at its start or its end.
const MESSAGE_TOKENS: usize = 48;
/// This many of the best by their signs, and as many by their words, are compared in full.
const CANDIDATES: usize = 150;
/// What a share of 1, such as two rare words of four, adds to a cosine in the ranking.
const WORD_WEIGHT: f64 = 0.5;
/// The least cosine that is relevant, at a strategy's default `relevance`.
const CLOSE: f64 = 0.39;
/// Only the share above `relevance` helps an entry to be relevant, and by this much, since
/// unrelated texts often have one word in common.
const WORD_HELP: f64 = 0.2;

#[derive(Clone, Copy, PartialEq)]
pub enum SearchBy {
    Words,
    Meaning,
    Both,
}

/// What is searched for.
pub struct Query<'a> {
    pub text: &'a str,
    pub(super) meaning: Option<Meaning>,
    /// Why it goes by words alone, though a model is configured.
    pub notice: Option<String>,
}

pub(super) struct Meaning {
    model: String,
    vector: Embedding,
    vectors: Vectors,
    uses_words: bool,
}

impl<'a> Query<'a> {
    pub fn by_words(text: &'a str) -> Self {
        Self {
            text,
            meaning: None,
            notice: None,
        }
    }
}

impl Learning {
    /// A model that cannot be loaded stops no search.
    pub fn query<'a>(&self, text: &'a str, by: SearchBy) -> Query<'a> {
        let mut query = Query::by_words(text);
        let model = self.settings.learning.embedding_model.as_ref();
        if let Some(model) = model.filter(|_| by != SearchBy::Words) {
            match self.meaning(model, text, by) {
                Ok(meaning) => query.meaning = meaning,
                Err(error) => query.notice = Some(format!("Recall goes by words alone: {error}.")),
            }
        }
        query
    }

    fn meaning(&self, model: &str, text: &str, by: SearchBy) -> Result<Option<Meaning>> {
        if !text.chars().any(char::is_alphanumeric) {
            return Ok(None);
        }
        let embedder = open_embedder(model, &self.home)?;
        Ok(Some(Meaning {
            model: embedder.id().to_owned(),
            vector: embedder.embed(text, MESSAGE_TOKENS)?,
            vectors: VectorFiles::of(&self.home).read(),
            uses_words: by == SearchBy::Both,
        }))
    }
}

/// What the words have found among one strategy's entries, as one workspace sees them.
pub(super) struct FoundByWords<'a> {
    pub strategy: &'a str,
    pub workspace: &'a str,
    pub relevance: f64,
    /// How much of the message each entry has, on the scale of `relevance`.
    pub shares: Scores,
    /// The entries that would be chosen if there were no model.
    pub chosen: Scores,
}

impl Meaning {
    /// Scores the entries that are relevant. With `keeps_chosen`, no meaning rules out one that the
    /// words chose.
    pub fn scores(&self, mut words: FoundByWords, keeps_chosen: bool, limit: usize) -> Scores {
        if !self.uses_words {
            words.shares.clear();
            words.chosen.clear();
        }
        let label = |workspace| VectorLabel::new(&self.model, words.strategy, workspace, "");
        let (shelves, count) = (["", words.workspace].map(label), CANDIDATES.max(limit));
        let close = CLOSE * words.relevance / super::RELEVANCE;
        let nearest = self.vectors.nearest(shelves, &self.vector, count);
        let rows = BTreeSet::from_iter(ranked(words.shares.clone()).take(count).chain(nearest));
        let score = |row| {
            let share = words.shares.get(&row).copied().unwrap_or(0.0);
            let (spare, is_chosen) = (share - words.relevance, words.chosen.contains_key(&row));
            // Until it has a vector, its words decide.
            let Some(closeness) = self.vectors.closeness(row, shelves, &self.vector) else {
                return is_chosen.then_some((row, close + WORD_WEIGHT * share));
            };
            // A name or a number means little to the model, so twice the share is always enough.
            let is_relevant = closeness + WORD_HELP * spare.max(0.0) >= close
                || is_chosen && (keeps_chosen || spare >= words.relevance);
            is_relevant.then_some((row, closeness + WORD_WEIGHT * share))
        };
        rows.into_iter().filter_map(score).collect()
    }
}
