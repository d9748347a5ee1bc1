//! Extraction, review and curation. A turn only files jobs; a worker runs them, in a process of
//! its own, and a job is removed only once it is done.

mod curator;
mod embed;
mod extract;
mod jobs;
mod review;

use std::fs::{self, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use sha2::{Digest, Sha256};

use super::briefing::user_text;
use super::store::own_file;
use super::{Actor, Learning, LearningStore, clip};
use crate::conversation::Conversation;
use crate::message::Text;
use crate::model::Model;
use jobs::{Job, JobKind};

const JOB_TIME: Duration = Duration::from_secs(15 * 60);
const SAID_BYTES: usize = 64_000;
const PIECE_BYTES: usize = 1000;

impl Learning {
    /// Makes the turn searchable, and files its jobs. Returns true when a worker has something to
    /// do.
    pub fn after_turn(
        &self,
        store: &LearningStore,
        conversation: &Conversation,
        model: &dyn Model,
    ) -> Result<bool> {
        let replies = Vec::from_iter(conversation.latest_replies());
        let origin = store.origin(
            Actor::Agent,
            Some(conversation.id()),
            conversation.flow().marks(),
        );
        store.transaction(|| {
            let asked = user_text(conversation.request(), true);
            let answer = replies.first().map_or("", |reply| &reply.text);
            for (speaker, text) in [("User", &*asked), ("Assistant", answer)] {
                for piece in pieces(&clip(text, SAID_BYTES)) {
                    store.keep_said(format!("{speaker}: {piece}"), &origin)?;
                }
            }
            if !self.learns_in_background(model) {
                return Ok(false);
            }
            let steps = replies
                .iter()
                .filter(|reply| !reply.calls.is_empty())
                .count();
            store.file_jobs(
                conversation,
                model.name(),
                steps as i64,
                &self.settings.learning,
            )?;
            store.has_due_jobs(model.name())
        })
    }

    /// Makes an ended conversation's extraction due. Returns true when a worker has something to
    /// do.
    pub fn at_end(
        &self,
        store: &LearningStore,
        conversation: &Conversation,
        model: &dyn Model,
    ) -> Result<bool> {
        if !self.learns_in_background(model) {
            return Ok(false);
        }
        store.hasten_extraction(conversation.id())?;
        store.has_due_jobs(model.name())
    }

    pub fn learns_in_background(&self, model: &dyn Model) -> bool {
        self.settings.learning.works_in_background() && !model.is_small()
    }
}

/// Runs the jobs of one workspace and model, so a conversation is never sent to a model that the
/// user did not choose for it.
pub struct Worker {
    pub learning: Learning,
    pub model: Arc<dyn Model>,
    /// Runs one turn in a fork of a conversation.
    pub reread: Box<dyn Fn(Conversation, Text) -> LocalBoxFuture<'static, Result<()>>>,
}

impl Worker {
    /// Runs the jobs that are due, unless another worker is running them.
    pub async fn run_due(&self) -> Result<()> {
        // Look again after the lock is released: the worker for a job filed just now may have found
        // it held and left.
        while self.learning.store()?.has_due_jobs(self.model())? {
            let lock = self.lock_file()?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => break,
                taken => taken?,
            }
            self.drain().await?;
        }
        Ok(())
    }

    /// Waits for any other worker, then runs every job, due or not. Returns false if a job failed.
    pub async fn run_all(&self) -> Result<bool> {
        let lock = self.lock_file()?;
        tokio::task::block_in_place(|| lock.lock())?;
        self.learning.store()?.hasten_all(self.model())?;
        self.drain().await
    }

    async fn drain(&self) -> Result<bool> {
        let mut all_done = true;
        let store = self.learning.store()?;
        while let Some(job) = store.next_job(self.model())? {
            let done = tokio::time::timeout(JOB_TIME, self.run(&store, &job)).await;
            let done = done.context("it took too long").and_then(|done| done);
            all_done &= done.is_ok();
            store.settle(&job, done)?;
        }
        Ok(all_done)
    }

    /// Gives the line to report, if anything was saved.
    async fn run(&self, store: &LearningStore, job: &Job) -> Result<Option<String>> {
        if job.kind == JobKind::Review {
            return review::review(self, store, job).await;
        }
        let model = self.learning.utility_model(Some(&self.model)).await?;
        let model = model.context("the model is too small")?;
        if job.kind == JobKind::Extraction {
            return self.learning.extract(store, &*model, job).await;
        }
        let done = self.learning.curate(Some(&*model), false).await?;
        Ok((!done.is_empty()).then(|| format!("Curator: {}.", done.join("; "))))
    }

    fn model(&self) -> &str {
        self.model.name()
    }

    fn lock_file(&self) -> Result<fs::File> {
        let folder = self.learning.home.workspace_data(&self.learning.workspace);
        fs::create_dir_all(&folder)?;
        let model = hex::encode(&Sha256::digest(self.model())[..8]);
        Ok(own_file(&folder.join(format!("learning-{model}.lock")))?)
    }
}

/// Cuts text into pieces, at white space if possible, so that a search shows a passage and not the
/// whole text.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = text.floor_char_boundary(PIECE_BYTES);
        let space = text[..most]
            .rfind([' ', '\n'])
            .filter(|&at| most < text.len() && at > most / 2);
        let (piece, rest) = text.split_at(space.unwrap_or(most));
        pieces.extend(Some(piece.trim()).filter(|piece| !piece.is_empty()));
        text = rest;
    }
    pieces
}
