//! An open connection to a server of either kind.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};

use super::monitor::Monitor;
use super::{Challenge, ConnectedServer, ServerAddress, local, remote};
use crate::trusted::limits::mib;
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::jail::{Jail, JailEnd};
use crate::trusted::sandbox::output::check_result_size;
use crate::trusted::sandbox::secrets::Secrets;
use crate::trusted::sandbox::{Gate, HostCall};
use crate::trusted::sync::lock;

const PAGES_OF_TOOLS: usize = 1000;
/// A local server gets this long to finish printing, or writing, once it is on its way out.
const LAST_WORDS: Duration = Duration::from_secs(1);

type McpClient = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    client: McpClient,
    peer: ServerEnd,
    opened_with: Grants,
}

/// The server's end of a connection.
struct ServerEnd {
    jail: Option<Jail>,
    monitor: Arc<Monitor>,
    secrets: Secrets,
}

impl Connection {
    pub async fn open(server: &ConnectedServer, gate: &Arc<Gate>) -> Result<Self> {
        let first = Self::open_as(server, gate, ClientLifecycleMode::Initialize)
            .boxed()
            .await;
        match first {
            // The newest protocol has no handshake. It comes second, since older servers answer
            // its first request in every way, crashing included.
            Err(error) if error.is::<HandshakeRefused>() => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let mode = ClientLifecycleMode::Discover { preferred_versions };
                Self::open_as(server, gate, mode)
                    .boxed()
                    .await
                    .or(Err(error))
            }
            first => first,
        }
    }

    async fn open_as(
        server: &ConnectedServer,
        gate: &Arc<Gate>,
        mode: ClientLifecycleMode,
    ) -> Result<Self> {
        let mut peer = ServerEnd {
            jail: None,
            monitor: Arc::new(Monitor::new(
                mib(gate.limits().result_mib).saturating_mul(2),
            )),
            secrets: gate.shared.vault.open(gate)?,
        };
        let (key, monitor) = (&server.key, peer.monitor.clone());
        let client = match &server.address {
            ServerAddress::Remote { url, headers } => {
                let transport = remote::transport(gate, key, url, headers, &peer.secrets, monitor);
                peer.greet(gate, transport.await?, mode).await?
            }
            ServerAddress::Local(words) => {
                let (jail, transport) = local::start(gate, key, words, monitor).await?;
                peer.jail = Some(jail);
                peer.greet(gate, transport, mode).await?
            }
        };
        // A cached list would hide a changed tool.
        let no_cache = ClientCacheConfig::disabled();
        client.set_response_cache_config(no_cache).await;
        Ok(Self {
            opened_with: peer.fixed_part(gate.grants()),
            client,
            peer,
        })
    }

    /// Whether it may serve this call. A grant that was revoked ends the connection.
    pub fn fits(&self, gate: &Gate) -> bool {
        !self.client.is_transport_closed()
            && !self.peer.monitor.flooded.is_cancelled()
            && !self.peer.jail.as_ref().is_some_and(Jail::is_out_of_date)
            && self.opened_with == self.peer.fixed_part(gate.grants())
    }

    pub async fn list(&self, gate: &Arc<Gate>) -> Result<String> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
        for _ in 0..PAGES_OF_TOOLS {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let page = async { Ok(self.client.list_tools(Some(request)).await?) };
            let page = self.peer.watch(gate, page.boxed()).await?;
            bytes += serde_json::to_vec(&page.tools)?.len();
            check_result_size(gate, bytes)?;
            tools.extend(page.tools);
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(self.peer.redact(serde_json::to_string(&tools)?));
            }
        }
        Err(anyhow!(
            "the server's list of tools passed the limit of {PAGES_OF_TOOLS} pages"
        ))
    }

    /// The inner error is the server's own answer. After the outer one, the connection is of no use.
    pub async fn call(
        &mut self,
        gate: &Arc<Gate>,
        request: CallToolRequestParams,
    ) -> Result<Result<String>> {
        let call = async {
            match self.client.call_tool(request).await {
                Err(ServiceError::McpError(refusal)) => Ok(Err(refusal)),
                result => Ok(Ok(serde_json::to_string(&result?)?)),
            }
        };
        let answer = self.peer.watch(gate, call.boxed()).await;
        if let (Err(_), Some(jail)) = (&answer, &mut self.peer.jail)
            && let Some(JailEnd::OverLimit(limit)) = jail.wait(gate, LAST_WORDS).await
        {
            bail!("the server {limit}");
        }
        let answer = answer?;
        let redact = |text| gate.without_secrets(self.peer.redact(text));
        check_result_size(gate, answer.as_ref().map_or(0, String::len))?;
        Ok(answer.map(redact).map_err(|refusal| {
            let message = redact(refusal.message.into_owned());
            anyhow!(
                "the server answered with error {}: {message}",
                refusal.code.0
            )
        }))
    }

    pub fn may_write(&self, gate: &Gate) -> bool {
        self.peer.jail.is_some() && gate.grants().can_write()
    }

    /// Ends a server that may write, so that its changes go through policy and the journal.
    pub async fn finish(self, call: &HostCall) -> Result<Vec<String>> {
        // The end of its input tells it to finish what it is writing.
        drop(self.client);
        let _ = tokio::time::timeout(LAST_WORDS, self.peer.monitor.silent.cancelled()).await;
        (self.peer.jail).map_or(Ok(Vec::new()), |jail| jail.finish(call))
    }
}

