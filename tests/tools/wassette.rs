use serde_json::json;

use super::components::*;
use crate::support::cell::Cell;
use crate::support::web::{Reply, Web};

fn policy(cell: &Cell, permissions: &str) {
    cell.write(
        "policy.yaml",
        format!("version: \"1.0\"\ndescription: A test\npermissions:\n{permissions}"),
    );
}

#[test]
fn each_part_of_a_policy_is_enforced() {
    let (cell, web) = (
        Cell::new().with_env("KEY", "k1").with_env("OTHER", "k2"),
        Web::start(),
    );
    web.route("/now", Reply::text("sunny"));
    let (input, output) = (cell.write("in/a.txt", "hello"), cell.write("out/b.txt", ""));
    let folder = cell.workspace.display();
    policy(
        &cell,
        &format!(
            r#"
  storage:
    allow:
      - uri: "fs://{folder}/in"
        access: ["read"]
      - uri: "fs://out/**"
        access: ["read", "write"]
    deny: []
  network:
    allow:
      - host: "127.0.0.1"
  environment:
    allow:
      - key: "KEY"
  resources:
    limits:
      memory: "32Mi"
"#
        ),
    );
    install(&cell, &ordinary(), &["--policy", "policy.yaml"]);

    assert_eq!(
        cell.call("ordinary_read_file", json!({"path": input}), &[])
            .ok(),
        "hello"
    );
    cell.call("save", json!({"path": input, "text": "x"}), &[])
        .is("denied");
    cell.call("save", json!({"path": output, "text": "x"}), &[])
        .ok();
    let probe = |authority: String| {
        cell.call(
            "probe",
            json!({"authority": authority, "path": "/now"}),
            &[],
        )
    };
    assert_eq!(probe(web.host()).ok(), "200");
    probe(web.host().replace("127.0.0.1", "localhost")).is("denied");
    assert_eq!(
        cell.call("setting", json!({"key": "KEY"}), &[]).output,
        json!(["k1", "k1"])
    );
    assert_eq!(
        cell.call("setting", json!({"key": "OTHER"}), &[]).output,
        json!([null, null])
    );
    cell.call("reserve", json!({"mebibytes": 16}), &[]).ok();
    cell.call("reserve", json!({"mebibytes": 64}), &[])
        .is("limit");

    cell.hotcell(&[
        "tool",
        "grant",
        "ordinary",
        "--secret",
        &format!("KEY@{}", web.host()),
    ])
    .ok();
    let placeholder = cell.call("setting", json!({"key": "KEY"}), &[]).output;
    assert!(
        placeholder[0].is_string() && placeholder[0] != "k1",
        "{placeholder}"
    );
}

#[test]
fn what_would_not_be_enforced_is_refused_by_name() {
    let cell = Cell::new();
    cell.write("hello.wasm", component(&[GREET]));
    for (permissions, name) in [
        (
            "storage: {deny: [{uri: 'fs:///etc', access: [read]}]}",
            "permissions.storage.deny[0]",
        ),
        (
            "storage: {allow: [{uri: 'fs:///a/*.txt', access: [read]}]}",
            "not a pattern",
        ),
        (
            "storage: {allow: [{uri: 'fs:///a', access: [write]}]}",
            "must hold read",
        ),
        (
            "storage: {allow: [{uri: 'fs:///a', access: [read, execute]}]}",
            "execute",
        ),
        (
            "storage: {allow: [{uri: 's3://a', access: [read]}]}",
            "fs://",
        ),
        (
            "network: {deny: [{host: a.invalid}]}",
            "permissions.network.deny[0]",
        ),
        ("network: {allow: [{cidr: 192.0.2.0/24}]}", "`cidr`"),
        ("network: {allow: [{host: a.invalid, port: 1}]}", "`port`"),
        (
            "network: {allow: [{host: 'https://a.invalid/v1'}]}",
            "no path",
        ),
        ("environment: {allow: [{key: 'AWS_*'}]}", "AWS_*"),
        (
            "resources: {limits: {cpu: 500m}}",
            "permissions.resources.limits.cpu",
        ),
        (
            "resources: {limits: {memory: lots}}",
            "permissions.resources.limits.memory",
        ),
        ("resources: {io: 100}", "permissions.resources.io"),
        (
            "runtime: {docker: {security: {privileged: false}}}",
            "permissions.runtime.docker",
        ),
        ("ipc: {allow: [{uri: 'pipe://a'}]}", "permissions.ipc.allow"),
        (
            "netwrok: {allow: [{host: a.invalid}]}",
            "permissions.netwrok",
        ),
    ] {
        policy(&cell, &format!("  {permissions}"));
        add(&cell, "hello.wasm", &["--policy", "policy.yaml", "--yes"])
            .exits(2)
            .notes(name);
    }
    cell.write("policy.yaml", "version: '2.0'\npermissions: {}");
    add(&cell, "hello.wasm", &["--policy", "policy.yaml", "--yes"])
        .exits(2)
        .notes("2.0");
    assert!(listed(&cell, "greet").is_null());
}

