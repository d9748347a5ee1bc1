//! From text to tokens. The library would build a tree of 250,000 pieces at every start, so it only
//! cuts the text into words, and the pieces are looked up in a sorted table.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokenizers::{
    NormalizedString, Normalizer, NormalizerWrapper, OffsetReferential, OffsetType,
    PreTokenizedString, PreTokenizer, PreTokenizerWrapper,
};

/// A record is the piece, padded with zeros, then its id and its score.
const RECORD: usize = 64;
const PIECE_BYTES: usize = RECORD - 8;
/// Below the score of any real piece.
const UNKNOWN_SCORE: f32 = -100.0;
/// A text is cut to this many bytes for each wanted token before any work is done on it.
const BYTES_A_TOKEN: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct SplittingRules {
    normalizer: Option<NormalizerWrapper>,
    pre_tokenizer: PreTokenizerWrapper,
    /// WordPiece's mark on a piece within a word. A Unigram model has none.
    continuation: Option<String>,
    start: u32,
    end: u32,
    unknown: u32,
}

pub struct Splitter {
    pub rules: SplittingRules,
    pub table: Vec<u8>,
}

/// Reads a tokenizer.json.
pub fn convert(file: &Path) -> Result<Splitter> {
    let json: Value = serde_json::from_slice(&fs::read(file)?).context("tokenizer.json")?;
    let model = &json["model"];
    let pieces: Vec<(&str, Option<u64>, Option<f64>)> = match &model["vocab"] {
        Value::Array(list) if model["type"] == "Unigram" => (list.iter().zip(0..))
            .filter_map(|(pair, id)| Some((pair[0].as_str()?, Some(id), pair[1].as_f64())))
            .collect(),
        Value::Object(map) if model["type"] == "WordPiece" => (map.iter())
            .map(|(piece, id)| (piece.as_str(), id.as_u64(), None))
            .collect(),
        _ => bail!("its tokenizer is neither Unigram nor WordPiece"),
    };
    let special = |names: [&str; 2]| {
        let found = pieces.iter().find(|(piece, ..)| names.contains(piece));
        let id = found.and_then(|(_, id, _)| *id).map(|id| id as u32);
        id.with_context(|| format!("its tokenizer has no {}", names.join(" or ")))
    };
    let added = json["added_tokens"].as_array().into_iter().flatten();
    let controls = Vec::from_iter(added.filter_map(|token| token["content"].as_str()));
    let mut records = Vec::new();
    for (piece, id, score) in &pieces {
        if piece.len() <= PIECE_BYTES && !controls.contains(piece) {
            let mut record = [0; RECORD];
            let id = id.context("a token has no id")? as u32;
            let score = score.unwrap_or_default() as f32;
            record[..piece.len()].copy_from_slice(piece.as_bytes());
            record[PIECE_BYTES..][..4].copy_from_slice(&id.to_le_bytes());
            record[PIECE_BYTES + 4..].copy_from_slice(&score.to_le_bytes());
            records.push(record);
        }
    }
    records.sort_unstable();
    let table = records.into_flattened();
    let rules = SplittingRules {
        normalizer: serde_json::from_str(&json["normalizer"].to_string())?,
        pre_tokenizer: serde_json::from_str(&json["pre_tokenizer"].to_string())?,
        continuation: model["continuing_subword_prefix"].as_str().map(Into::into),
        start: special(["<s>", "[CLS]"])?,
        end: special(["</s>", "[SEP]"])?,
        unknown: special(["<unk>", "[UNK]"])?,
    };
    Ok(Splitter { rules, table })
}

