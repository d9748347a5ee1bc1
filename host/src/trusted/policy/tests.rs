//! Rules, addresses and paths, as tables and as seeded properties. `PROPTEST_CASES` sets their number.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use url::Url;

use super::address::is_public;
use super::links::urls_in;
use super::{Access, FilePolicy, Grants, List, NetRule, Refusal, list_of};

fn matches(rule: &str, method: &str, url: &str) -> bool {
    rule.parse::<NetRule>()
        .unwrap()
        .matches(method, &url.parse().unwrap())
}

#[test]
fn rules_match_what_they_say() {
    for (rule, method, url, expected) in [
        ("docs.example", "GET", "https://docs.example/a?b", true),
        ("Docs.Example.", "HEAD", "http://DOCS.example./", true),
        ("docs.example", "POST", "https://docs.example/", false),
        ("docs.example", "GET", "https://docs.example:8443/", false),
        ("docs.example:*", "GET", "https://docs.example:8443/", true),
        ("docs.example:443", "GET", "http://docs.example/", false),
        (
            "docs.example",
            "GET",
            "https://docs.example.evil.example/",
            false,
        ),
        (
            "docs.example",
            "GET",
            "https://docs.example@evil.example/",
            false,
        ),
        ("*.wiki.example", "GET", "https://a.b.wiki.example/", true),
        ("*.wiki.example", "GET", "https://wiki.example/", false),
        ("*.wiki.example", "GET", "https://evilwiki.example/", false),
        (
            "bücher.example",
            "GET",
            "https://xn--bcher-kva.example/",
            true,
        ),
        (
            "post,put api.example/me/*",
            "PUT",
            "https://api.example/me/a/b",
            true,
        ),
        (
            "POST api.example/me/*",
            "POST",
            "https://api.example/me/../you",
            false,
        ),
        (
            "POST api.example/me/*",
            "POST",
            "https://api.example/me/..;/you",
            false,
        ),
        (
            "POST api.example/me/*",
            "POST",
            "https://api.example/me/%252e%252e%252fyou",
            false,
        ),
        ("api.example/a/*/c", "GET", "https://api.example/a/c", false),
        ("* *", "DELETE", "https://any.example:8443/", true),
        ("* *", "GET", "http://[::1]/", false),
        ("* *", "GET", "http://app.localhost/", false),
        ("[::1]:8080", "GET", "http://[::1]:8080/", true),
    ] {
        assert_eq!(
            matches(rule, method, url),
            expected,
            "{rule} on {method} {url}"
        );
    }
}

