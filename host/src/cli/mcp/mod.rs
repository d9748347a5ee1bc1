//! `hotcell mcp`.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use tokio::net::TcpListener;
use url::Url;

use super::{Context, Exit, GrantFlags, interrupt, session, terminal};
use crate::config::UsageError;
use crate::mcp::{Server, http};
use crate::session::Chooser;

const TOKEN_VARIABLE: &str = "HOTCELL_MCP_TOKEN";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum McpCommand {
    /// Serve the sandboxed tools to an MCP client
    #[command(after_help = "Examples:
  hotcell mcp -C ~/project --allow-net docs.rs
  HOTCELL_MCP_TOKEN=$(openssl rand -hex 32) hotcell mcp --http 8765")]
    Mcp {
        /// Serve Streamable HTTP, not stdio, at PORT on loopback or at IP:PORT
        #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765", value_parser = address)]
        http: Option<SocketAddr>,
        /// Accept requests that carry this Origin header
        #[arg(long, value_name = "ORIGIN", requires = "http", value_parser = origin)]
        allow_origin: Vec<String>,
        #[command(flatten)]
        grants: GrantFlags,
    },
}

pub async fn run(command: McpCommand, context: &Context) -> Result<Exit> {
    let McpCommand::Mcp {
        http,
        allow_origin,
        grants,
    } = command;
    interrupt::listen()?;
    let host = session::host(context, &grants, Chooser::Model)?;
    host.compile_in_background();
    interrupt::serve(async |stop| {
        let server = Server::new(host, stop)?;
        match http {
            Some(address) => serve_http(server, address, allow_origin).await,
            None => server.serve_stdio().await,
        }
    })
    .await
}

async fn serve_http(server: Server, address: SocketAddr, origins: Vec<String>) -> Result<()> {
    let given = std::env::var(TOKEN_VARIABLE)
        .ok()
        .filter(|token| !token.is_empty());
    ensure!(
        given
            .iter()
            .flat_map(|token| token.chars())
            .all(|c| c.is_ascii_graphic()),
        UsageError(format!(
            "{TOKEN_VARIABLE} may hold only visible ASCII characters"
        ))
    );
    let listener = (TcpListener::bind(address).await)
        .map_err(|error| UsageError(format!("cannot listen on {address}: {error}")))?;
    let token = given.unwrap_or_else(|| {
        let token = hex::encode(rand::random::<[u8; 32]>());
        terminal::note(format!(
            "Bearer token: {token}\nSet {TOKEN_VARIABLE} to choose one that lasts."
        ));
        token
    });
    if !address.ip().is_loopback() {
        terminal::warn("Other machines can reach this address, and the token travels unencrypted.");
    }
    terminal::note(format!(
        "Serving MCP at http://{}{}",
        listener.local_addr()?,
        http::PATH
    ));
    http::serve(server, listener, &token, origins).await
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .strip_prefix("localhost:")
        .or(text.strip_prefix(':'))
        .unwrap_or(text);
    let on_loopback = port
        .parse()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    (on_loopback.or_else(|_| text.parse()))
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8765")
}

/// Parses an origin and spells out its port, since rmcp takes an origin without one to mean any
/// port.
fn origin(text: &str) -> Result<String, &'static str> {
    let spell = |url: Url| {
        Some(format!(
            "{}://{}:{}",
            url.scheme(),
            url.host()?,
            url.port_or_known_default()?
        ))
    };
    (Url::parse(text).ok().and_then(spell)).ok_or("give an origin such as http://localhost:6274")
}
