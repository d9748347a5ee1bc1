//! Wire protocols and retries.
