//! Signing in, and renewing the token.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::json;
use url::Url;

use super::server::{Remote, answer, message, said};
use crate::support::cell::{Called, Cell, Ran};
use crate::support::web::Reply;

fn token(number: u32) -> String {
    format!("access-token-{number}")
}

/// Takes only the latest token, and each refresh token once. Adding to `valid` expires a token.
fn guarded(valid: &Arc<AtomicU32>) -> Remote {
    let latest = valid.clone();
    let far = Remote::intercepting(move |request| {
        let header = format!("Bearer {}", token(latest.load(SeqCst)));
        match request.headers.get("authorization") == Some(&header) {
            true => {
                (message(request)["method"] == "tools/call").then(|| answer(request, said(&header)))
            }
            false => Some(
                Reply::text("")
                    .status(401)
                    .header("www-authenticate", "Bearer"),
            ),
        }
    });
    let base = far.web.url("");
    let metadata = json!({
        "issuer": base,
        "authorization_endpoint": format!("{base}/authorize"),
        "token_endpoint": format!("{base}/token"),
        "registration_endpoint": format!("{base}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    let (valid, issued) = (valid.clone(), AtomicU32::new(0));
    (far.web)
        .route(
            "/.well-known/oauth-authorization-server",
            Reply::json(metadata),
        )
        .route(
            "/register",
            Reply::json(json!({"client_id": "me", "redirect_uris": []})),
        )
        .route_with("/token", move |request| {
            let refresh = format!("refresh_token=refresh-{}&", issued.load(SeqCst));
            if !request.body.contains("code=good") && !request.body.contains(&refresh) {
                return Reply::json(json!({"error": "invalid_grant"})).status(400);
            }
            Reply::json(json!({
                "token_type": "Bearer",
                "access_token": token(valid.load(SeqCst)),
                "refresh_token": format!("refresh-{}", issued.fetch_add(1, SeqCst) + 1),
            }))
        });
    far
}

/// Runs `tool connect`, and comes back from the sign-in page with each of `answers` in turn.
fn connect(cell: &Cell, far: &Remote, flags: &[&str], answers: &[&str]) -> Ran {
    let mut command = cell.command(&[&["tool", "connect", "far", &far.url()], flags].concat());
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let page = (&mut stderr).lines().find_map(|line| {
        Url::parse(&line.unwrap())
            .ok()
            .filter(|url| url.scheme() == "http")
    });
    let query: HashMap<_, _> = page.unwrap().query_pairs().into_owned().collect();
    assert_eq!(query["code_challenge_method"], "S256");
    let back = Url::parse(&query["redirect_uri"]).unwrap();
    for answer in answers {
        let mut browser = TcpStream::connect(back.authority()).unwrap();
        let target = format!(
            "{}?{}",
            back.path(),
            answer.replace("STATE", &query["state"])
        );
        let request = format!("GET {target} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n");
        browser.write_all(request.as_bytes()).unwrap();
        let _ = browser.read_to_end(&mut Vec::new());
    }
    let mut ran = Ran::from(child.wait_with_output().unwrap());
    stderr.read_to_string(&mut ran.stderr).unwrap();
    ran
}

fn sign_ins(cell: &Cell) -> usize {
    std::fs::read_dir(cell.home.join("data/tools/sign-ins")).map_or(0, Iterator::count)
}

#[test]
fn the_token_stays_in_the_host_is_renewed_by_one_process_at_a_time_and_goes_with_the_server() {
    let (cell, valid) = (Cell::new(), Arc::default());
    let far = guarded(&valid);
    let answers = ["code=forged&state=other", "code=good&state=STATE"];
    connect(&cell, &far, &["-y", "--allow-tool", "echo"], &answers).ok();
    assert_eq!(
        cell.call("far_echo", json!({}), &[]).ok(),
        "Bearer [a secret]"
    );

    valid.fetch_add(1, SeqCst);
    std::thread::scope(|scope| {
        let call = || scope.spawn(|| cell.call("far_echo", json!({}), &[]));
        let calls: [_; 3] = [call(), call(), call()];
        calls.map(|call| Called::ok(&call.join().unwrap()))
    });

    valid.fetch_add(1, SeqCst);
    far.web.route(
        "/token",
        Reply::json(json!({"error": "invalid_grant"})).status(400),
    );
    let refused = cell.call("far_echo", json!({}), &[]).is("error");
    assert!(refused.contains("`hotcell tool connect far`"), "{refused}");
    assert_ne!(sign_ins(&cell), 0);
    cell.hotcell(&["tool", "remove", "far"]).ok();
    assert_eq!(sign_ins(&cell), 0);
}

#[test]
fn no_token_is_kept_of_a_server_that_was_not_connected() {
    let (cell, far) = (Cell::new(), guarded(&Arc::default()));
    connect(&cell, &far, &["-y"], &["error=access_denied&state=STATE"])
        .exits(1)
        .notes("access_denied");
    connect(&cell, &far, &[], &["code=good&state=STATE"]).exits(3);
    assert_eq!(sign_ins(&cell), 0);
}
