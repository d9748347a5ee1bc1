//! Reads a folder's weights one tensor at a time. candle's readers hold a whole file in memory,
//! or map it, which is unsafe.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::source::is_plain_name;

pub const SINGLE: &str = "model.safetensors";
pub const INDEX: &str = "model.safetensors.index.json";

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

pub struct Stored {
    pub name: String,
    pub bytes: u64,
    path: PathBuf,
    offset: u64,
    dtype: DType,
    shape: Vec<usize>,
}

#[derive(Deserialize)]
struct TensorEntry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

#[derive(Deserialize)]
struct TensorIndex {
    weight_map: BTreeMap<String, String>,
}

/// The names of the files that hold the weights.
pub fn shards(folder: &Path) -> Result<Vec<String>> {
    let Ok(index) = fs::read(folder.join(INDEX)) else {
        return Ok(vec![SINGLE.into()]);
    };
    let index: TensorIndex = serde_json::from_slice(&index).context(INDEX)?;
    let names: BTreeSet<_> = index.weight_map.into_values().collect();
    let is_shard = |name: &String| is_plain_name(name) && name.ends_with(".safetensors");
    ensure!(
        names.iter().all(is_shard),
        "{INDEX} names something that is not a shard beside it"
    );
    Ok(names.into_iter().collect())
}

pub fn list(folder: &Path) -> Result<Vec<Stored>> {
    let mut tensors = Vec::new();
    for shard in shards(folder)? {
        let listed = list_shard(&folder.join(&shard));
        tensors.extend(listed.with_context(|| format!("cannot read {shard}"))?);
    }
    Ok(tensors)
}

fn list_shard(path: &Path) -> Result<Vec<Stored>> {
    let mut file = File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    ensure!(length <= LONGEST_HEADER, "it is not a safetensors file");
    let mut header = vec![0; length as usize];
    file.read_exact(&mut header)?;
    let mut header: BTreeMap<String, Value> = serde_json::from_slice(&header)?;
    header.remove("__metadata__");
    // Older BERT files store the numbers from 0 up, which are no weights.
    header.remove("embeddings.position_ids");

    let data_start = 8 + length;
    let data_length = file.metadata()?.len().saturating_sub(data_start);
    let describe = |(name, entry): (String, Value)| {
        let TensorEntry {
            dtype,
            shape,
            data_offsets: (start, end),
        } = serde_json::from_value(entry)?;
        let dtype = match dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => bail!("{name} is {other}, and only BF16, F16 and F32 can be converted"),
        };
        ensure!(start <= end && end <= data_length, "it is cut short");
        let bytes = end - start;
        let size = shape
            .iter()
            .try_fold(dtype.size_in_bytes(), |size, &side| size.checked_mul(side));
        ensure!(
            size == Some(bytes as usize),
            "the size of {name} does not fit its shape"
        );
        Ok(Stored {
            name,
            bytes,
            path: path.into(),
            offset: data_start + start,
            dtype,
            shape,
        })
    };
    header.into_iter().map(describe).collect()
}

impl Stored {
    /// Some rows of a table.
    pub fn read_rows(&self, rows: &[u32]) -> Result<Tensor> {
        let [count, width] = self.shape[..] else {
            bail!("{} is not a table", self.name);
        };
        let (file, size) = (File::open(&self.path)?, width * self.dtype.size_in_bytes());
        let mut data = vec![0; rows.len() * size];
        for (&row, place) in rows.iter().zip(data.chunks_mut(size.max(1))) {
            ensure!((row as usize) < count, "{} has no row {row}", self.name);
            file.read_exact_at(place, self.offset + u64::from(row) * size as u64)?;
        }
        let shape = [rows.len(), width];
        Ok(Tensor::from_raw_buffer(
            &data,
            self.dtype,
            &shape,
            &Device::Cpu,
        )?)
    }

    pub fn read(&self) -> Result<Tensor> {
        let mut data = vec![0; self.bytes as usize];
        File::open(&self.path)?.read_exact_at(&mut data, self.offset)?;
        Ok(Tensor::from_raw_buffer(
            &data,
            self.dtype,
            &self.shape,
            &Device::Cpu,
        )?)
    }
}
