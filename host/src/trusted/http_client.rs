//! The start of every HTTP client in the host.

pub const USER_AGENT: &str = concat!("hotcell/", env!("CARGO_PKG_VERSION"));

pub fn builder() -> reqwest::ClientBuilder {
    install_tls_provider();
    reqwest::Client::builder().user_agent(USER_AGENT)
}

/// For a client that talks to this origin alone. Loading the system's certificates takes
/// longer than a whole local request, so plain HTTP goes without.
pub fn builder_for(url: &url::Url) -> reqwest::ClientBuilder {
    match url.scheme() {
        "http" => builder().tls_certs_only([]),
        _ => builder(),
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but adds no long C build"
)]
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For libraries that build a reqwest client of their own.
pub fn install_tls_provider() {
    // Fails only when one is installed already.
    let _ = tls_provider().install_default();
}
