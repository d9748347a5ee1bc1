//! Text as a vector, by which recall compares meanings.

#[cfg(not(feature = "local-model"))]
pub use left_out::{open_embedder, prepare_embedder};

#[cfg(feature = "local-model")]
pub use super::local::embedder::{open_embedder, prepare_embedder};

/// docs/learning.md has the figures by which it was chosen.
pub const EMBEDDING_MODEL: &str = "ibm-granite/granite-embedding-107m-multilingual";
pub const DIMENSIONS: usize = 384;

/// Its length is 1. Those of unrelated texts are at about right angles.
pub type Embedding = [f32; DIMENSIONS];

pub trait Embedder: Send + Sync {
    /// Differs between any two models whose vectors do.
    fn id(&self) -> &str;

    /// Of a text with more than `tokens` tokens, it reads the start and the end.
    fn embed(&self, text: &str, tokens: usize) -> anyhow::Result<Embedding>;
}

#[cfg(not(feature = "local-model"))]
mod left_out {
    use std::sync::Arc;

    use anyhow::{Result, bail};

    use super::Embedder;
    use crate::config::{Home, UsageError};
    use crate::model::OnProgress;

    const WHY: &str = "this hotcell was built without the feature `local-model`";

    pub fn open_embedder(_: &str, _: &Home) -> Result<Arc<dyn Embedder>> {
        bail!(UsageError(WHY.into()))
    }

    pub async fn prepare_embedder(_: &str, _: &Home, _: OnProgress) -> Result<()> {
        bail!(UsageError(WHY.into()))
    }
}