#[test]
fn hosts_are_read_in_each_form_that_wassette_takes() {
    let cell = Cell::new();
    cell.write("hello.wasm", component(&[GREET]));
    let hosts = [
        "a.invalid",
        "*.b.invalid",
        "https://c.invalid/",
        "d.invalid:8080",
    ]
    .map(|host| format!("    - host: '{host}'\r\n"));
    cell.write(
        "policy.yaml",
        format!(
            "\u{feff}version: 1.0\r\npermissions:\r\n  network:\r\n    allow:\r\n{}",
            hosts.concat()
        ),
    );
    install(&cell, "hello.wasm", &["--policy", "policy.yaml"]);
    let rules = [
        "a.invalid:*",
        "*.b.invalid:*",
        "c.invalid:443",
        "d.invalid:8080",
    ];
    assert_eq!(
        listed(&cell, "greet")["grants"],
        json!(rules.map(|rule| format!("--allow-net '* {rule}'")))
    );
}

#[test]
fn comments_are_read_from_a_package_docs_section_of_the_source_package() {
    let cell = Cell::new();
    let mut resolve = wit_parser::Resolve::new();
    resolve.push_dir(source("wit/wasi")).unwrap();
    let (package, _) = resolve
        .push_dir(source("tests/guests/ordinary/wit"))
        .unwrap();
    let docs = wit_parser::PackageMetadata::extract(&resolve, package)
        .encode()
        .unwrap();
    cell.write(
        "documented.wasm",
        with_section(std::fs::read(ordinary()).unwrap(), "package-docs", &docs),
    );
    let tools = |path: &str| {
        let mut tools = audit(&cell, path)["tools"].as_array().unwrap().clone();
        tools.sort_by_key(|tool| tool["name"].to_string());
        tools
    };
    assert_eq!(
        tools("documented.wasm"),
        tools(&source("tests/guests/ordinary/wit"))
    );
    assert_ne!(tools("documented.wasm"), tools(&ordinary()));
}

#[test]
fn a_policy_of_memory_alone_is_shown_and_revokes_nothing() {
    let cell = Cell::new();
    policy(&cell, "  resources: {limits: {memory: 64Mi}}");
    install(&cell, &ordinary(), &["--env", "A=1"]);
    let with_policy = |verb| cell.hotcell(&["tool", verb, "ordinary", "--policy", "policy.yaml"]);
    with_policy("grant").ok().prints("at most 64 MiB");
    with_policy("revoke").exits(2).notes("no grant to revoke");
    cell.hotcell(&["tool", "grant", "ordinary", "--allow-interface", "memry"])
        .exits(2);
    let listed = listed(&cell, "save");
    assert_eq!(
        (&listed["grants"], &listed["memory_mib"]),
        (&json!(["--env A"]), &json!(64))
    );
}
