//! HTTPS in front of a site on loopback, under a certificate authority of the test's own.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use super::web::Web;

pub struct Https {
    pub web: Web,
    /// `localhost:PORT`.
    pub host: String,
    /// The authority's certificate, as PEM.
    pub authority: String,
    _stop: oneshot::Sender<()>,
}

impl Https {
    pub fn start() -> Self {
        let (mut own, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name
            .push(DnType::CommonName, "A test's authority");
        let authority = own.self_signed(&key).unwrap().pem();
        let (issuer, key) = (Issuer::new(own, key), KeyPair::generate().unwrap());
        let leaf = CertificateParams::new(["localhost".to_owned()]).unwrap();
        let chain = vec![leaf.signed_by(&key, &issuer).unwrap().into()];
        #[allow(deprecated, reason = "ring is the provider that hotcell builds with")]
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::ring::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let acceptor = TlsAcceptor::from(Arc::new(
            config.with_single_cert(chain, key.into()).unwrap(),
        ));

        let (web, listener) = (Web::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        let (behind, port) = (web.host(), listener.local_addr().unwrap().port());
        let (_stop, stopped) = oneshot::channel();
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                let (accepted, site) =
                    (acceptor.accept(client), TcpStream::connect(behind.clone()));
                tokio::spawn(async {
                    tokio::io::copy_bidirectional(&mut accepted.await?, &mut site.await?).await
                });
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(accept);
        thread::spawn(move || runtime.block_on(stopped));
        Self {
            host: format!("localhost:{port}"),
            web,
            authority,
            _stop,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host)
    }
}
