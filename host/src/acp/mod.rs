//! The agent of an editor, over the Agent Client Protocol. Each of its sessions is a conversation.
//!
//! The protocol lets an agent use the editor's files and terminals. hotcell never does, since that
//! would go round policy and the journal.

mod content;
mod conversation;
mod imageless;
mod markdown;
mod outbox;
mod permission;
mod progress;
mod servers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, CloseSessionResponse,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, LoadSessionResponse, McpCapabilities, McpServer,
    NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, PromptResponse,
    SessionCapabilities, SessionCloseCapabilities, SessionId, SessionInfo, SessionListCapabilities,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, ByteStreams, Client, Error, JsonRpcResponse, on_receive_notification, on_receive_request,
};
use anyhow::{Context as _, Result, ensure};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::sync::CancellationToken;

use crate::config::UsageError;
use crate::conversation::{Conversation, Kind};
use crate::session::Context;
use crate::tools::GrantOptions;
use crate::trusted::sync::lock;
use crate::wording::clean;
use conversation::OpenConversation;
use servers::{Declined, NamedServers};

/// Applies the command line to a workspace that the editor has named.
pub type OpenWorkspace = Box<dyn Fn(&Path) -> Result<(Context, GrantOptions)> + Send + Sync>;

pub struct EditorAgent {
    open_workspace: OpenWorkspace,
    memory_only: bool,
    declined: Declined,
    open: Mutex<HashMap<SessionId, Arc<OpenConversation>>>,
}

impl EditorAgent {
    pub fn new(open_workspace: OpenWorkspace, memory_only: bool) -> Arc<Self> {
        Arc::new(Self {
            open_workspace,
            memory_only,
            declined: Declined::default(),
            open: Mutex::default(),
        })
    }

