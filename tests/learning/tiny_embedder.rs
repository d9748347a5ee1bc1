//! A real embedding model of a few kilobytes, with no layers. The words of one group share a vector,
//! and no other word has one.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use serde_json::json;

pub const FILES: [&str; 4] = [
    "config.json",
    "1_Pooling/config.json",
    "tokenizer.json",
    "model.safetensors",
];
const WIDTH: usize = 32;
const PLACES: usize = 64;

pub fn write_folder(folder: &Path, groups: &[&str]) {
    let mut pieces = Vec::from(["<s>", "</s>", "<unk>"].map(|piece| (piece.to_owned(), -1)));
    let mut table = vec![0f32; pieces.len() * WIDTH];
    for (number, group) in groups.iter().enumerate() {
        for word in group.split(' ') {
            pieces.push((format!("▁{word}"), -1));
            table.extend((0..WIDTH).map(|at| f32::from(at == number)));
        }
    }
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &Device::Cpu).unwrap();
    let table = Tensor::from_vec(table, (pieces.len(), WIDTH), &Device::Cpu).unwrap();
    let tensors = [
        ("word_embeddings.weight", table),
        ("position_embeddings.weight", zeros(&[PLACES, WIDTH])),
        ("token_type_embeddings.weight", zeros(&[1, WIDTH])),
        ("LayerNorm.weight", zeros(&[WIDTH]).ones_like().unwrap()),
        ("LayerNorm.bias", zeros(&[WIDTH])),
    ];
    let tensors = tensors.map(|(name, tensor)| (format!("embeddings.{name}"), tensor));
    let config = json!({
        "model_type": "xlm-roberta", "vocab_size": pieces.len(), "hidden_size": WIDTH,
        "num_hidden_layers": 0, "num_attention_heads": 1, "intermediate_size": WIDTH,
        "hidden_act": "gelu", "hidden_dropout_prob": 0, "max_position_embeddings": PLACES,
        "type_vocab_size": 1, "initializer_range": 0, "layer_norm_eps": 1e-5, "pad_token_id": 1,
    });
    let tokenizer = json!({
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "model": {"type": "Unigram", "vocab": pieces},
    });
    fs::create_dir_all(folder.join("1_Pooling")).unwrap();
    for (name, json) in FILES.iter().zip([config, json!({}), tokenizer]) {
        fs::write(folder.join(name), json.to_string()).unwrap();
    }
    candle_core::safetensors::save(&HashMap::from(tensors), folder.join(FILES[3])).unwrap();
}
