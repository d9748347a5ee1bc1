//! Serves the sandboxed tools to an MCP client.

mod call;
mod elicit;
pub mod http;

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::io::stdio_pipes;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use self::call::Running;
use self::elicit::Parked;
use crate::config::Prompts;
use crate::message::ToolSpec;
use crate::session::{Calls, Host};
use crate::tools::servers::SERVER_INTERFACE;

/// Clones are the same server, and all its calls are one conversation.
#[derive(Clone)]
pub struct Server(Arc<ServerState>);

struct ServerState {
    calls: Calls,
    /// Cancelling this token stops the server.
    stop: CancellationToken,
    instructions: String,
    parked: Parked,
    /// Calls that can write go one at a time.
    writing: Arc<Mutex<()>>,
    /// Each call holds a read lock, so that the server can wait for them all.
    running: Arc<RwLock<()>>,
}

impl Server {
    pub fn new(host: Arc<Host>, stop: CancellationToken) -> Result<Self> {
        let values = json!({"workspace": host.context.workspace.to_string_lossy()});
        let prompts = Prompts::new(&host.context.home);
        Ok(Self(Arc::new(ServerState {
            instructions: prompts.render("mcp/instructions.md", values)?,
            calls: Calls::by_client(host),
            parked: Parked::default(),
            writing: Arc::default(),
            running: Arc::default(),
            stop,
        })))
    }

    /// Serves until the client closes stdin.
    pub async fn serve_stdio(self) -> Result<()> {
        let stop = self.0.stop.child_token();
        // Without the box, each request's large future is copied several times on its way to a
        // task.
        match self
            .clone()
            .into_dyn()
            .serve_with_ct(stdio_pipes(), stop)
            .await
        {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {}
            Err(error) => return Err(error.into()),
        }
        self.stop().await;
        Ok(())
    }

    /// Cuts off the calls under way, and waits until their changes are rolled back.
    async fn stop(&self) {
        self.0.stop.cancel();
        drop(self.0.running.write().await);
    }

    fn tool(&self, spec: ToolSpec) -> Tool {
        let grants = self.0.calls.tool(&spec.name).map(|tool| tool.grants);
        let grants = grants.unwrap_or_default();
        let reaches_out = grants.interfaces.contains(SERVER_INTERFACE)
            || !(grants.allow_net.is_empty()
                && grants.ask_net.is_empty()
                && !grants.runs_commands());
        let hints = ToolAnnotations::new()
            .read_only(!reaches_out && !grants.can_change())
            .open_world(reaches_out);
        let schema = spec.input_schema.as_object().cloned().unwrap_or_default();
        Tool::new(spec.name, spec.description, schema).with_annotations(hints)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("hotcell", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.0.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let specs = self.0.calls.specs().map_err(internal_error)?;
        let tools = specs.into_iter().map(|spec| self.tool(spec));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let running = match &request.request_state {
            Some(handle) => self.0.parked.resume(handle, request.input_responses)?,
            None => {
                let arguments = request.arguments.unwrap_or_default().into();
                Running::start(self.0.clone(), request.name.into(), arguments)
            }
        };
        elicit::attend(running, &self.0, &context).await
    }
}

fn internal_error(error: impl Into<anyhow::Error>) -> ErrorData {
    ErrorData::internal_error(format!("{:#}", error.into()), None)
}
