//! A conversation of one turn and no model: a `call`, or an MCP client's session.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::file::Writer;
use super::record::{CallRecord, Kind, Record};
use crate::config::Home;
use crate::message::Status;
use crate::policy::{Effect, Flow};
use crate::sync::lock;

/// It keeps no call in memory and stores no output, so the 100,000th call costs what the first did.
pub struct CallLog {
    id: String,
    flow: Flow,
    writer: Mutex<Writer>,
}

impl CallLog {
    pub const TURN: u32 = 1;

    /// Touches no file until the first call is recorded.
    pub fn create(home: &Home, workspace: &Path, kind: Kind) -> Self {
        let writer = Writer::create(home, workspace, kind);
        Self {
            id: writer.header().id.clone(),
            flow: Flow::default(),
            writer: Mutex::new(writer),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    /// `shown` is the text that the caller got, which the flow takes note of.
    pub fn record(
        &self,
        tool: &str,
        arguments: &Value,
        status: Status,
        shown: &str,
        effects: &[Effect],
        elapsed: Duration,
    ) -> Result<()> {
        let arguments = arguments.to_string();
        self.flow.note_result(shown, &arguments, effects);
        let record = Record::Call(CallRecord {
            turn: Self::TURN,
            tool: tool.to_owned(),
            arguments,
            status,
            effects: effects.to_vec(),
            marks: self.flow.marks(),
            millis: elapsed.as_millis() as u64,
            shown: None,
        });
        let mut writer = lock(&self.writer);
        writer.append(&record)
    }
}