impl Splitter {
    /// Keeps at most `most` of the text's own tokens: the first half and the last.
    pub fn split(&self, text: &str, most: usize) -> Result<Vec<u32>> {
        let (rules, half) = (&self.rules, most * BYTES_A_TOKEN / 2);
        let (start, rest) = text.trim().split_at(text.trim().floor_char_boundary(half));
        let end = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(half))..];
        let mut text = NormalizedString::from([start, end].concat());
        if let Some(normalizer) = &rules.normalizer {
            normalizer.normalize(&mut text).map_err(Error::from_boxed)?;
        }
        let mut words = PreTokenizedString::from(text);
        (rules.pre_tokenizer.pre_tokenize(&mut words)).map_err(Error::from_boxed)?;
        let mut tokens = Vec::new();
        for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            tokens.extend(match &rules.continuation {
                Some(mark) => self.longest_first(word, mark),
                None => self.likeliest(word),
            });
        }
        if tokens.len() > most {
            tokens.drain(most / 2..tokens.len() - most / 2);
        }
        Ok([&[rules.start], &tokens[..], &[rules.end]].concat())
    }

    /// WordPiece.
    fn longest_first(&self, word: &str, mark: &str) -> Vec<u32> {
        let (mut tokens, mut rest) = (Vec::new(), word.to_owned());
        let mut marked = 0;
        while rest.len() > marked {
            match self.starts_of(&rest).last() {
                Some((length, id, _)) if length > marked => {
                    tokens.push(id);
                    rest.replace_range(..length, mark);
                    marked = mark.len();
                }
                _ => return vec![self.rules.unknown],
            }
        }
        tokens
    }

    /// Unigram: the pieces whose scores add up to the most.
    fn likeliest(&self, word: &str) -> Vec<u32> {
        // For each place, the best way on from it: its score, and its first piece's length and id.
        let mut best = vec![(0.0, 0, 0); word.len() + 1];
        for (at, letter) in word.char_indices().rev() {
            let unknown = (letter.len_utf8(), self.rules.unknown, UNKNOWN_SCORE);
            let ways = self.starts_of(&word[at..]).chain([unknown]);
            let ways = ways.map(|(length, id, score)| (score + best[at + length].0, length, id));
            best[at] = ways.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        }
        let (mut tokens, mut at) = (Vec::new(), 0);
        while at < word.len() {
            let (_, length, id) = best[at];
            tokens.push(id);
            at += length;
        }
        tokens.dedup_by(|a, b| a == b && *a == self.rules.unknown);
        tokens
    }

    /// The length, id and score of each piece that `text` starts with, the shortest first.
    fn starts_of(&self, text: &str) -> impl Iterator<Item = (usize, u32, f32)> {
        let mut records = self.table.as_chunks::<RECORD>().0;
        let ends = text.char_indices().map(|(at, c)| at + c.len_utf8());
        let candidates = ends.map_while(move |end| {
            let start = &text.as_bytes()[..end];
            records = &records[records.partition_point(|record| record[..] < *start)..];
            let (piece, numbers) = records.first()?.split_at(PIECE_BYTES);
            let is_whole = piece
                .strip_prefix(start)?
                .first()
                .is_none_or(|next| *next == 0);
            let numbers = numbers.as_chunks().0;
            let (id, score) = (
                u32::from_le_bytes(numbers[0]),
                f32::from_le_bytes(numbers[1]),
            );
            Some(is_whole.then_some((end, id, score)))
        });
        candidates.flatten()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    fn draw(random: &mut StdRng, letters: &[char], most: usize) -> String {
        let length = random.random_range(1..=most);
        (0..length)
            .map(|_| letters.choose(random).unwrap())
            .collect()
    }

    #[test]
    fn both_kinds_give_the_librarys_tokens() {
        let mut random = StdRng::seed_from_u64(1);
        let mut pieces =
            Vec::from(["<s>", "</s>", "<unk>", "▁", "a", "b", "é", "한"].map(String::from));
        for mark in ["", "▁", "##"].repeat(40) {
            let piece = mark.to_owned() + &draw(&mut random, &['a', 'b', 'é', '한'], 3);
            pieces.extend((!pieces.contains(&piece)).then_some(piece));
        }
        let scores = (pieces.iter()).map(|piece| json!([piece, random.random_range(-9.0..-1.0)]));
        let unigram = json!({
            "model": {"type": "Unigram", "unk_id": 2, "vocab": Value::from_iter(scores)},
            "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        });
        let word_piece = json!({
            "model": {
                "type": "WordPiece", "unk_token": "<unk>", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100, "vocab": Value::from_iter(pieces.iter().zip(0..)),
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
        });
        for tokenizer in [unigram, word_piece] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, tokenizer.to_string()).unwrap();
            let ours = convert(file.path()).unwrap();
            let theirs = tokenizers::Tokenizer::from_file(&file).unwrap();
            for _ in 0..300 {
                let text = draw(&mut random, &['a', 'a', 'b', 'é', '한', 'z', ' '], 30);
                let wanted = theirs.encode(text.trim(), false).unwrap();
                let mut wanted = [&[0], wanted.get_ids(), &[1]].concat();
                let mut found = ours.split(&text, 100).unwrap();
                // In a run such as "aaa", two orders of the same pieces score the same.
                if ours.rules.continuation.is_none() {
                    wanted.sort_unstable();
                    found.sort_unstable();
                }
                assert_eq!(found, wanted, "{text}");
            }
        }
    }
}
