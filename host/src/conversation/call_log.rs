//! A conversation of one turn and no model: a `call`, or an MCP client's session.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::file::Writer;
use super::record::{CallRecord, Kind, Record};
use crate::config::Home;
use crate::message::Status;
use crate::trusted::policy::{Effect, Flow, Marks};
use crate::trusted::sandbox::{Nobody, Scope, TurnId};
use crate::trusted::sync::lock;

const TURN: u32 = 1;

/// It keeps no call in memory and stores no output, so the 100,000th call costs what the first did.
pub struct CallLog {
    workspace: PathBuf,
    flow: Flow,
    writer: Mutex<Writer>,
}

impl CallLog {
    /// Touches no file until the first call is recorded.
    pub fn create(home: &Home, workspace: &Path, kind: Kind) -> Self {
        Self {
            workspace: workspace.to_owned(),
            flow: Flow::default(),
            writer: Mutex::new(Writer::create(home, workspace, kind)),
        }
    }

    /// Where its calls start from: nobody to ask, and no host interface.
    pub fn scope(&self) -> Scope {
        Scope {
            workspace: self.workspace.clone(),
            turn: TurnId {
                conversation: lock(&self.writer).header().id.clone(),
                turn: TURN,
            },
            flow: self.flow.clone(),
            approver: Arc::new(Nobody),
            interfaces: Default::default(),
            cancel: Default::default(),
            caller: Default::default(),
        }
    }

    pub fn record(
        &self,
        tool: &str,
        arguments: &Value,
        status: Status,
        effects: &[Effect],
        started: Instant,
    ) -> Result<()> {
        self.flow.mark(Marks::UNTRUSTED);
        let record = Record::Call(CallRecord {
            turn: TURN,
            tool: tool.to_owned(),
            arguments: arguments.to_string(),
            status,
            effects: effects.to_vec(),
            marks: self.flow.marks(),
            millis: started.elapsed().as_millis() as u64,
            shown: None,
        });
        lock(&self.writer).append(&record)
    }
}