#[test]
fn a_wrong_rule_is_refused_with_its_cause() {
    for (rule, cause) in [
        ("https://docs.example", "scheme"),
        ("FETCH docs.example", "FETCH"),
        ("docs.example:http", "port"),
        ("docs.*.example", "first label"),
        ("docs.example/a?b=c", "query"),
        ("", "host"),
    ] {
        let error = rule.parse::<NetRule>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_rule_for_an_origin_is_no_wider_than_the_origin() {
    let rule = |url: &str| NetRule::for_origin("POST", &url.parse().unwrap()).map(String::from);
    assert_eq!(
        rule("https://a.example/x").as_deref(),
        Some("POST a.example:443")
    );
    assert_eq!(
        [rule("https://*/"), rule("https://*.example/")],
        [None, None]
    );
}

#[test]
fn only_public_addresses_are_public() {
    let local = "0.0.0.0 10.1.1.1 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1 255.255.255.255 \
        :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1";
    assert_eq!(
        local
            .split_whitespace()
            .find(|text| is_public(text.parse().unwrap())),
        None
    );
    let public = ["11.0.0.1", "172.32.0.1", "2600::1", "64:ff9b::b00:1"];
    assert_eq!(
        public.iter().find(|text| !is_public(text.parse().unwrap())),
        None
    );
}

#[test]
fn a_url_ends_before_the_sentences_punctuation() {
    for (text, expected) in [
        ("See https://a.example/x.", vec!["https://a.example/x"]),
        (
            "(or https://a.example/x), then",
            vec!["https://a.example/x"],
        ),
        (
            "https://a.example/Rust_(language)!",
            vec!["https://a.example/Rust_(language)"],
        ),
        (
            "[http://a.example/](http://b.example/?q=1#top \"title\")",
            vec!["http://a.example/", "http://b.example/?q=1"],
        ),
        ("请看HTTPS://a.example/x。谢谢", vec!["https://a.example/x"]),
        ("ftp://a.example a.example", vec![]),
    ] {
        assert_eq!(
            urls_in(text).map(String::from).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn the_hidden_list_names_keys_and_not_source_files() {
    let hidden = ".env .env.local .env.js .env.local.php id_rsa id_rsa_work ID_ED25519.bak id_rsa.txt a.pem \
        .ssh/node_modules/a my_node_modules/a.pem node_modules.pem site-packages.old/.npmrc";
    let protected = "node_modules/a/.vscode/tasks.json node_modules/.ssh/.bashrc";
    let free = ".env.example .env.d.ts .env.dist id_rsa.pub id_rsa_parser.py id_ed25519_test.go \
        node_modules/a/test/key.pem node_modules/a/.env lib/Site-Packages/certifi/cacert.pem";
    for (paths, list) in [
        (hidden, Some(List::Hidden)),
        (protected, Some(List::Protected)),
        (free, None),
    ] {
        for path in paths.split_whitespace() {
            assert_eq!(list_of(Path::new(path)), list, "{path}");
        }
    }
}

fn rule() -> impl Strategy<Value = NetRule> {
    let methods = select(&["", "* ", "GET ", "POST,GET "][..]);
    let hosts = select(
        &[
            "*",
            "a.example",
            "*.a.example",
            "*.b.a.example",
            "b.a.example",
            "127.0.0.1",
        ][..],
    );
    (
        methods,
        hosts,
        select(&["", ":443", ":8080", ":*"][..]),
        "(/[ab/*]{0,4})?",
    )
        .prop_map(|(methods, host, port, path)| {
            format!("{methods}{host}{port}{path}").parse().unwrap()
        })
}

fn request() -> impl Strategy<Value = (&'static str, Url)> {
    let hosts = select(
        &[
            "a.example",
            "b.a.example",
            "c.b.a.example",
            "ba.example",
            "127.0.0.1",
        ][..],
    );
    (
        select(&["GET", "HEAD", "POST"][..]),
        "https?",
        hosts,
        "(:8080)?",
        "/[ab/]{0,4}",
    )
        .prop_map(|(method, scheme, host, port, path)| {
            (
                method,
                format!("{scheme}://{host}{port}{path}").parse().unwrap(),
            )
        })
}

fn names() -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(
        select(
            &[
                "w", "w", "wx", "a", "own", "OWN", ".env", ".ENV", ".git", "k.Pem",
            ][..],
        ),
        1..5,
    )
}

fn path(names: &[&str]) -> PathBuf {
    Path::new("/").join(names.join("/"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_rule_is_printed_as_it_is_read(rule in rule()) {
        prop_assert_eq!(rule.to_string().parse::<NetRule>().unwrap(), rule);
    }

    #[test]
    fn no_text_panics_the_parsers(text in "(GET |\\* |https://)?[a*.:/\\[\\]()%0-9é ]{0,12}") {
        if let Ok(rule) = text.parse::<NetRule>() {
            prop_assert!(rule.covers(&rule));
        }
        prop_assert!(urls_in(&text).all(|url| url.scheme() == "https"));
    }

    #[test]
    fn a_glob_matches_as_its_regex_does(glob in "/[ab/*]{0,6}", path in "/[ab/]{0,6}") {
        let regex = regex::Regex::new(&format!("^{}$", glob.replace('*', ".*"))).unwrap();
        let matched = matches(&format!("a.example{glob}"), "GET", &format!("https://a.example{path}"));
        prop_assert_eq!(matched, regex.is_match(&path));
    }

    #[test]
    fn a_rule_matches_all_that_a_rule_it_covers_does(
        rules in prop::collection::vec(rule(), 8),
        requests in prop::collection::vec(request(), 8),
    ) {
        for (wide, narrow) in rules.iter().flat_map(|wide| rules.iter().map(move |narrow| (wide, narrow))) {
            for (method, url) in requests.iter().filter(|(method, url)| narrow.matches(method, url)) {
                prop_assert!(!wide.covers(narrow) || wide.matches(method, url), "{wide} / {narrow} / {url}");
            }
        }
    }

    #[test]
    fn the_any_host_never_matches_a_local_address(first in select(&[10_u8, 127, 169, 172, 192][..]), rest: [u8; 3]) {
        let address = Ipv4Addr::new(first, rest[0], rest[1], rest[2]);
        let is_local = address.is_loopback() || address.is_private() || address.is_link_local();
        for host in [address.to_string(), address.to_bits().to_string(), format!("[{}]", address.to_ipv6_mapped())] {
            let matched = matches("* *", "GET", &format!("http://{host}/"));
            prop_assert!(!(is_local && matched), "{host}");
        }
    }

    #[test]
    fn a_path_is_allowed_exactly_when_a_grant_holds_it_and_no_list_does(names in names(), granted in names(), write: bool) {
        let grants = Grants { workspace: Some(Access::Write), read: vec![path(&granted)], ..Grants::default() };
        let policy = FilePolicy::new(&grants, Path::new("/w"), &[path(&["w", "own"])], &[]);
        let real = path(&names);
        let decided = policy.decide(&real, &real, if write { Access::Write } else { Access::Read });

        let is_hidden = |names: &[&str]| names.iter().any(|name| [".env", ".ENV", "k.Pem"].contains(name));
        let is_own = matches!(names[..], ["w", "own" | "OWN", ..]);
        let by_workspace = names[0] == "w" && !is_hidden(&names);
        let by_name = !write && names.starts_with(&granted) && !is_hidden(&names[granted.len()..]);
        prop_assert_eq!(decided.is_ok(), !is_own && (by_workspace || by_name));
        match decided {
            Ok(permit) => prop_assert_eq!(permit.protected, write && names.contains(&".git")),
            Err(refusal) => prop_assert_eq!(refusal == Refusal::Own, is_own),
        }
    }

    #[test]
    fn a_spelling_never_opens_what_the_real_path_does_not(spelled in names(), real in names()) {
        let grants = Grants { workspace: Some(Access::Write), ..Grants::default() };
        let policy = FilePolicy::new(&grants, Path::new("/w"), &[path(&["w", "own"])], &[]);
        let is_free = |spelled: &Path| policy.decide(spelled, &path(&real), Access::Write).is_ok_and(|permit| !permit.protected);
        prop_assert!(!is_free(&path(&spelled)) || is_free(&path(&real)));
    }
}