impl ServerEnd {
    /// hotcell declares no capability, so a server can ask nothing of the model or the user.
    async fn greet(
        &self,
        gate: &Arc<Gate>,
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
    ) -> Result<McpClient> {
        let own = Implementation::new("hotcell", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), own)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
            .serve_with_lifecycle(transport, mode)
            .boxed();
        match self.watch(gate, client.map(Ok).boxed()).await? {
            Ok(client) => Ok(client),
            Err(ClientInitializeError::JsonRpcError(refusal)) => {
                Err(HandshakeRefused(self.redact(refusal.message.into_owned())).into())
            }
            Err(ClientInitializeError::TransportError { error, .. }) => Err(self
                .explain(ServiceError::TransportSend(error).into())
                .await),
            Err(ClientInitializeError::ConnectionClosed(_)) => {
                Err(self.explain(ServiceError::TransportClosed.into()).await)
            }
            Err(error) => Err(self.explain(error.into()).await),
        }
    }

    /// Waits for one request. Only meanwhile does a local server have a network. rmcp's futures
    /// are boxed, since they are large enough to overflow a thread's stack.
    async fn watch<T>(&self, gate: &Arc<Gate>, work: BoxFuture<'_, Result<T>>) -> Result<T> {
        let _serving = self.jail.as_ref().map(|jail| jail.serve(gate));
        self.monitor.start_request();
        let ended = self.monitor.flooded.run_until_cancelled(work).await;
        self.check_nothing_was_revealed()?;
        ensure!(
            !self.monitor.flooded.is_cancelled(),
            "the server flooded its output, far past the limit of {} MiB (limits.result_mib)",
            gate.limits().result_mib
        );
        match ended.unwrap_or_else(|| Err(ServiceError::TransportClosed.into())) {
            Ok(value) => Ok(value),
            Err(error) => Err(self.explain(error).await),
        }
    }

    async fn explain(&self, error: Error) -> Error {
        if let Some(challenge) = lock(&self.monitor.challenge).clone() {
            return Challenge(challenge).into();
        }
        let is_local = self.jail.is_some();
        let mut cause = match error.downcast_ref() {
            Some(ServiceError::TransportClosed | ServiceError::TransportSend(_)) if is_local => {
                let _ = tokio::time::timeout(LAST_WORDS, self.monitor.silent.cancelled()).await;
                "the server ended before it answered".to_owned()
            }
            Some(ServiceError::TransportClosed) => {
                "the server closed the connection before it answered".to_owned()
            }
            Some(ServiceError::TransportSend(failure)) => remote::cause_of(&*failure.error),
            _ => format!("the server's answer cannot be used: {error}"),
        };
        let printed = self.monitor.printed();
        if !printed.is_empty() && self.check_nothing_was_revealed().is_ok() {
            cause = format!("{cause}. It last printed:\n{printed}");
        }
        anyhow!(self.redact(cause))
    }

    /// A file to hide may have appeared in a granted folder since the jail was laid out.
    fn check_nothing_was_revealed(&self) -> Result<()> {
        (self.jail.iter()).try_for_each(Jail::check_nothing_was_revealed)
    }

    fn redact(&self, mut text: String) -> String {
        self.secrets.redact_text(&mut text);
        self.monitor.without_keys(text)
    }

    /// Leaves out the grants that are judged anew at each call.
    fn fixed_part(&self, grants: &Grants) -> Grants {
        let mut fixed = grants.clone();
        fixed.tools.clear();
        if self.jail.is_some() {
            (fixed.allow_net, fixed.ask_net) = Default::default();
        }
        fixed
    }
}

#[derive(Debug)]
struct HandshakeRefused(String);

impl std::fmt::Display for HandshakeRefused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the server refused to start a session: {}", self.0)
    }
}

impl std::error::Error for HandshakeRefused {}
