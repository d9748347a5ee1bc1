//! The loaded weights, and the attention caches that spare reading a prompt twice.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use candle_transformers::models::quantized_llama::{MAX_SEQ_LEN, ModelWeights};

use super::source::ModelFiles;
use super::vocabulary::Vocabulary;

pub struct Engine {
    pub vocabulary: Vocabulary,
    blank: Reader,
    /// Points that the last reply went through. candle's cache can be cloned but not shortened.
    pub checkpoints: Vec<Reader>,
}

/// The model, having read `tokens`. Clones share the weights and the cache.
#[derive(Clone)]
pub struct Reader {
    weights: ModelWeights,
    pub tokens: Vec<u32>,
    /// The score of each token as the next one.
    pub scores: Vec<f32>,
}

pub fn context_window(weights: &Path) -> Result<u64> {
    let (content, _) = open(weights)?;
    Ok(number(&content, "llama.context_length")?.min(MAX_SEQ_LEN as u64))
}

fn open(weights: &Path) -> Result<(Content, BufReader<File>)> {
    let mut file = BufReader::new(File::open(weights)?);
    let content = Content::read(&mut file).context("it is not a whole GGUF file")?;
    let kind = content
        .metadata
        .get("general.architecture")
        .and_then(|value| value.to_string().ok());
    let kind = kind.map_or("unknown", String::as_str);
    ensure!(
        kind == "llama",
        "its architecture is {kind:?}, and only \"llama\" runs in process"
    );
    // candle divides by these.
    number(&content, "llama.attention.head_count")?;
    number(&content, "llama.attention.head_count_kv")?;
    Ok((content, file))
}

fn number(content: &Content, key: &str) -> Result<u64> {
    let number = content
        .metadata
        .get(key)
        .and_then(|value| value.to_u64().ok());
    number
        .filter(|&number| number > 0)
        .with_context(|| format!("it has no {key}"))
}

impl Engine {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let (mut content, mut file) = open(&files.weights)?;
        Ok(Self {
            vocabulary: Vocabulary::load(&mut content, &files.tokenizer)?,
            blank: Reader {
                weights: ModelWeights::from_gguf(content, &mut file, &Device::Cpu)?,
                tokens: Vec::new(),
                scores: Vec::new(),
            },
            checkpoints: Vec::new(),
        })
    }

    /// The furthest checkpoint on the way to `tokens`. Of the others, only the first is kept.
    pub fn resume(&mut self, tokens: &[u32]) -> Reader {
        self.checkpoints
            .retain(|reader| tokens.starts_with(&reader.tokens));
        let furthest = self.checkpoints.last().unwrap_or(&self.blank).clone();
        self.checkpoints.truncate(1);
        furthest
    }
}

impl Reader {
    pub fn read(&mut self, tokens: &[u32]) -> Result<()> {
        let input = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        let scores = self.weights.forward(&input, self.tokens.len())?;
        self.scores = scores.squeeze(0)?.to_vec1()?;
        self.tokens.extend(tokens);
        Ok(())
    }

    pub fn best_token(&self, is_allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let better_first =
            |a: &u32, b: &u32| self.scores[*b as usize].total_cmp(&self.scores[*a as usize]);
        let mut tokens: Vec<u32> = (0..self.scores.len() as u32).collect();
        let best = tokens.iter().copied().min_by(better_first)?;
        if is_allowed(best) {
            return Some(best);
        }
        tokens.sort_unstable_by(better_first);
        tokens.into_iter().find(|&token| is_allowed(token))
    }
}
