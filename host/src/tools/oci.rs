//! Pulls a component from an OCI registry.

use std::env;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::input::{check_size, wrong_input};
use crate::trusted::http_client;

const SCHEME: &str = "oci://";
const WASM_LAYERS: [&str; 4] = [
    "application/wasm",
    "application/vnd.wasm.component.v1",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
];
const USER: &str = "HOTCELL_REGISTRY_USER";
const PASSWORD: &str = "HOTCELL_REGISTRY_PASSWORD";
const PATIENCE: Duration = Duration::from_secs(30);

/// A reference names its registry, so that a mistyped file name is never looked up on Docker Hub.
pub fn reference(text: &str) -> Result<Option<Reference>> {
    let bare = text.strip_prefix(SCHEME).unwrap_or(text);
    let names_registry = bare.split_once('/').is_some_and(|(first, _)| {
        !first.starts_with('.') && (first.contains(['.', ':']) || first == "localhost")
    });
    if !text.starts_with(SCHEME) && (!names_registry || text.ends_with(".wasm")) {
        return Ok(None);
    }
    let reference = bare.parse().ok().filter(|_| names_registry);
    let wrong = || {
        wrong_input(format!(
            "`{text}` is not REGISTRY/NAME[:TAG][@sha256:DIGEST], and not a file"
        ))
    };
    reference.map(Some).ok_or_else(wrong)
}

pub async fn pull(reference: &Reference, limit_mib: u64) -> Result<Vec<u8>> {
    let pulled = pull_layer(&client(reference)?, reference, limit_mib).await;
    pulled.with_context(|| format!("cannot pull {reference}"))
}

async fn pull_layer(client: &Client, reference: &Reference, limit_mib: u64) -> Result<Vec<u8>> {
    let manifest = match client.pull_image_manifest(reference, &credentials()).await {
        Err(
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_),
        ) => {
            bail!(
                "the registry refused access; it is sent {USER} and {PASSWORD}, when both are set"
            )
        }
        pulled => pulled?.0,
    };
    let layers = manifest
        .layers
        .iter()
        .filter(|layer| WASM_LAYERS.contains(&layer.media_type.as_str()));
    let [layer] = layers.collect::<Vec<_>>()[..] else {
        bail!(wrong_input(
            "it does not have exactly one layer of the type application/wasm"
        ));
    };
    check_size(layer.size.unsigned_abs(), limit_mib).map_err(wrong_input)?;
    // The layer is pulled by its digest, which the stream checks at its end. Its own URLs could
    // lead to any host.
    let mut stream = client
        .pull_blob_stream(reference, layer.digest.as_str())
        .await?;
    let mut bytes = Vec::new();
    while let Some(chunk) = stream.try_next().await? {
        bytes.extend_from_slice(&chunk);
        ensure!(
            bytes.len() as u64 <= layer.size.unsigned_abs(),
            "the layer is longer than its manifest says"
        );
    }
    Ok(bytes)
}

fn client(reference: &Reference) -> Result<Client> {
    let registry = reference.resolve_registry();
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    let is_loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    http_client::install_tls_provider();
    Ok(Client::try_from(ClientConfig {
        protocol: if is_loopback {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        // A component runs anywhere, so choose the index's entry for WebAssembly and not for this
        // machine.
        platform_resolver: Some(Box::new(|entries| {
            let for_wasm = entries.iter().find(|entry| {
                entry
                    .platform
                    .as_ref()
                    .is_none_or(|platform| platform.architecture.to_string() == "wasm")
            });
            for_wasm.map(|entry| entry.digest.clone())
        })),
        connect_timeout: Some(PATIENCE),
        read_timeout: Some(PATIENCE),
        user_agent: http_client::USER_AGENT,
        ..ClientConfig::default()
    })?)
}

fn credentials() -> RegistryAuth {
    match (env::var(USER), env::var(PASSWORD)) {
        (Ok(user), Ok(password)) => RegistryAuth::Basic(user, password),
        _ => RegistryAuth::Anonymous,
    }
}
