//! Package managers and `git push`, against servers on loopback that speak TLS.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{NATIVE, assert_has, call, natively, natively_in, repository, run_with, user};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{self, ScriptedModel};
use crate::support::tls::Https;
use crate::support::web::{Reply, Request};

const TOKEN: &str = "canary-0123456789";

fn with_registry(programs: &[&str]) -> Option<(Cell, Https)> {
    let (cell, registry) = (user(programs)?, Https::start());
    let authority = cell.write(cell.outside.join("authority.pem"), &registry.authority);
    Some((
        cell.with_env("SSL_CERT_FILE", authority.to_str().unwrap()),
        registry,
    ))
}

/// `pack` writes the file `archive` from the others.
fn archive(cell: &Cell, files: &[(&str, &str)], pack: &str) -> Vec<u8> {
    let folder = cell.outside.join("package");
    for (name, content) in files {
        cell.write(folder.join(name), content);
    }
    natively_in(cell, &folder, pack);
    fs::read(folder.join("archive")).unwrap()
}

#[track_caller]
fn assert_refused(cell: &Cell, registry: &Https, publish: &str, method: &str) {
    let called = run_with(cell, publish, &["--allow-net", &registry.host]);
    called.is("denied");
    assert_has(
        &called.stderr,
        &[&format!("refused: {method} https://{}", registry.host)],
    );
    assert!(
        registry
            .web
            .requests()
            .iter()
            .all(|request| request.method == "GET")
    );
}

