//! The `[limits]` table.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::UsageError;

const LONGEST_TIMEOUT_SECONDS: f64 = 30.0 * 24.0 * 3600.0;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Wall clock for one call, less the time that it waits for a yes or a child.
    pub timeout_seconds: f64,
    /// Wall clock for one native command.
    #[serde(deserialize_with = "above_zero")]
    pub command_seconds: u64,
    /// For all the processes of one jail. Without it, half of the machine's.
    #[serde(deserialize_with = "some_above_zero")]
    pub command_memory_mib: Option<u64>,
    /// Threads count too.
    #[serde(deserialize_with = "above_zero")]
    pub command_processes: u64,
    #[serde(deserialize_with = "above_zero")]
    pub command_write_mib: u64,
    #[serde(deserialize_with = "above_zero")]
    pub memory_mib: u64,
    /// Bytes written by one call, sparse growth and copied originals included.
    pub write_mib: u64,
    pub http_body_mib: u64,
    #[serde(deserialize_with = "above_zero")]
    pub result_mib: u64,
    /// A result as the model gets it.
    #[serde(deserialize_with = "above_zero")]
    pub shown_result_kib: usize,
    #[serde(deserialize_with = "above_zero")]
    pub component_mib: u64,
    /// Model calls in a turn.
    #[serde(deserialize_with = "above_zero")]
    pub max_steps: u32,
    /// Tokens in a turn.
    #[serde(deserialize_with = "some_above_zero")]
    pub max_tokens: Option<u64>,
    /// How long a change can be undone.
    pub journal_days: u32,
    /// Space for the originals of one workspace.
    pub journal_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_seconds: 60.0,
            command_seconds: 600,
            command_memory_mib: None,
            command_processes: 4096,
            command_write_mib: 32 * 1024,
            memory_mib: 512,
            write_mib: 1024,
            http_body_mib: 64,
            result_mib: 16,
            shown_result_kib: 32,
            component_mib: 256,
            max_steps: 50,
            max_tokens: None,
            journal_days: 30,
            journal_mib: 10 * 1024,
        }
    }
}

impl Limits {
    pub fn check(&self) -> Result<(), UsageError> {
        if self.timeout_seconds > 0.0 && self.timeout_seconds <= LONGEST_TIMEOUT_SECONDS {
            return Ok(());
        }
        Err(UsageError(format!(
            "the timeout (--timeout, limits.timeout_seconds) is {} seconds, but must be above 0 and at most {LONGEST_TIMEOUT_SECONDS}",
            self.timeout_seconds
        )))
    }
}

/// Checked as it is read, so that the error has the line.
pub fn above_zero<'de, D, T>(source: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    let value = Some(T::deserialize(source)?).filter(|value| *value != T::default());
    value.ok_or_else(|| Error::custom("it must be above 0"))
}

pub fn some_above_zero<'de, D: Deserializer<'de>>(source: D) -> Result<Option<u64>, D::Error> {
    above_zero(source).map(Some)
}

/// Mebibytes as bytes.
pub fn mib(count: u64) -> u64 {
    count.saturating_mul(1 << 20)
}
