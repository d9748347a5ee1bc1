//! Text to tokens and back. Control tokens come only from the chat format, never from text.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Error, Result};
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

use super::prompt::PromptTurn;

/// How a model family marks turns. `begin`, `open`, `after_role` and `close` are control tokens.
struct Format {
    begin: Option<&'static str>,
    open: Option<&'static str>,
    /// What stands around the role's name, as text.
    role: (&'static str, &'static str),
    after_role: Option<&'static str>,
    before_text: &'static str,
    close: &'static str,
    after_close: &'static str,
}

const FORMATS: [Format; 3] = [
    // ChatML: SmolLM2.
    Format {
        begin: None,
        open: Some("<|im_start|>"),
        role: ("", ""),
        after_role: None,
        before_text: "\n",
        close: "<|im_end|>",
        after_close: "\n",
    },
    // Llama 3.
    Format {
        begin: Some("<|begin_of_text|>"),
        open: Some("<|start_header_id|>"),
        role: ("", ""),
        after_role: Some("<|end_header_id|>"),
        before_text: "\n\n",
        close: "<|eot_id|>",
        after_close: "",
    },
    // Zephyr: TinyLlama.
    Format {
        begin: Some("<s>"),
        open: None,
        role: ("<|", "|>"),
        after_role: None,
        before_text: "\n",
        close: "</s>",
        after_close: "\n",
    },
];

pub struct Vocabulary {
    tokenizer: Tokenizer,
    format: &'static Format,
    /// The tokens that text must not become.
    added: HashSet<u32>,
}

impl Vocabulary {
    pub fn load(content: &mut Content, tokenizer_file: &Path) -> Result<Self> {
        let mut tokenizer = match from_gguf(content) {
            Ok(tokenizer) => tokenizer,
            Err(_) => Tokenizer::from_file(tokenizer_file)
                .map_err(Error::from_boxed)
                .with_context(|| {
                    format!("it needs its tokenizer in {}", tokenizer_file.display())
                })?,
        };
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(Error::from_boxed)?;
        let knows = |token| tokenizer.token_to_id(token).is_some();
        let format = (FORMATS.iter().find(|format| format.controls().all(knows)))
            .context("its chat format is not ChatML, Llama 3 or Zephyr")?;
        let controls = format
            .controls()
            .filter_map(|token| tokenizer.token_to_id(token));
        let added = tokenizer
            .get_added_tokens_decoder()
            .into_keys()
            .chain(controls)
            .collect();
        Ok(Self {
            tokenizer,
            format,
            added,
        })
    }

    pub fn beginning(&self) -> Vec<u32> {
        self.control(self.format.begin).into_iter().collect()
    }

    pub fn push_turn(&self, turn: &PromptTurn, tokens: &mut Vec<u32>) -> Result<()> {
        self.push_opening(turn.role, tokens)?;
        self.push_text(&turn.text, tokens)?;
        tokens.extend(self.control(Some(self.format.close)));
        self.push_text(self.format.after_close, tokens)
    }

    pub fn push_opening(&self, role: &str, tokens: &mut Vec<u32>) -> Result<()> {
        let (before, after) = self.format.role;
        tokens.extend(self.control(self.format.open));
        self.push_text(&format!("{before}{role}{after}"), tokens)?;
        tokens.extend(self.control(self.format.after_role));
        self.push_text(self.format.before_text, tokens)
    }

    /// Where `text` spells a control token, its characters are tokenised one by one.
    fn push_text(&self, text: &str, tokens: &mut Vec<u32>) -> Result<()> {
        for token in self.encode(text)? {
            if !self.added.contains(&token) {
                tokens.push(token);
                continue;
            }
            for character in self
                .tokenizer
                .id_to_token(token)
                .unwrap_or_default()
                .chars()
            {
                let spelled = self.encode(character.encode_utf8(&mut [0; 4]))?;
                tokens.extend(
                    spelled
                        .into_iter()
                        .filter(|token| !self.added.contains(token)),
                );
            }
        }
        Ok(())
    }

    /// Whichever control token a model writes, its turn is over.
    pub fn ends_turn(&self, token: u32) -> bool {
        self.added.contains(&token) && self.decode(&[token]).is_empty()
    }

    pub fn decode(&self, tokens: &[u32]) -> String {
        self.tokenizer.decode(tokens, true).unwrap_or_default()
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(Error::from_boxed)?;
        Ok(encoding.get_ids().to_vec())
    }

    fn control(&self, token: Option<&str>) -> Option<u32> {
        self.tokenizer.token_to_id(token?)
    }
}

impl Format {
    fn controls(&self) -> impl Iterator<Item = &'static str> {
        [self.begin, self.open, self.after_role, Some(self.close)]
            .into_iter()
            .flatten()
    }
}

/// candle knows Llama 3's way of splitting text by another name, and SmolLM's not at all.
fn from_gguf(content: &mut Content) -> Result<Tokenizer> {
    const SPLITTING: &str = "tokenizer.ggml.pre";
    let splitting = content
        .metadata
        .get(SPLITTING)
        .and_then(|value| value.to_string().ok().cloned());
    if splitting.as_deref() == Some("llama-bpe") {
        content
            .metadata
            .insert(SPLITTING.into(), Value::String("llama3".into()));
    }
    let mut tokenizer = Tokenizer::from_gguf(content)?;
    if splitting.as_deref() == Some("smollm") {
        let steps = vec![
            Digits::new(true).into(),
            ByteLevel::new(false, true, true).into(),
        ];
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
    }
    Ok(tokenizer)
}
