//! What a turn shares with all its children: the budget, the undo record and the limit on how many
//! run at once.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore};

use super::failed_writes::FailedWrites;
use super::{Agent, EndReason, Learned};
use crate::conversation::Conversation;
use crate::message::Usage;
use crate::trusted::sandbox::TurnId;
use crate::trusted::sync::lock;

const CHILDREN_AT_ONCE: usize = 3;

pub struct TurnShared {
    pub id: TurnId,
    pub learned: Learned,
    max_steps: u32,
    max_tokens: Option<u64>,
    steps: AtomicU32,
    usage: Mutex<Usage>,
    failed_writes: Mutex<FailedWrites>,
    children: AtomicU32,
    places: Arc<Semaphore>,
    /// Each child holds a read lock while it lives, so that the turn can wait for them all.
    pub living: RwLock<()>,
}

impl TurnShared {
    /// Makes the shared state of the conversation's next turn.
    pub fn new(agent: &Agent, conversation: &Conversation, learned: Learned) -> Arc<Self> {
        Arc::new(Self {
            id: TurnId {
                conversation: conversation.id().to_owned(),
                turn: conversation.turn() + 1,
            },
            learned,
            max_steps: agent.limits.max_steps,
            max_tokens: agent.limits.max_tokens,
            steps: AtomicU32::new(0),
            usage: Mutex::default(),
            failed_writes: Mutex::default(),
            children: AtomicU32::new(0),
            places: Arc::new(Semaphore::new(CHILDREN_AT_ONCE)),
            living: RwLock::default(),
        })
    }

    /// Returns the next step's number, or the limit that forbids it. A child leaves a step for each
    /// ancestor.
    pub fn take_step(&self, depth: u32) -> Result<u32, EndReason> {
        if self
            .max_tokens
            .is_some_and(|max| self.usage().total() >= max)
        {
            return Err(EndReason::TokenLimit);
        }
        let allowed = self.max_steps.saturating_sub(depth);
        let take = |taken| (taken < allowed).then(|| taken + 1);
        let taken = self
            .steps
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        taken
            .map(|taken| taken + 1)
            .map_err(|_| EndReason::StepLimit)
    }

    pub fn spend(&self, usage: Usage) {
        *lock(&self.usage) += usage;
    }

    pub fn usage(&self) -> Usage {
        *lock(&self.usage)
    }

    pub fn failed_writes(&self) -> MutexGuard<'_, FailedWrites> {
        lock(&self.failed_writes)
    }

    pub fn next_child(&self) -> u32 {
        self.children.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Waits until fewer than three children run.
    pub async fn place(&self) -> Option<OwnedSemaphorePermit> {
        self.places.clone().acquire_owned().await.ok()
    }

    /// A cancelled child may outlive its `delegate` call while its own calls are rolled back.
    pub async fn children_ended(&self) {
        drop(self.living.write().await);
    }
}
