//! Calls that no model of hotcell's makes: those of `hotcell call`, an MCP client or the library.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Host;
use crate::agent::Called;
use crate::conversation::{CallLog, Kind};
use crate::learning::Actor;
use crate::message::{Caller, Envelope, Origin, Text, ToolSpec};
use crate::tools::{CallOutcome, Tool};
use crate::trusted::policy::Flow;
use crate::trusted::sandbox::{Approver, Interfaces, Scope};

/// A series of calls that forms one conversation, which `log`, `diff` and `undo` see.
pub struct Calls {
    pub host: Arc<Host>,
    log: CallLog,
    flow: Flow,
    caller: Caller,
    interfaces: Interfaces,
    /// When another program's model reads the results, each is cut to this many bytes.
    room: Option<usize>,
}

pub struct CallResult {
    pub outcome: CallOutcome,
    /// A client gets the result in this envelope, and then the texts in `delivered`.
    pub envelope: Option<Envelope>,
    pub delivered: Vec<Text>,
}

impl Calls {
    /// These calls are the user's own.
    pub fn by_user(host: Arc<Host>) -> Self {
        Self::new(host, Kind::Call, None)
    }

    /// A client's context cannot be seen, so it counts as untrusted and private from the start.
    pub fn by_client(host: Arc<Host>) -> Self {
        let room = host.context.settings.limits.shown_result_kib;
        let calls = Self::new(host, Kind::Mcp, Some(room.saturating_mul(1024)));
        calls.flow.take_in(Origin::Piped);
        calls
    }

    fn new(host: Arc<Host>, kind: Kind, room: Option<usize>) -> Self {
        Self {
            log: CallLog::create(&host.context.home, &host.context.workspace, kind),
            flow: Flow::default(),
            caller: Caller::default(),
            interfaces: host.interfaces(None, Actor::Agent, None),
            room,
            host,
        }
    }

    pub fn specs(&self) -> Result<Vec<ToolSpec>> {
        self.host.toolbox().specs(&self.interfaces)
    }

    /// Looks a tool up, with the grants that hold at this moment.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        self.host.toolbox().tool(name)
    }

    /// The call is on record before this returns. An error means that it never started.
    pub async fn call(
        &self,
        tool: Tool,
        arguments: &Value,
        approver: Arc<dyn Approver>,
        cancel: CancellationToken,
    ) -> Result<CallResult> {
        let caller = self.caller.child();
        let scope = Scope {
            workspace: self.host.context.workspace.clone(),
            turn: self.log.turn(),
            flow: self.flow.clone(),
            interfaces: self.interfaces.clone(),
            caller: caller.clone(),
            approver,
            cancel,
        };
        let Called {
            outcome,
            mut record,
            envelope,
        } = self.host.call(tool, arguments, scope, self.room).await?;
        self.flow.note_result(&[]);
        caller.note_attempt(&record.tool, record.status);
        record.marks = self.flow.marks();
        // The call has had its effect, so the caller must learn of it even if the log cannot.
        if let Err(error) = self.log.append(record) {
            let warning = format!("cannot record a call: {error:#}");
            self.host.reporter.warn(&warning);
        }
        Ok(CallResult {
            outcome,
            envelope,
            delivered: caller.take_delivered(),
        })
    }
}
