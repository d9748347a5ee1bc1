//! The log of a conversation with one turn and no model: a `call`, or an MCP client's session.

use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::file::Writer;
use super::record::{CallRecord, Kind, Record};
use crate::config::Home;
use crate::trusted::sandbox::TurnId;
use crate::trusted::sync::lock;

/// It keeps no call in memory and stores no output, so the 100,000th call costs what the first did.
pub struct CallLog(Mutex<Writer>);

impl CallLog {
    /// Touches no file until the first call is recorded.
    pub fn create(home: &Home, workspace: &Path, kind: Kind) -> Self {
        Self(Mutex::new(Writer::create(home, workspace, kind)))
    }

    pub fn turn(&self) -> TurnId {
        TurnId {
            conversation: lock(&self.0).header().id.clone(),
            turn: 1,
        }
    }

    pub fn append(&self, call: CallRecord) -> Result<()> {
        lock(&self.0).append(&Record::Call(call))
    }
}
