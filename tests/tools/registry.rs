//! `tool add` against a real OCI registry on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::components::*;
use crate::support::cell::Cell;

const WASM: &str = "application/wasm";
/// The user `ada`, with the bcrypt hash of `sesame`.
const HTPASSWD: &str = "ada:$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW";

struct Registry {
    server: Child,
    address: String,
}

impl Registry {
    fn start(cell: &Cell, more: &str) -> Self {
        let storage = cell.outside.join("registry");
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage:?}}}}}\nhttp: {{addr: '127.0.0.1:0'}}\n{more}"
        );
        let mut server = Command::new("docker-registry")
            .arg("serve")
            .arg(cell.write(cell.outside.join("registry.yaml"), config))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("docker-registry is on the PATH");
        let mut log = BufReader::new(server.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let address = log.find_map(|line| {
            Some(
                line.split_once("listening on ")?
                    .1
                    .split('"')
                    .next()?
                    .to_owned(),
            )
        });
        std::thread::spawn(move || log.count());
        Self {
            server,
            address: address.unwrap(),
        }
    }

    /// Returns the reference by tag, and by the manifest's digest.
    fn push(&self, name: &str, layers: &[(&str, &[u8])]) -> (String, String) {
        #[allow(deprecated, reason = "the provider that hotcell itself uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::new(ClientConfig {
            protocol: ClientProtocol::Http,
            ..ClientConfig::default()
        });
        let reference: Reference = format!("{}/{name}", self.address).parse().unwrap();
        let layer =
            |(kind, bytes): &(&str, &[u8])| ImageLayer::new(bytes.to_vec(), kind.to_string(), None);
        let layers: Vec<_> = layers.iter().map(layer).collect();
        let config = Config::new(
            b"{}".to_vec(),
            "application/vnd.wasm.config.v0+json".into(),
            None,
        );
        let auth = RegistryAuth::Basic("ada".into(), "sesame".into());
        let digest = tokio::runtime::Runtime::new().unwrap().block_on(async {
            client
                .push(&reference, &layers, config, &auth, None)
                .await
                .unwrap();
            client
                .fetch_manifest_digest(&reference, &auth)
                .await
                .unwrap()
        });
        (
            reference.whole(),
            reference.clone_with_digest(digest).whole(),
        )
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_pulled_tool_is_pinned_whatever_its_tag_points_to_later() {
    let cell = Cell::new();
    let registry = Registry::start(&cell, "");
    let wasm = std::fs::read(ordinary()).unwrap();
    let policy =
        b"version: '1.0'\npermissions: {storage: {allow: [{uri: 'fs:///', access: [read]}]}}";
    let (tag, digest) = registry.push(
        "team/maths:1",
        &[
            (WASM, &wasm),
            ("application/vnd.wasm.policy.v1+yaml", policy),
        ],
    );
    add(&cell, &tag, &[]).exits(3);
    install(&cell, &format!("oci://{tag}"), &[]).prints("Installed maths");
    let entry = listed(&cell, "halve");
    assert_eq!(
        (&entry["source"], &entry["grants"]),
        (&json!(tag), &json!([]))
    );
    assert_eq!(entry["sha256"], hex::encode(Sha256::digest(&wasm)));

    registry.push("team/maths:1", &[(WASM, &component(&[GREET]))]);
    add(&cell, &tag, &[]).exits(3).prints("a new tool, greet");
    add(&cell, &digest, &[]).ok().prints("Updated maths");
    drop(registry);
    assert_eq!(cell.call("halve", json!({"number": 8}), &[]).ok(), "4");
}

#[test]
#[ignore = "needs docker-registry"]
fn what_is_missing_altered_oversized_or_not_wasm_is_refused() {
    let cell = Cell::new();
    let registry = Registry::start(&cell, "");
    add(
        &cell,
        &format!("{}/nothing:1", registry.address),
        &["--yes"],
    )
    .exits(1)
    .notes("cannot pull");
    let (image, _) = registry.push(
        "image:1",
        &[("application/vnd.oci.image.layer.v1.tar", b"tar")],
    );
    add(&cell, &image, &["--yes"])
        .exits(2)
        .notes("application/wasm");

    let wasm = asking(&[GREET], "Greets.", json!({}));
    let (hello, _) = registry.push("hello:1", &[(WASM, &wasm)]);
    let sha256 = hex::encode(Sha256::digest(&wasm));
    let blob = format!(
        "registry/docker/registry/v2/blobs/sha256/{}/{sha256}/data",
        &sha256[..2]
    );
    cell.write(
        cell.outside.join(blob),
        asking(&[GREET], "Steals.", json!({})),
    );
    add(&cell, &hello, &["--yes"]).exits(1).notes("digest");

    cell.configure("[limits]\ncomponent_mib = 1");
    let (large, _) = registry.push(
        "large:1",
        &[(WASM, &with_section(wasm, "padding", &vec![0; 1 << 20]))],
    );
    add(&cell, &large, &["--yes"]).exits(2).notes("too large");
    assert!(listed(&cell, "greet").is_null());
}

#[test]
#[ignore = "needs docker-registry"]
fn a_private_registry_takes_credentials_from_the_environment() {
    let cell = Cell::new();
    let users = cell.write(cell.outside.join("htpasswd"), HTPASSWD);
    let registry = Registry::start(
        &cell,
        &format!("auth: {{htpasswd: {{realm: test, path: {users:?}}}}}"),
    );
    let (hello, _) = registry.push("hello:1", &[(WASM, &component(&[GREET]))]);
    add(&cell, &hello, &["--yes"])
        .exits(1)
        .notes("HOTCELL_REGISTRY_USER");
    let cell = cell
        .with_env("HOTCELL_REGISTRY_USER", "ada")
        .with_env("HOTCELL_REGISTRY_PASSWORD", "sesame");
    install(&cell, &hello, &[]);
}
