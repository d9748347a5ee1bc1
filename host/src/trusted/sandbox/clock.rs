//! A call's wall clock, which stands still while the call waits for a yes or a child.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::trusted::sync::lock;

#[derive(Clone)]
pub struct Clock(Arc<Mutex<ClockState>>);

struct ClockState {
    left: Duration,
    since: Instant,
    pauses: usize,
}

/// The clock runs again when the last of these is dropped.
pub struct Pause(Clock);

impl Clock {
    pub fn start(limit: Duration) -> Self {
        Self(Arc::new(Mutex::new(ClockState {
            left: limit,
            since: Instant::now(),
            pauses: 0,
        })))
    }

    pub fn restart(&self, limit: Duration) {
        self.left();
        lock(&self.0).left = limit;
    }

    pub fn left(&self) -> Duration {
        self.advance(|_| ())
    }

    pub fn pause(&self) -> Pause {
        self.advance(|pauses| *pauses += 1);
        Pause(self.clone())
    }

    fn advance(&self, change: impl FnOnce(&mut usize)) -> Duration {
        let mut state = lock(&self.0);
        let now = Instant::now();
        if state.pauses == 0 {
            state.left = state.left.saturating_sub(now - state.since);
        }
        state.since = now;
        change(&mut state.pauses);
        state.left
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.advance(|pauses| *pauses -= 1);
    }
}
