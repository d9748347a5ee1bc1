//! A remote server's OAuth tokens: where they are kept, and where their requests may go.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialRefreshGuard,
    CredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::trusted::policy::address::{is_loopback, names_a_local_address};
use crate::trusted::policy::{Grants, NetRule};
use crate::trusted::sandbox::Sandbox;
use crate::trusted::{Home, write_atomically};

const REPLY_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// What is kept of a sign-in. The endpoints are pinned, so the server cannot redirect a renewal.
#[derive(Serialize, Deserialize)]
pub struct SignIn {
    pub version: u32,
    pub metadata: AuthorizationMetadata,
    /// The tokens were issued for this URL.
    pub resource: Url,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

impl SignIn {
    pub const VERSION: u32 = 1;
}

pub struct SignInFile(PathBuf);

impl SignInFile {
    pub fn new(home: &Home, key: &str) -> Self {
        Self(home.data.join(format!("tools/sign-ins/{key}.json")))
    }

    /// One that is damaged, or of another version, counts as none: signing in again replaces it.
    pub fn read(&self) -> Option<SignIn> {
        let kept: SignIn = serde_json::from_slice(&fs::read(&self.0).ok()?).ok()?;
        (kept.version == SignIn::VERSION).then_some(kept)
    }

    pub fn write(&self, sign_in: &SignIn) -> Result<()> {
        write_atomically(&self.0, &serde_json::to_vec(sign_in)?)
    }

    pub fn remove(&self) -> std::io::Result<()> {
        let _ = fs::remove_file(self.0.with_extension("lock"));
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

fn store_error(error: impl std::fmt::Display) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

#[async_trait]
impl CredentialStore for SignInFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map(|kept| kept.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let mut kept = self.read().ok_or(AuthError::AuthorizationRequired)?;
        kept.credentials = credentials;
        self.write(&kept).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().map_err(store_error)
    }

    /// A refresh token may be good for one use, so two processes must not both spend it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = File::create(self.0.with_extension("lock")).map_err(store_error)?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
        let file = locked.map_err(store_error)?.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}

/// Gives and renews the token in `file`, if there is one.
pub async fn tokens(
    sandbox: &Sandbox,
    server: &Url,
    grants: &Grants,
    file: Option<SignInFile>,
) -> Result<AuthorizationManager> {
    let client = sandbox.oauth_client(server, grants);
    let Some((kept, file)) = file.and_then(|file| Some((file.read()?, file))) else {
        return Ok(AuthorizationManager::new_with_oauth_http_client(server.clone(), client).await?);
    };
    let mut config = OAuthClientConfig::new(kept.credentials.client_id, server.as_str());
    config.client_secret = kept.client_secret;
    let mut manager =
        AuthorizationManager::new_with_oauth_http_client(kept.resource, client).await?;
    manager.set_metadata(kept.metadata);
    manager.configure_client(config)?;
    manager.set_credential_store(file);
    Ok(manager)
}

impl Sandbox {
    /// Sends the requests of a sign-in. The server chooses their URLs, so each is checked.
    pub fn oauth_client(&self, server: &Url, grants: &Grants) -> Arc<dyn OAuthHttpClient> {
        Arc::new(CheckedClient {
            sandbox: self.clone(),
            server: server.clone(),
            grants: grants.clone(),
        })
    }
}

struct CheckedClient {
    sandbox: Sandbox,
    server: Url,
    grants: Grants,
}

impl OAuthHttpClient for CheckedClient {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { Ok(self.send(asked.request).await?) })
    }
}

impl CheckedClient {
    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(PATIENCE);
        let (clients, url) = (&self.sandbox.0.clients, request.url());
        let (method, is_unchecked) = (request.method().as_str(), clients.cannot_check(url));
        let rules = &self.grants.allow_net;
        check_endpoint(&self.server, rules, method, url, is_unchecked)?;
        let client = clients.for_request(&self.grants, method, url)?;
        let mut reply = client.execute(request).await?;
        let mut response = http::Response::new(Vec::new());
        (*response.status_mut(), *response.headers_mut()) =
            (reply.status(), reply.headers().clone());
        while let Some(chunk) = reply.chunk().await? {
            response.body_mut().extend(chunk);
            ensure!(
                response.body().len() <= REPLY_BYTES,
                "the reply is too large"
            );
        }
        Ok(response)
    }
}

/// `is_unchecked` says that a proxy looks the name up, so that it could lead anywhere.
fn check_endpoint(
    server: &Url,
    rules: &[NetRule],
    method: &str,
    url: &Url,
    is_unchecked: bool,
) -> Result<()> {
    let host = url.host().context("it has no host")?.to_owned();
    ensure!(
        url.scheme() == "https" || is_loopback(url),
        "{url} is not HTTPS, so no sign-in goes there"
    );
    let names_it = |rule: &NetRule| !rule.is_for_any_host() && rule.matches(method, url);
    let is_known = url.origin() == server.origin()
        || (is_loopback(server) && is_loopback(url))
        || rules.iter().any(names_it);
    ensure!(
        is_known || !(is_unchecked || names_a_local_address(&host)),
        "the server names {url} for signing in, which may be a local address; \
         --allow-net '* {}' allows it",
        url.authority()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_send_a_sign_in_to_a_local_address_that_no_rule_names() {
        let (public, local) = ("https://mcp.example/", "http://localhost:1/");
        for (server, rule, url, is_unchecked, may_go) in [
            (public, "", "https://id.example/", false, true),
            (public, "", "http://id.example/", false, false),
            (public, "", "http://localhost:2/", false, false),
            (public, "* *", "https://10.0.0.9/", false, false),
            (public, "* 10.0.0.9", "https://10.0.0.9/", false, true),
            (public, "* *", "https://id.example/", true, false),
            (public, "* id.example", "https://id.example/", true, true),
            (public, "", "https://mcp.example/token", true, true),
            (local, "", "http://127.0.0.1:2/", false, true),
            (local, "", "https://10.0.0.9/", false, false),
        ] {
            let (server, url) = (server.parse().unwrap(), url.parse().unwrap());
            let rules = Vec::from_iter(rule.parse().ok());
            let verdict = check_endpoint(&server, &rules, "POST", &url, is_unchecked);
            assert_eq!(verdict.is_ok(), may_go, "{url} for {server} under `{rule}`");
        }
    }
}