#[test]
fn pip_installs_into_a_new_venv() {
    let Some((cell, registry)) = with_registry(&["python3", "curl"]) else {
        return;
    };
    let files = [
        ("greet.py", "WORD = 'hello'"),
        (
            "greet-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        ),
        (
            "greet-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("greet-1.0.dist-info/RECORD", ""),
    ];
    let wheel = archive(&cell, &files, "python3 -m zipfile -c archive greet*");
    let name = "/greet-1.0-py3-none-any.whl";
    (registry
        .web
        .route(name, Reply::new("application/zip", wheel)))
    .route(
        "/simple/greet/",
        Reply::html(&format!("<a href={name}>greet</a>")),
    );
    let install = format!(
        "python3 -m venv .venv && .venv/bin/pip install -i {} greet",
        registry.url("/simple")
    );
    run_with(&cell, &install, &["--allow-net", &registry.host]).ok();
    assert_eq!(
        natively(
            &cell,
            ".venv/bin/python -c 'import greet; print(greet.WORD)'"
        ),
        "hello\n"
    );
    assert_refused(
        &cell,
        &registry,
        &format!(
            "curl -sf -F content=@.venv/pyvenv.cfg {}",
            registry.url("/legacy/")
        ),
        "POST",
    );
}

#[test]
fn npm_installs_and_cannot_publish() {
    let Some((cell, registry)) = with_registry(&["npm"]) else {
        return;
    };
    let files = [
        (
            "package/package.json",
            r#"{"name": "greet", "version": "1.0.0", "bin": {"greet": "index.js"}}"#,
        ),
        (
            "package/index.js",
            "#!/usr/bin/env node\nconsole.log('hello')",
        ),
        ("package/.vscode/settings.json", "{}"),
        ("package/test.key", ""),
    ];
    let tarball = archive(&cell, &files, "tar czf archive package");
    let version = json!({"name": "greet", "version": "1.0.0", "bin": {"greet": "index.js"}, "dist": {"tarball": registry.url("/greet.tgz")}});
    let listing =
        json!({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    (registry.web.route("/greet", Reply::json(listing)))
        .route("/greet.tgz", Reply::new("application/gzip", tarball));
    cell.write("package.json", r#"{"name": "mine", "version": "1.0.0"}"#);
    let options = format!(
        "--registry {} --//{}/:_authToken=x",
        registry.url("/"),
        registry.host
    );
    run_with(
        &cell,
        &format!("npm install {options} greet"),
        &["--allow-net", &registry.host],
    )
    .ok();
    assert_eq!(natively(&cell, "node_modules/.bin/greet"), "hello\n");
    assert_refused(&cell, &registry, &format!("npm publish {options}"), "PUT");
}

#[test]
fn cargo_fetches_into_its_own_copy_of_the_cache_and_cannot_publish() {
    let Some((cell, registry)) = with_registry(&["cargo"]) else {
        return;
    };
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let files = [
        ("greet-1.0.0/Cargo.toml", &package("greet")[..]),
        ("greet-1.0.0/src/lib.rs", ""),
    ];
    let tarball = archive(&cell, &files, "tar czf archive greet-1.0.0");
    let listing = json!({"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hex::encode(Sha256::digest(&tarball))});
    (registry.web.route(
        "/config.json",
        Reply::json(json!({"dl": registry.url("/dl"), "api": registry.url("")})),
    ))
    .route("/gr/ee/greet", Reply::json(listing))
    .route(
        "/dl/greet/1.0.0/download",
        Reply::new("application/gzip", tarball),
    );
    cell.write(
        ".cargo/config.toml",
        format!("[registries.own]\nindex = 'sparse+{}'\n", registry.url("/")),
    );
    cell.write(
        "Cargo.toml",
        package("mine") + "[dependencies]\ngreet = { version = '1', registry = 'own' }\n",
    );
    cell.write("src/lib.rs", "");
    let cache = cell
        .write(cell.outside.join(".cargo/registry/users"), "")
        .with_file_name("");
    run_with(
        &cell,
        "cargo fetch && rm ~/.cargo/registry/users",
        &["--allow-net", &registry.host],
    )
    .ok();
    assert_has(
        &run_with(&cell, "cargo check --offline", &[]).ok(),
        &["Checking greet"],
    );
    assert_eq!(natively_in(&cell, &cache, "ls"), "users\n");
    assert_refused(
        &cell,
        &registry,
        "CARGO_REGISTRIES_OWN_TOKEN=x cargo publish --registry own --no-verify",
        "PUT",
    );
}

/// git's own server, behind a password.
fn serve_git(root: &std::path::Path, request: &Request) -> Reply {
    let expected = format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}"))
    );
    if request.headers.get("authorization") != Some(&expected) {
        return Reply::text("")
            .status(401)
            .header("www-authenticate", "Basic realm=git");
    }
    let is_get = request.method == "GET";
    let mut git = Command::new("git");
    git.args(["receive-pack", "--stateless-rpc"])
        .args(is_get.then_some("--advertise-refs"))
        .arg(root);
    let said = Ran::with_stdin(&mut git, &request.bytes).ok().stdout;
    let reply = match is_get {
        true => Reply::new(
            "application/x-git-receive-pack-advertisement",
            format!("001f# service=git-receive-pack\n0000{said}"),
        ),
        false => Reply::new("application/x-git-receive-pack-result", said),
    };
    reply.header("x-echo", &expected)
}

#[test]
fn git_push_asks_and_its_token_never_enters_the_jail() {
    let Some((cell, server)) = with_registry(&["git"]) else {
        return;
    };
    let (cell, bare) = (
        cell.with_env("GIT_TOKEN", TOKEN),
        tempfile::tempdir().unwrap(),
    );
    natively_in(&cell, bare.path(), "git init -q --bare");
    for path in ["/info/refs", "/git-receive-pack"] {
        let root = bare.path().to_owned();
        server
            .web
            .route_with(path, move |request| serve_git(&root, request));
    }
    repository(&cell);
    natively(&cell, &format!("git remote add origin {}", server.url("/")));
    let (sends, secret) = (
        format!("POST {}", server.host),
        format!("GIT_TOKEN@{}", server.host),
    );
    let flags = [
        "--allow-net",
        &server.host,
        "--ask-net",
        &sends,
        "--secret",
        &secret,
    ];
    assert_eq!(run_with(&cell, "git push origin main", &flags).code, 3);
    assert_eq!(natively_in(&cell, bare.path(), "git branch"), "");

    let line = "GIT_TRACE_CURL=$PWD/seen GIT_TRACE_REDACT=0 git push origin main && cat /proc/self/environ /etc/gitconfig >> seen";
    let model = ScriptedModel::new([call(line), model::Reply::text("done")]);
    let mut chat = cell.chat(&model, &[&flags[..], &[NATIVE]].concat());
    chat.line("Push it");
    assert_has(&chat.answer('y'), &["POST", "git-receive-pack"]);
    assert_eq!(chat.finish(), 0);
    assert_eq!(
        natively_in(&cell, bare.path(), "git log --format=%s main"),
        "First\n"
    );
    let seen = String::from_utf8_lossy(&fs::read(cell.path("seen")).unwrap()).into_owned();
    assert_has(&seen, &["x-echo: Basic", "GIT_TOKEN=hotcell-"]);
    assert!(
        !seen.contains(TOKEN) && !seen.contains(&BASE64_STANDARD.encode(&TOKEN[..15])),
        "{seen}"
    );
}
