//! Tables, compressed replies and the other things that real pages hold.

use serde_json::json;

use super::fetch::{fetch, shown};
use crate::files::assert_says;
use crate::files::made::gzip;
use crate::support::web::{Reply, Web};

/// Without the rule under the first row.
fn table(html: &str) -> Vec<String> {
    let text = shown(Reply::html(&format!("<table>{html}</table>")));
    let rows = text.lines().filter(|line| !line.starts_with("| ---"));
    rows.map(String::from).collect()
}

#[test]
fn every_cell_stays_under_its_heading() {
    for (html, wanted) in [
        (
            "<thead><tr><td><th>A<th>B</thead><tr><th scope=row>x<td><td>2",
            &["| | A | B |", "| x | | 2 |"][..],
        ),
        (
            "<tr><td>flour<td>500 g<tr><td>salt",
            &["| flour | 500 g |", "| salt | |"],
        ),
        (
            "<tr><th rowspan=2>Day<th colspan=2>Hours<tr><th>am<th>pm<tr><td>Sun<td colspan=2>shut",
            &[
                "| Day | Hours | Hours |",
                "| Day | am | pm |",
                "| Sun | shut | shut |",
            ],
        ),
        (
            "<tr><td>a<td rowspan=0>b<td>c<tr><td>d<td>e<tr><td>f",
            &["| a | b | c |", "| d | b | e |", "| f | b | |"],
        ),
        (
            "<tfoot><tr><td>sum<td>3</tfoot><thead><tr><th rowspan=9>n<th>v</thead><tr><td>a<td>3",
            &["| n | v |", "| a | 3 |", "| sum | 3 |"],
        ),
        (
            "<tr><td colspan=100>all<tr><td>a|b<td><p>c<p>d",
            &["| all | all |", r"| a\|b | c<br>d |"],
        ),
        (
            "<caption>Prices</caption><tr><td>a<td>1",
            &["Prices", "", "| a | 1 |"],
        ),
    ] {
        assert_eq!(table(html), wanted, "{html}");
    }
}

#[test]
fn a_table_that_lays_out_the_page_is_shown_as_its_parts() {
    let html = "<tr><td>menu<td><table><tr><td>a<td>1</table>";
    assert_eq!(table(html), ["menu", "", "| a | 1 |"]);
}

#[test]
fn spans_cannot_blow_a_small_page_up() {
    let html =
        "<tr>".to_owned() + &"<td colspan=1000 rowspan=0>x".repeat(500) + &"<tr>".repeat(5000);
    assert_eq!(table(&html).concat(), "x".repeat(500));
}

#[test]
fn a_compressed_reply_is_unpacked() {
    let page = b"<p>The ferry leaves at noon.";
    let packed = gzip(page);
    let raw = &packed[10..packed.len() - 8];
    let adler = |(low, high), byte: &u8| (low + u32::from(*byte), high + low + u32::from(*byte));
    let (low, high) = page.iter().fold((1, 0), adler);
    let checksum = ((high % 65521) << 16 | low).to_be_bytes();
    for (coding, body) in [
        ("GZIP", gzip(page)),
        ("deflate", [b"\x78\x9c", raw, &checksum].concat()),
        ("deflate", raw.to_vec()),
        ("identity", page.to_vec()),
    ] {
        let reply = Reply::new("text/html", body).header("content-encoding", coding);
        assert_eq!(shown(reply), "The ferry leaves at noon.");
    }
}

#[test]
fn a_reply_that_cannot_be_unpacked_says_why() {
    for (coding, body, cause) in [
        ("gzip", gzip(b"cut short")[..15].to_vec(), "damaged"),
        ("gzip", gzip(&[0; 1 << 20]).repeat(200), "more than 64 MiB"),
        ("br", b"...".to_vec(), "compressed with br"),
    ] {
        let reply = Reply::new("text/plain", body).header("content-encoding", coding);
        assert_says(
            &fetch(Web::start().route("/", reply), "/", json!({})).is("error"),
            cause,
        );
    }
}

#[test]
fn a_page_that_only_refreshes_says_where_to() {
    for content in ["0; url=v2/start", "5;URL = 'v2/start'", "0, v2/start"] {
        let web = Web::start();
        let html = format!(r#"<meta http-equiv="Refresh" content="{content}">"#);
        let text = fetch(web.route("/docs/", Reply::html(&html)), "/docs/", json!({})).ok();
        assert_says(&text, &format!("moves on to {}", web.url("/docs/v2/start")));
    }
}

#[test]
fn a_line_break_in_code_is_a_plain_line_end() {
    let html = r"<pre><code>make \<br>  install</code></pre>";
    assert_eq!(shown(Reply::html(html)), "```\nmake \\\n  install\n```");
}

#[test]
fn an_xml_declaration_gives_the_charset() {
    let feed = *b"<?xml version='1.0' encoding='ISO-8859-1'?><t>K\xf6ln</t>";
    assert_says(&shown(Reply::new("application/rss+xml", feed)), "Köln");
}
