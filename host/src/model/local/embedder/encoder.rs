//! From tokens to one vector. The table of tokens is nine tenths of a multilingual model, so it
//! stays on disk and only a text's own rows are read.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{LayerNorm, VarBuilder};
use candle_transformers::models::bert::{BertEncoder, Config, HiddenAct};
use serde_json::Value;

use crate::model::embedding::{DIMENSIONS, Embedding};
use crate::model::local::safetensors::{self, Stored};

pub const CONFIG: &str = "config.json";
pub const POOLING: &str = "1_Pooling/config.json";
const TOKEN_TABLE: &str = "embeddings.word_embeddings.weight";

pub struct Encoder {
    tokens: Stored,
    /// What is added to the token at each place.
    places: Tensor,
    norm: LayerNorm,
    layers: BertEncoder,
    /// The first token stands for the text. Otherwise the mean of all does.
    takes_first: bool,
}

pub fn config(folder: &Path) -> Result<Config> {
    let json: Value = serde_json::from_slice(&fs::read(folder.join(CONFIG))?).context(CONFIG)?;
    let family = &json["model_type"];
    ensure!(
        family == "bert" || family == "xlm-roberta",
        "its model_type is {family}, and recall takes bert and xlm-roberta"
    );
    let mut config: Config = serde_json::from_value(json).context(CONFIG)?;
    let width = config.hidden_size;
    ensure!(
        width <= DIMENSIONS,
        "its vectors have {width} dimensions, and recall takes at most {DIMENSIONS}"
    );
    ensure!(config.num_attention_heads > 0, "it has no attention heads");
    // The exact form takes half of the time in a build that is not optimised, for nearly the same vector.
    if config.hidden_act == HiddenAct::Gelu {
        config.hidden_act = HiddenAct::GeluApproximate;
    }
    Ok(config)
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let config = config(folder)?;
        let pooling: Value =
            serde_json::from_slice(&fs::read(folder.join(POOLING))?).context(POOLING)?;
        let (mut tokens, mut tensors) = (None, HashMap::new());
        for stored in safetensors::list(folder)? {
            match stored.name.as_str() {
                TOKEN_TABLE => tokens = Some(stored),
                name => drop(tensors.insert(name.into(), stored.read()?.to_dtype(DType::F32)?)),
            }
        }
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        let (input, width) = (weights.pp("embeddings"), config.hidden_size);
        let count = config.max_position_embeddings;
        let places = input.get((count, width), "position_embeddings.weight")?;
        let kinds = input.get(
            (config.type_vocab_size, width),
            "token_type_embeddings.weight",
        )?;
        let first = match config.model_type.as_deref() {
            Some("bert") => 0,
            _ => config.pad_token_id.saturating_add(1),
        };
        let places = places.narrow(0, first, count.saturating_sub(first))?;
        Ok(Self {
            tokens: tokens.with_context(|| format!("it has no {TOKEN_TABLE}"))?,
            places: places.broadcast_add(&kinds.get(0)?)?,
            norm: candle_nn::layer_norm(width, config.layer_norm_eps, input.pp("LayerNorm"))?,
            layers: BertEncoder::load(weights.pp("encoder"), &config)?,
            takes_first: pooling["pooling_mode_cls_token"] == true,
        })
    }

    pub fn encode(&self, tokens: &[u32]) -> Result<Embedding> {
        let tokens = &tokens[..tokens.len().min(self.places.dim(0)?)];
        let rows = self.tokens.read_rows(tokens)?.to_dtype(DType::F32)?;
        let input = (rows + self.places.narrow(0, 0, tokens.len())?)?;
        let nothing_masked = Tensor::zeros(tokens.len(), DType::F32, &Device::Cpu)?;
        let input = self.norm.forward(&input)?.unsqueeze(0)?;
        let output = self.layers.forward(&input, &nothing_masked)?.squeeze(0)?;
        let pooled = match self.takes_first {
            true => output.get(0)?,
            false => output.mean(0)?,
        };
        let values: Vec<f32> = pooled.to_vec1()?;
        Ok(std::array::from_fn(|at| {
            values.get(at).copied().unwrap_or(0.0)
        }))
    }
}
