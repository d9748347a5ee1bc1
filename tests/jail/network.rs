//! The proxy is the only way out, and has `fetch`'s rules.

use std::net::{TcpListener, UdpSocket};

use super::{assert_has, output, run, run_with, user};
use crate::support::web::{Reply, Web};

#[test]
fn a_server_in_the_jail_can_be_reached_in_the_same_command() {
    let Some(cell) = user(&["python3", "curl"]) else {
        return;
    };
    cell.write("page.txt", "served\n");
    let line = "python3 -m http.server 8000 --bind 127.0.0.1 2> /dev/null > /dev/null & \
                until curl -sf localhost:8000/page.txt; do sleep 0.05; done";
    assert_eq!(output(&cell, line), "served\n");
}

#[test]
fn no_connection_or_datagram_gets_past_the_proxy() {
    let Some(cell) = user(&["curl"]) else { return };
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let (tcp_port, udp_port) = (
        tcp.local_addr().unwrap().port(),
        udp.local_addr().unwrap().port(),
    );
    run(
        &cell,
        &format!("echo x > /dev/udp/127.0.0.1/{udp_port}; echo x > /dev/tcp/127.0.0.1/{tcp_port}"),
    )
    .is("error");
    for how in ["", "--proxytunnel"] {
        let refused = run(
            &cell,
            &format!("curl -sf {how} --noproxy '' -x $http_proxy http://127.0.0.1:{tcp_port}/"),
        );
        assert_has(&refused.stderr, &["no network rule covers it"]);
    }
    // Even where a rule lets HTTP go, other bytes do not.
    let rule = format!("* 127.0.0.1:{tcp_port}");
    let raw = format!(
        "exec 3<> /dev/tcp/127.0.0.1/{tcp_port}; printf 'SSH-2.0-x\\r\\n\\r\\n' >&3; cat <&3"
    );
    assert_has(
        &run_with(&cell, &raw, &["--allow-net", &rule]).ok(),
        &["400 Bad Request"],
    );
    let tunnel = "printf 'CONNECT 127.0.0.1:1 HTTP/1.1\\r\\n\\r\\n' >&3; while read -r line <&3 && [ ${#line} -gt 1 ]; do echo $line; done";
    let nested = output(
        &cell,
        &format!("exec 3<> /dev/tcp/127.0.0.1/${{http_proxy##*:}}; {tunnel}; {tunnel}"),
    );
    assert_eq!(nested.matches("200 OK").count(), 1, "{nested}");
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 8]).is_err());
    // With no route and no resolver, a look-up has nowhere to go.
    assert_eq!(
        output(
            &cell,
            "grep -c . /proc/net/route; test ! -e /etc/resolv.conf -a ! -e /run/nscd"
        ),
        "1\n"
    );
}

#[test]
fn a_request_is_judged_and_recorded_as_fetchs_is() {
    let Some(cell) = user(&["curl"]) else { return };
    let web = Web::start();
    web.route("/open/page", Reply::text("hello\n"));
    let rule = format!("{}/open/*", web.host());
    let curl = |words: &str, flags: &[&str]| run_with(&cell, &format!("curl -sf {words}"), flags);

    let got = curl(&web.url("/open/page"), &["--allow-net", &rule]);
    assert_eq!(got.ok(), "hello\n[exit status 0]");
    assert!(
        got.effects
            .iter()
            .any(|effect| effect["url"] == web.url("/open/page"))
    );
    curl(
        &format!("-d x {}", web.url("/open/page")),
        &["--allow-net", &rule],
    )
    .is("denied");
    curl(
        &format!("--path-as-is {}", web.url("/open/../shut")),
        &["--allow-net", &rule],
    )
    .is("denied");
    let bare = format!("-H User-Agent: -H Accept: {}", web.url("/open/page"));
    assert_eq!(curl(&bare, &["--ask-net", &rule]).code, 3);
    assert_eq!(web.requests().len(), 1);

    // The server is told the name that was judged, whatever the client claims.
    let fronted = format!(
        "--noproxy '' -x $http_proxy -H 'Host: other' {}",
        web.url("/open/page")
    );
    curl(&fronted, &["--allow-net", &rule]).ok();
    assert_eq!(web.requests()[1].headers["host"], web.host());
    curl(&web.url("/open/page"), &["--allow-net", "127.0.0.1:*"]).ok();
}

#[test]
fn a_reply_past_every_limit_streams_and_loses_the_secret_wherever_it_falls() {
    let Some(cell) = user(&["curl"]) else { return };
    let (cell, web) = (cell.with_env("TOKEN", "canary-0123456789"), Web::start());
    cell.configure("[limits]\nhttp_body_mib = 1\nmemory_mib = 16");
    web.route("/big", Reply::text(&"x".repeat(24 << 20)));
    web.route("/echo", Reply::text(&"canary-0123456789,".repeat(100_000)));
    let secret = format!("TOKEN@{}", web.host());
    let line = format!(
        "curl -s {} | wc -c; curl -s -H \"x-key: $TOKEN\" {} | tr , '\\n' | sed s/$TOKEN/placeholder/ | uniq -c",
        web.url("/big"),
        web.url("/echo")
    );
    let said = run_with(
        &cell,
        &line,
        &["--allow-net", &web.host(), "--secret", &secret],
    )
    .ok();
    assert_eq!(said, "25165824\n 100000 placeholder\n[exit status 0]");
    assert_eq!(web.requests()[1].headers["x-key"], "canary-0123456789");
}
