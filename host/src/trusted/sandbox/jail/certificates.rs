//! The certificate authority that one jail trusts. Its key never leaves the host's memory.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use crate::trusted::http_client::tls_provider;

pub struct Authority {
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let (mut own, key) = (CertificateParams::default(), KeyPair::generate()?);
        own.distinguished_name
            .push(DnType::CommonName, "hotcell's jail");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self {
            pem: own.self_signed(&key)?.pem(),
            issuer: Issuer::new(own, key),
        })
    }

    /// Ends TLS as the server with these names or addresses.
    pub fn acceptor(&self, hosts: Vec<String>) -> Result<TlsAcceptor> {
        let (mut leaf, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
        leaf.distinguished_name
            .push(DnType::CommonName, "hotcell's proxy");
        // Python's strict checks want both.
        leaf.use_authority_key_identifier_extension = true;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![leaf.signed_by(&key, &self.issuer)?.into()];
        let config = ServerConfig::builder_with_provider(tls_provider().into());
        let config = config
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        Ok(Arc::new(config.with_single_cert(chain, key.into())?).into())
    }
}
