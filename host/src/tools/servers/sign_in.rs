//! OAuth's authorization code flow, with PKCE and a redirect to loopback.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::extract::RawQuery;
use axum::routing::get;
use rmcp::transport::auth::{
    AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use super::Proposal;
use crate::tools::Toolbox;
use crate::trusted::policy::address::is_loopback;
use crate::trusted::sandbox::servers::{ServerAddress, SignIn, SignInFile, without_query};

const PATIENCE: Duration = Duration::from_secs(300);

pub struct SignInOptions {
    /// Without one, hotcell registers itself with the authorization server.
    pub client_id: Option<String>,
    /// The variable, or the entry of [secrets], that holds that client's secret.
    pub client_secret_name: Option<String>,
    /// With 0, the redirect comes to any free port.
    pub port: u16,
    /// Sends the user to a page.
    pub visit: fn(&Url),
}

impl Toolbox {
    /// Gets and stores the tokens that `challenge` asks for.
    pub async fn sign_in(
        &self,
        proposal: &Proposal,
        challenge: &str,
        options: &SignInOptions,
        secret: Option<String>,
    ) -> Result<()> {
        let server = &proposal.stored.server;
        let ServerAddress::Remote { url, .. } = &server.address else {
            bail!("a local server has no sign-in");
        };
        ensure!(is_private(url), "a token is sent over HTTPS only");
        let grants = self.catalog.proposed(proposal)?.stored.grants;
        let (url, client) = (without_query(url), self.sandbox.oauth_client(url, &grants));
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(url.clone(), client).await?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        let resolved = manager.resolve_metadata_from_challenge(Some(challenge));
        let metadata = resolved.await?.metadata;
        manager.set_metadata(metadata.clone());

        let file = SignInFile::new(&self.catalog.home, &server.key);
        let mut scopes = manager.select_initial_scopes(&[]).await;
        // A sign-in for more must not lose what the last one gave.
        scopes.extend(
            file.read()
                .into_iter()
                .flat_map(|it| it.credentials.granted_scopes),
        );
        scopes.sort();
        scopes.dedup();
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();

        let listener = TcpListener::bind(("127.0.0.1", options.port)).await;
        let listener = listener.context("cannot listen for the browser")?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        let client_secret = identify(&mut manager, options, secret, &redirect, &scopes).await?;
        let page = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
        ensure!(is_private(&page), "the sign-in page {page} is not HTTPS");
        let state = parameter(&page, "state").context("the sign-in has no state")?;
        (options.visit)(&page);
        let answer = tokio::time::timeout(PATIENCE, redirected(listener, state.clone())).await;
        let answer = answer.context("nobody signed in within five minutes")??;
        let code = parameter(&answer, "code").with_context(|| {
            let cause = parameter(&answer, "error_description").or(parameter(&answer, "error"));
            format!("the sign-in was refused: {}", cause.unwrap_or_default())
        })?;
        let issuer = parameter(&answer, "iss");
        (manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref())).await?;
        file.write(&SignIn {
            version: SignIn::VERSION,
            resource: parameter(&page, "resource").map_or(Ok(url), |it| it.parse())?,
            credentials: tokens.load().await?.context("no token was given")?,
            metadata,
            client_secret,
        })
    }
}

/// Tells the manager which client hotcell is, and returns that client's secret.
async fn identify(
    manager: &mut AuthorizationManager,
    options: &SignInOptions,
    secret: Option<String>,
    redirect: &str,
    scopes: &[&str],
) -> Result<Option<String>> {
    let Some(id) = &options.client_id else {
        let registered = manager.register_client("hotcell", redirect, scopes).await;
        let hint = "hotcell could not register itself; register it, and give --client-id";
        return Ok(registered.context(hint)?.client_secret);
    };
    let mut config = OAuthClientConfig::new(id, redirect);
    config.client_secret = secret.clone();
    manager.configure_client(config)?;
    Ok(secret)
}

/// Waits for the browser to come back. Any page can send it here, so only `state` is believed.
async fn redirected(listener: TcpListener, state: String) -> Result<Url> {
    let (sender, mut answers) = mpsc::unbounded_channel();
    let callback = move |RawQuery(query): RawQuery| async move {
        let url = Url::parse(&format!("http://localhost/?{}", query.unwrap_or_default()));
        match url
            .ok()
            .filter(|url| parameter(url, "state") == Some(state))
        {
            Some(url) if sender.send(url.clone()).is_ok() => "You can close this page.",
            _ => "This is not the sign-in that hotcell is waiting for.",
        }
    };
    let router = axum::Router::new().route("/callback", get(callback));
    tokio::select! {
        Some(answer) = answers.recv() => Ok(answer),
        _ = axum::serve(listener, router).into_future() => bail!("cannot listen for the browser"),
    }
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned())
}
