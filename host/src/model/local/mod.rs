//! `local/`: a Llama-architecture model, run in this process with candle.

mod call_grammar;
mod convert;
pub mod embedder;
mod engine;
mod hub;
mod prompt;
mod safetensors;
mod source;
mod vocabulary;
mod writer;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

use self::engine::Engine;
use self::prompt::Prompt;
use self::source::{ModelFiles, ModelSource};
use super::choice::Chosen;
use super::{Completion, Delta, Model, ModelError, OnDelta, OnProgress, Request, history};
use crate::config::{Home, Prompts, UsageError};
use crate::trusted::sync::lock;

const MAX_OUTPUT_TOKENS: u64 = 512;

struct Local {
    chosen: Chosen,
    files: ModelFiles,
    context_window: u64,
    prompts: Prompts,
    /// Loaded for the first reply. It writes one reply at a time.
    engine: Arc<Mutex<Option<Engine>>>,
}

pub async fn open(chosen: Chosen, home: &Home, progress: OnProgress) -> Result<Arc<dyn Model>> {
    ensure!(
        chosen.base_url_flag.is_none(),
        UsageError("a local/ model has no server, so it takes no --base-url".into())
    );
    ensure!(
        chosen.settings.effort.is_none(),
        UsageError("a local/ model does not reason, so it takes no effort".into())
    );
    let files = ModelSource::find(&chosen.model, home)?
        .prepare(progress)
        .await?;
    let longest =
        engine::context_window(&files.weights).map_err(|error| unusable(&files, error))?;
    Ok(Arc::new(Local {
        context_window: chosen
            .settings
            .context_window
            .unwrap_or(longest)
            .min(longest),
        prompts: Prompts::new(home),
        engine: Arc::default(),
        chosen,
        files,
    }))
}

pub fn check(chosen: &Chosen, home: &Home) -> Result<String> {
    let source = ModelSource::find(&chosen.model, home)?;
    Ok(if source.files.weights.is_file() {
        format!("in {}", source.files.weights.display())
    } else {
        "will be prepared on first use".into()
    })
}

#[async_trait]
impl Model for Local {
    fn name(&self) -> &str {
        &self.chosen.name
    }

    fn context_window(&self) -> u64 {
        self.context_window
    }

    fn is_small(&self) -> bool {
        self.chosen.settings.small.unwrap_or(true)
    }

    async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError> {
        let prompt = Prompt::new(request, &self.prompts).map_err(ModelError::Failed)?;
        let (shared, files) = (self.engine.clone(), self.files.clone());
        let limits = writer::ReplyLimits {
            window: self.context_window as usize,
            output: self
                .chosen
                .settings
                .max_output_tokens
                .unwrap_or(MAX_OUTPUT_TOKENS) as usize,
        };
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let writing = on_own_thread(move || {
            let mut slot = lock(&shared);
            let engine = match slot.take() {
                Some(engine) => engine,
                None => Engine::load(&files).map_err(|error| unusable(&files, error))?,
            };
            writer::write(slot.insert(engine), &prompt, limits, &sender)
        });
        while let Some(piece) = pieces.recv().await {
            on_delta(Delta::Text(piece));
        }
        let written = writing.await;
        let mut completion =
            written.map_err(|error| error.downcast().unwrap_or_else(ModelError::Failed))?;
        history::admit_calls(
            &mut completion.reply.calls,
            request.messages,
            &HashSet::new(),
        );
        Ok(completion)
    }
}

/// Starts at once. Not on tokio's blocking pool, which an interrupted process would wait for.
fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let (sender, result) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()));
    async { result.await.context("the local model crashed")? }
}

fn unusable(files: &ModelFiles, error: anyhow::Error) -> anyhow::Error {
    let path = files.weights.display();
    UsageError(format!("cannot run the model in {path}: {error:#}")).into()
}
