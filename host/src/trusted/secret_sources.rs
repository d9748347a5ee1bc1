//! The `[secrets]` table: where a value comes from when it is not in the environment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

pub type SecretSources = BTreeMap<String, SecretSource>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretSource {
    File(PathBuf),
    /// A program and its arguments. It prints the value.
    Command(Vec<String>),
}
