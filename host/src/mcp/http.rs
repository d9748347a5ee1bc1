//! Streamable HTTP. Any local program or web page can reach a port, so every request needs the token.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::Server;
use crate::config::limits::mib;

pub const PATH: &str = "/mcp";

/// A client that is left open overnight keeps its session.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 60 * 60);

/// Serves until the server is stopped. `origins` are allowed as well as the server's own.
pub async fn serve(
    server: Server,
    listener: TcpListener,
    token: &str,
    mut origins: Vec<String>,
) -> Result<()> {
    let address = listener.local_addr()?;
    let (stop, host) = (&server.0.stop, &server.0.calls.host);
    origins.extend([
        format!("http://{address}"),
        format!("http://localhost:{}", address.port()),
    ]);
    let mut config = StreamableHttpServerConfig::default().with_allowed_origins(origins);
    config.cancellation_token = stop.child_token();
    config.max_request_body_bytes = mib(host.context.settings.limits.http_body_mib) as usize;
    if address.ip().is_loopback() {
        config.allowed_hosts.push(address.ip().to_string());
    } else {
        // Other machines may reach this one by any name, so the `Host` header cannot be checked.
        config = config.disable_allowed_hosts();
    }
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(IDLE_SESSION);

    let handler = server.clone();
    let service =
        StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(sessions), config);
    let router = Router::new()
        .route_service(PATH, service)
        .route_layer(from_fn_with_state(digest(token), require_token));
    // A result is a few small writes, which Nagle's algorithm would hold back.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, router).into_future();
    stop.run_until_cancelled(serving).await.transpose()?;
    server.stop().await;
    Ok(())
}

async fn require_token(State(expected): State<[u8; 32]>, request: Request, next: Next) -> Response {
    let header = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer") && digest(token) == expected =>
        {
            next.run(request).await
        }
        _ => {
            let advice = "send the server's token as `Authorization: Bearer TOKEN`\n";
            (
                StatusCode::UNAUTHORIZED,
                [(WWW_AUTHENTICATE, "Bearer")],
                advice,
            )
                .into_response()
        }
    }
}

/// Tokens are compared by digest, so that the time a comparison takes reveals nothing.
fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
