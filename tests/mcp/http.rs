//! Who may reach the HTTP server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use super::client::{HttpServer, initialize};
use crate::support::cell::Cell;

/// The status that an `initialize` request gets with these header lines.
fn status(server: &HttpServer, host: &str, headers: &[&str]) -> u16 {
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": initialize(json!({}))})
            .to_string();
    let (host, length) = (
        format!("Host: {host}"),
        format!("Content-Length: {}", body.len()),
    );
    let usual = [
        "POST /mcp HTTP/1.1",
        &host,
        &length,
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
    ];
    let request = [&usual, headers, &["", &body]].concat().join("\r\n");
    let mut connection = TcpStream::connect(&server.address).unwrap();
    connection.write_all(request.as_bytes()).unwrap();
    let line = BufReader::new(connection).lines().next().unwrap().unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn it_listens_on_loopback_and_wants_the_token_that_it_made() {
    let server = HttpServer::start(&Cell::new(), &[]);
    let (host, token) = (&server.address, server.token.as_ref().unwrap());
    assert!(host.starts_with("127.0.0.1:") && token.len() == 64);
    assert_eq!(status(&server, host, &[]), 401);
    for wrong in [
        "Bearer ".to_owned(),
        format!("Bearer {}", &token[1..]),
        format!("Basic {token}"),
    ] {
        assert_eq!(
            status(&server, host, &[&format!("Authorization: {wrong}")]),
            401
        );
    }
    assert_eq!(
        status(&server, host, &[&format!("Authorization: Bearer {token}")]),
        200
    );
}

#[test]
fn a_foreign_origin_or_host_is_refused_even_with_the_token() {
    let cell = Cell::new().with_env("HOTCELL_MCP_TOKEN", "chosen");
    let server = HttpServer::start(&cell, &["--allow-origin", "https://app.invalid"]);
    assert_eq!(server.token, None);
    let token = "Authorization: Bearer chosen";
    for (origin, expected) in [
        ("https://other.invalid", 403),
        ("null", 403),
        ("http://localhost:1", 403),
        ("https://app.invalid:8443", 403),
        ("https://app.invalid", 200),
        (&format!("http://{}", server.address), 200),
    ] {
        assert_eq!(
            status(
                &server,
                &server.address,
                &[token, &format!("Origin: {origin}")]
            ),
            expected,
            "{origin}"
        );
    }
    assert_eq!(status(&server, "rebound.invalid", &[token]), 403);
}

#[test]
fn a_bad_or_taken_address_is_exit_2() {
    let cell = Cell::new();
    cell.hotcell(&["mcp", "--http", "nowhere"])
        .exits(2)
        .notes("give a port");
    let server = HttpServer::start(&cell, &[]);
    cell.hotcell(&["mcp", "--http", &server.address])
        .exits(2)
        .notes("cannot listen");
}
