//! Taking a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No state in hotcell is left half-changed by a panic, so poisoning tells us nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
