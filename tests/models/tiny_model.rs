//! A real Llama model of a few kilobytes. Its layer adds nothing, and its output matrix is a table
//! from each token to the next, so it always says the same thing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Content, Value};
use candle_core::{DType, Device, Tensor};
use serde_json::json;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

const CONTROLS: [&str; 3] = ["<|im_start|>", "<|im_end|>", "<filename>"];
const WIDTH: usize = 32;

/// The control tokens, then one token a byte, then `words`, which no text is split into.
fn vocabulary(words: &[&str]) -> Vec<String> {
    let mut bytes: Vec<_> = ByteLevel::alphabet()
        .into_iter()
        .map(String::from)
        .collect();
    bytes.sort();
    let words = words.iter().map(|word| word.replace(' ', "Ġ"));
    CONTROLS
        .map(String::from)
        .into_iter()
        .chain(bytes)
        .chain(words)
        .collect()
}

/// Writes a Transformers folder. Each step lists the words that may come next, the likeliest first.
pub fn write_folder(folder: &Path, steps: &[&[&str]]) {
    fs::create_dir_all(folder).unwrap();
    let tokens = vocabulary(&steps.concat());
    let mut embeddings = vec![0f32; tokens.len() * WIDTH];
    let mut output = embeddings.clone();
    let mut token = vocabulary(&[]).len();
    (0..token).for_each(|other| embeddings[other * WIDTH] = 1.0);
    for (step, words) in steps.iter().enumerate() {
        for rank in 0..words.len() {
            output[token * WIDTH + step] = 1.0 / (rank + 1) as f32;
            embeddings[token * WIDTH + step + 1] = 1.0;
            token += 1;
        }
    }
    output[WIDTH + steps.len()] = 1.0;

    let table = |values| Tensor::from_vec(values, (tokens.len(), WIDTH), &Device::Cpu).unwrap();
    let ones = Tensor::ones(WIDTH, DType::BF16, &Device::Cpu).unwrap();
    let zeros = Tensor::zeros((WIDTH, WIDTH), DType::BF16, &Device::Cpu).unwrap();
    let mut tensors = HashMap::from([
        ("model.embed_tokens.weight".to_owned(), table(embeddings)),
        ("lm_head.weight".to_owned(), table(output)),
        ("model.norm.weight".to_owned(), ones.clone()),
    ]);
    let mut add = |name: String, tensor: &Tensor| {
        tensors.insert(format!("model.layers.0.{name}.weight"), tensor.clone())
    };
    for name in ["input", "post_attention"] {
        add(format!("{name}_layernorm"), &ones);
    }
    for name in [
        "self_attn.q",
        "self_attn.k",
        "self_attn.v",
        "self_attn.o",
        "mlp.gate",
        "mlp.up",
        "mlp.down",
    ] {
        add(format!("{name}_proj"), &zeros);
    }
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();

    let config = json!({
        "model_type": "llama", "hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1,
        "max_position_embeddings": 8192, "rms_norm_eps": 1e-5,
    });
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    fs::write(
        folder.join("tokenizer.json"),
        tokenizer(&tokens).to_string(),
    )
    .unwrap();
}

fn tokenizer(tokens: &[String]) -> serde_json::Value {
    let ids: HashMap<_, _> = tokens.iter().zip(0..).collect();
    let added = CONTROLS.iter().zip(0..).map(|(content, id)| {
        json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
    json!({
        "added_tokens": added.collect::<Vec<_>>(),
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": ids, "merges": []},
    })
}

/// Copies `converted`, with the tokenizer inside it as llama.cpp's converter would put it.
pub fn write_gguf(converted: &Path, target: &Path, steps: &[&[&str]]) {
    let mut file = File::open(converted).unwrap();
    let content = Content::read(&mut file).unwrap();
    let tokens = vocabulary(&steps.concat());
    let kinds = (0..tokens.len()).map(|id| Value::I32(if id < CONTROLS.len() { 3 } else { 1 }));
    let added = [
        ("tokenizer.ggml.model", Value::String("gpt2".into())),
        ("tokenizer.ggml.pre", Value::String("smollm".into())),
        ("tokenizer.ggml.merges", Value::Array(Vec::new())),
        ("tokenizer.ggml.token_type", Value::Array(kinds.collect())),
        (
            "tokenizer.ggml.tokens",
            Value::Array(tokens.into_iter().map(Value::String).collect()),
        ),
    ];
    let metadata = content
        .metadata
        .iter()
        .map(|(key, value)| (key.as_str(), value));
    let metadata: Vec<_> = metadata
        .chain(added.iter().map(|(key, value)| (*key, value)))
        .collect();
    let names = content.tensor_infos.keys();
    let tensors: Vec<_> = names
        .map(|name| (name, content.tensor(&mut file, name, &Device::Cpu).unwrap()))
        .collect();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    gguf_file::write(&mut File::create(target).unwrap(), &metadata, &tensors).unwrap();
}
