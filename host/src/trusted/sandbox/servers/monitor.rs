//! What is noted of a server while it runs, to stop a flood and to explain a failure.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_util::sync::CancellationToken;

use crate::trusted::sync::lock;

/// A short line costs far more to handle than its bytes, so it counts as this many.
const SMALLEST_MESSAGE: usize = 1024;
const PRINTED_KEPT: usize = 2000;
/// A shorter header value is no key, and would match ordinary words.
const SHORTEST_KEY: usize = 12;

#[derive(Default)]
pub struct Monitor {
    /// This many bytes may come between the start of one request and the start of the next.
    pub limit: u64,
    received: AtomicU64,
    pub flooded: CancellationToken,
    /// A local server has closed its stderr.
    pub silent: CancellationToken,
    /// This is the end of what a local server printed beside its messages.
    printed: Mutex<Vec<u8>>,
    /// This is set while the latest request stands refused for want of a token.
    pub challenge: Mutex<Option<String>>,
    keys: Mutex<BTreeSet<String>>,
}

impl Monitor {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    pub fn start_request(&self) {
        self.received.store(0, Ordering::Relaxed);
    }

    /// Returns whether the server may go on.
    pub fn count_bytes(&self, bytes: usize) -> bool {
        if self.received.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64 > self.limit {
            self.flooded.cancel();
        }
        !self.flooded.is_cancelled()
    }

    pub fn count_message(&self, bytes: usize) -> bool {
        self.count_bytes(bytes.max(SMALLEST_MESSAGE))
    }

    pub fn note_printed(&self, bytes: &[u8]) {
        let mut printed = lock(&self.printed);
        printed.extend_from_slice(bytes);
        let excess = printed.len().saturating_sub(PRINTED_KEPT);
        printed.drain(..excess);
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&lock(&self.printed))
            .trim()
            .to_owned()
    }

    /// Notes a token or a header value that has gone to the server, which could echo it.
    pub fn note_key(&self, value: &str) {
        let key = value.rsplit(' ').next().unwrap_or(value);
        if key.len() >= SHORTEST_KEY {
            let in_json = key.escape_default().to_string();
            lock(&self.keys).extend([key.to_owned(), in_json]);
        }
    }

    pub fn without_keys(&self, text: String) -> String {
        let keys = lock(&self.keys);
        keys.iter()
            .fold(text, |text, key| text.replace(key, "[a secret]"))
    }
}