    /// Serves until the editor closes stdin or `stop` is cancelled. Calls under way are rolled back.
    pub async fn serve_stdio(self: Arc<Self>, stop: CancellationToken) -> Result<()> {
        let (input, output) = (tokio::io::stdin(), tokio::io::stdout());
        let serving = Agent
            .v1()
            .name("hotcell")
            .on_receive_request(
                async |_: InitializeRequest, responder, _| responder.respond(capabilities()),
                on_receive_request!(),
            )
            .on_receive_request(
                async |request, responder, editor| self.start(request, responder, editor),
                on_receive_request!(),
            )
            .on_receive_request(
                async |request, responder, editor| self.load(request, responder, editor),
                on_receive_request!(),
            )
            .on_receive_request(
                async |request, responder, _| self.prompt(request, responder),
                on_receive_request!(),
            )
            .on_receive_request(
                async |request: ListSessionsRequest, responder, _| {
                    answer(responder, self.list(request.cwd))
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async |request, responder, _| self.close(request, responder),
                on_receive_request!(),
            )
            .on_receive_notification(
                async |cancel: CancelNotification, _| {
                    self.find(&cancel.session_id)
                        .iter()
                        .for_each(|open| open.cancel());
                    Ok(())
                },
                on_receive_notification!(),
            )
            .connect_to(ByteStreams::new(output.compat_write(), input.compat()));
        let served = stop.run_until_cancelled(serving).await;
        let open = std::mem::take(&mut *lock(&self.open));
        futures::future::join_all(open.values().map(|open| open.close())).await;
        Ok(served.unwrap_or(Ok(()))?)
    }

    fn start(
        self: &Arc<Self>,
        request: NewSessionRequest,
        responder: Responder<NewSessionResponse>,
        editor: ConnectionTo<Client>,
    ) -> Result<(), Error> {
        let agent = self.clone();
        tokio::spawn(async move {
            let open = match agent
                .open(&request.cwd, None, request.mcp_servers, editor)
                .await
            {
                Ok(open) => open,
                Err(error) => return answer(responder, Err(error)),
            };
            // The editor drops an update to a session that it does not know yet.
            responder.respond(NewSessionResponse::new(open.id().clone()))?;
            open.greet().await;
            Ok(())
        });
        Ok(())
    }

    fn load(
        self: &Arc<Self>,
        request: LoadSessionRequest,
        responder: Responder<LoadSessionResponse>,
        editor: ConnectionTo<Client>,
    ) -> Result<(), Error> {
        let agent = self.clone();
        tokio::spawn(async move {
            let loaded = async {
                let (id, workspace) = (&request.session_id, &request.cwd);
                let open = match agent.find(id) {
                    Ok(open) => open,
                    Err(_) => {
                        agent
                            .open(workspace, Some(id), request.mcp_servers, editor)
                            .await?
                    }
                };
                open.replay().await?;
                open.greet().await;
                Ok(LoadSessionResponse::new())
            };
            answer(responder, loaded.await)
        });
        Ok(())
    }

    /// Requests are read in order, so a later cancel always reaches this prompt.
    fn prompt(
        &self,
        request: PromptRequest,
        responder: Responder<PromptResponse>,
    ) -> Result<(), Error> {
        let open = match self.find(&request.session_id) {
            Ok(open) => open,
            Err(error) => return answer(responder, Err(error)),
        };
        let cancel = open.cancel_token();
        tokio::spawn(async move {
            let ended = open.prompt(request.prompt, cancel).await;
            answer(responder, ended.map(PromptResponse::new))
        });
        Ok(())
    }

    fn close(
        &self,
        request: CloseSessionRequest,
        responder: Responder<CloseSessionResponse>,
    ) -> Result<(), Error> {
        let open = lock(&self.open).remove(&request.session_id);
        tokio::spawn(async move {
            if let Some(open) = open {
                open.close().await;
            }
            responder.respond(CloseSessionResponse::new())
        });
        Ok(())
    }

    fn list(&self, workspace: Option<PathBuf>) -> Result<ListSessionsResponse> {
        let (context, _) = (self.open_workspace)(&workspace.unwrap_or(".".into()))?;
        let mut stored = Conversation::list(&context.home, &context.workspace)?;
        stored.retain(|summary| summary.kind.is_attended());
        let listed = stored.into_iter().map(|summary| {
            SessionInfo::new(summary.id, &context.workspace)
                .title(clean(&summary.title))
                .updated_at(summary.updated.to_string())
        });
        Ok(ListSessionsResponse::new(listed.collect()))
    }

    async fn open(
        &self,
        workspace: &Path,
        stored: Option<&SessionId>,
        servers: Vec<McpServer>,
        editor: ConnectionTo<Client>,
    ) -> Result<Arc<OpenConversation>> {
        ensure!(
            workspace.is_absolute(),
            UsageError(format!(
                "cwd must be an absolute path, not {}",
                workspace.display()
            ))
        );
        let (context, grants) = (self.open_workspace)(workspace)?;
        let (home, workspace) = (&context.home, &context.workspace);
        let conversation = match stored {
            Some(id) => Conversation::open(home, workspace, &id.0)?,
            None => Conversation::create(home, workspace, Kind::Chat),
        };
        let id = stored.map_or_else(|| SessionId::new(conversation.id()), Clone::clone);
        let servers = NamedServers {
            waiting: servers,
            declined: self.declined.clone(),
        };
        let outbox = outbox::Outbox::new(editor, id.clone());
        let open = OpenConversation::start(
            &context,
            grants,
            self.memory_only,
            conversation,
            outbox,
            servers,
        );
        let open = Arc::new(open.await?);
        lock(&self.open).insert(id, open.clone());
        Ok(open)
    }

    fn find(&self, id: &SessionId) -> Result<Arc<OpenConversation>> {
        let open = lock(&self.open).get(id).cloned();
        open.with_context(|| UsageError(format!("no session `{id}` is open; load it first")))
    }
}

/// An editor that asked for another version hears that this is the one on offer.
fn capabilities() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .mcp_capabilities(McpCapabilities::new().http(true))
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("hotcell", env!("CARGO_PKG_VERSION")))
}

fn answer<T: JsonRpcResponse>(responder: Responder<T>, result: Result<T>) -> Result<(), Error> {
    responder.respond_with_result(result.map_err(|error| {
        let mut failure = match error.is::<UsageError>() {
            true => Error::invalid_params(),
            false => Error::internal_error(),
        };
        failure.message = imageless::whole(&clean(&format!("{error:#}")));
        failure
    }))
}
