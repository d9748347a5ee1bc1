//! Splits text into what can be searched for.
//!
//! Chinese and Japanese have no spaces, and Korean joins particles to its words, so those scripts
//! are indexed as characters and pairs of characters. SQLite stems the English.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Words, and Korean endings, that say nothing of a subject.
static FILLERS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("fillers.txt").split_whitespace().collect());
/// Chinese particles and pronouns, at which a phrase can be cut.
const HAN_FILLERS: &str = "的了是在我你他她它们們吗嗎呢吧什么麼怎这這那哪个個和请請叫私何";
const HANGUL_PARTICLES: &str = "은는이가을를에의도로와과만";

#[derive(Clone, Copy, PartialEq)]
enum WritingSystem {
    Spaced,
    Han,
    Hiragana,
    Katakana,
    Hangul,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub text: String,
    /// This says what fraction of a word the term counts for.
    pub share: f64,
}

/// Returns every token by which `text` can be found.
pub fn tokens(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    for (script, run) in runs(text) {
        if script == WritingSystem::Spaced {
            tokens.push(String::from_iter(run));
        } else {
            tokens.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
        }
    }
    tokens
}

/// Returns the terms that say what `text` is about, each once.
pub fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    for (script, run) in runs(text) {
        match script {
            WritingSystem::Spaced => terms.push(term(&run, 1.0)),
            WritingSystem::Han => {
                for phrase in run.split(|&c| HAN_FILLERS.contains(c)) {
                    terms.extend(pairs(phrase, 1.0, 1.0));
                }
            }
            // A Korean word starts with its stem.
            WritingSystem::Hangul => match run.as_slice() {
                [stem @ .., last] if stem.len() > 1 && HANGUL_PARTICLES.contains(*last) => {
                    terms.extend(pairs(stem, 1.0, 0.5));
                }
                word => terms.extend(pairs(word, 1.0, 0.5)),
            },
            WritingSystem::Katakana => terms.extend(pairs(&run, 0.5, 0.5)),
            // Hiragana is nearly all grammar, so it gives no terms.
            WritingSystem::Hiragana => {}
        }
    }
    let mut seen = HashSet::new();
    terms.retain(|term| !FILLERS.contains(&*term.text) && seen.insert(term.text.clone()));
    terms
}

/// A search that holds only filler words uses these terms instead.
pub fn literal_terms(text: &str) -> Vec<Term> {
    let terms = runs(text)
        .into_iter()
        .flat_map(|(script, run)| match script {
            WritingSystem::Spaced => vec![term(&run, 1.0)],
            _ => pairs(&run, 1.0, 1.0),
        });
    terms.collect()
}

/// Returns the fraction of the terms of `text` that `other` has too.
pub fn overlap(text: &str, other: &str) -> f64 {
    let stems = |text| -> HashSet<String> {
        terms(text)
            .iter()
            .map(|term| rough_stem(&term.text))
            .collect()
    };
    let (own, others) = (stems(text), stems(other));
    own.intersection(&others).count() as f64 / own.len().max(1) as f64
}

pub fn is_negated(text: &str) -> bool {
    let is_negation = |token: &String| {
        ["not", "no", "never", "t", "않", "不", "没", "ない"].contains(&token.as_str())
    };
    tokens(text).iter().any(is_negation)
}

/// SQLite's stemmer cannot be called from outside it, so words are compared by this rougher stem.
pub fn rough_stem(word: &str) -> String {
    let endings = ["ing", "ed", "es", "ly", "s", "e"];
    let stem = endings.iter().find_map(|ending| word.strip_suffix(ending));
    let mut letters: Vec<char> = stem
        .filter(|stem| stem.len() > 2)
        .unwrap_or(word)
        .chars()
        .collect();
    letters.dedup_by(|letter, before| letter == before && letter.is_ascii_alphabetic());
    String::from_iter(letters)
}

fn term(characters: &[char], share: f64) -> Term {
    Term {
        text: String::from_iter(characters),
        share,
    }
}

fn pairs(run: &[char], first_share: f64, later_share: f64) -> Vec<Term> {
    if run.len() == 1 {
        return vec![term(run, 0.7 * first_share)];
    }
    let shares = std::iter::once(first_share).chain(std::iter::repeat(later_share));
    run.windows(2)
        .zip(shares)
        .map(|(pair, share)| term(pair, share))
        .collect()
}

fn runs(text: &str) -> Vec<(WritingSystem, Vec<char>)> {
    let characters: Vec<char> = text.to_lowercase().chars().collect();
    let runs = characters.chunk_by(|&a, &b| script(a) == script(b));
    runs.filter_map(|run| Some((script(run[0])?, run.to_vec())))
        .collect()
}

fn script(c: char) -> Option<WritingSystem> {
    c.is_alphanumeric().then_some(match c {
        '\u{3040}'..='\u{309f}' => WritingSystem::Hiragana,
        '\u{30a0}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}' => WritingSystem::Katakana,
        '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7af}' => WritingSystem::Hangul,
        '々' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            WritingSystem::Han
        }
        _ => WritingSystem::Spaced,
    })
}
