//! Turns a Transformers folder into a quantised GGUF file, which runs several times faster.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use candle_core::Tensor;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use serde::Deserialize;

use super::safetensors::{self, Stored};
use crate::model::{OnProgress, Progress};

pub const CONFIG: &str = "config.json";

/// Each holds one tensor as 32-bit floats, and the embeddings are hundreds of megabytes.
const MOST_THREADS: usize = 8;

/// A layer's tensors, as Transformers and GGUF name them.
const LAYER_NAMES: [(&str, &str); 9] = [
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
pub struct Config {
    hidden_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    /// Where Transformers 5 keeps `rope_theta`.
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: Option<f32>,
}

pub struct Quantised {
    config: Config,
    tensors: Vec<(String, QTensor)>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let text = fs::read_to_string(folder.join(CONFIG)).context(CONFIG)?;
        let json: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context(CONFIG)?;
        let kind = &json["model_type"];
        ensure!(
            kind == "llama",
            "its model_type is {kind}, and only \"llama\" runs in process"
        );
        let config: Self = serde_json::from_value(json).context(CONFIG)?;
        ensure!(
            config.num_attention_heads > 0 && config.key_value_heads() > 0,
            "it has no attention heads"
        );
        Ok(config)
    }

    fn key_value_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn metadata(&self) -> [(&'static str, Value); 9] {
        let rope_theta = self
            .rope_theta
            .or_else(|| self.rope_parameters.as_ref()?.rope_theta);
        [
            ("general.architecture", Value::String("llama".into())),
            (
                "llama.context_length",
                Value::U32(self.max_position_embeddings),
            ),
            ("llama.embedding_length", Value::U32(self.hidden_size)),
            ("llama.block_count", Value::U32(self.num_hidden_layers)),
            (
                "llama.attention.head_count",
                Value::U32(self.num_attention_heads),
            ),
            (
                "llama.attention.head_count_kv",
                Value::U32(self.key_value_heads()),
            ),
            (
                "llama.attention.layer_norm_rms_epsilon",
                Value::F32(self.rms_norm_eps),
            ),
            (
                "llama.rope.dimension_count",
                Value::U32(self.hidden_size / self.num_attention_heads),
            ),
            (
                "llama.rope.freq_base",
                Value::F32(rope_theta.unwrap_or(10_000.0)),
            ),
        ]
    }
}

pub fn quantise(folder: &Path, progress: &OnProgress) -> Result<Quantised> {
    let config = Config::read(folder)?;
    let mut stored = safetensors::list(folder)?;
    // Older folders store this table, which is computed on loading.
    stored.retain(|tensor| !tensor.name.ends_with("rotary_emb.inv_freq"));
    let total = Some(stored.iter().map(|tensor| tensor.bytes).sum());
    let (next, done) = (AtomicUsize::new(0), AtomicU64::new(0));
    let work = || -> Result<Vec<_>> {
        let mut tensors = Vec::new();
        while let Some(tensor) = stored.get(next.fetch_add(1, Ordering::Relaxed)) {
            tensors.push(quantise_tensor(tensor, &config).with_context(|| tensor.name.clone())?);
            let done = done.fetch_add(tensor.bytes, Ordering::Relaxed) + tensor.bytes;
            progress(Progress {
                step: "Quantising the model",
                done,
                total,
            });
        }
        Ok(tensors)
    };
    let threads = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST_THREADS);
    let shares: Result<Vec<_>> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let crashed = |_| Err(anyhow!("its weights cannot be quantised"));
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(crashed))
            .collect()
    });
    let tensors = shares?.into_iter().flatten().collect();
    Ok(Quantised { config, tensors })
}

fn quantise_tensor(stored: &Stored, config: &Config) -> Result<(String, QTensor)> {
    let Some(name) = gguf_name(&stored.name) else {
        bail!("a Llama model has no such tensor");
    };
    let mut tensor = stored.read()?;
    if name.ends_with("attn_q") {
        tensor = interleave_halves(&tensor, config.num_attention_heads as usize)?;
    } else if name.ends_with("attn_k") {
        tensor = interleave_halves(&tensor, config.key_value_heads() as usize)?;
    }
    // These lose the most to rounding, and are a small share of the weights.
    let is_delicate = matches!(name.as_str(), "token_embd" | "output") || name.ends_with("attn_v");
    let best = if is_delicate {
        GgmlDType::Q6K
    } else {
        GgmlDType::Q4K
    };
    let fits = |dtype: &GgmlDType| matches!(tensor.dims(), [_, columns] if columns % dtype.block_size() == 0);
    let dtype = [best, GgmlDType::Q8_0]
        .into_iter()
        .find(fits)
        .unwrap_or(GgmlDType::F32);
    Ok((name + ".weight", QTensor::quantize(&tensor, dtype)?))
}

fn gguf_name(name: &str) -> Option<String> {
    Some(match name.strip_suffix(".weight")? {
        "model.embed_tokens" => "token_embd".into(),
        "model.norm" => "output_norm".into(),
        "lm_head" => "output".into(),
        name => {
            let (layer, part) = name.strip_prefix("model.layers.")?.split_once('.')?;
            let (_, part) = LAYER_NAMES.iter().find(|(known, _)| *known == part)?;
            format!("blk.{layer}.{part}")
        }
    })
}

/// Transformers rotates a head's two halves against each other, and GGUF its neighbouring rows.
fn interleave_halves(tensor: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
    let (rows, columns) = tensor.dims2()?;
    let halves = tensor.reshape((heads, 2, rows / heads / 2, columns))?;
    halves.transpose(1, 2)?.reshape((rows, columns))
}

impl Quantised {
    pub fn save(&self, target: &Path) -> Result<()> {
        let metadata = self.config.metadata();
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
        let tensors: Vec<_> = self
            .tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
            .collect();
        let partial = target.with_extension("part");
        let mut file = BufWriter::new(File::create(&partial)?);
        gguf_file::write(&mut file, &metadata, &tensors)?;
        file.into_inner()?.sync_data()?;
        Ok(fs::rename(partial, target)?)
    }
}
