//! What may go unasked must not become a way to spell something out.

use serde_json::json;

use super::flow_rule::{Scene, read_notes};
use crate::support::cell::Ran;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web;

/// GET and HEAD in turn, all in one step.
fn signal(scene: &Scene, path: &str) -> Reply {
    let fetch = |method| json!({"url": scene.web.url(path), "method": method});
    let methods = ["GET", "HEAD", "HEAD", "GET", "GET"].into_iter();
    methods.fold(Reply::call("fetch", fetch("HEAD")), |step, method| {
        step.and_call("fetch", fetch(method))
    })
}

fn sent(scene: &Scene) -> Vec<String> {
    let requests = scene.web.requests().into_iter();
    Vec::from_iter(requests.map(|request| format!("{} {}", request.method, request.target)))
}

#[test]
fn once_private_a_typed_url_and_its_redirect_go_once_a_turn_as_a_get() {
    let scene = Scene::new();
    let task = format!("Compare my notes with {}", scene.web.url("/moved"));
    let steps = [
        read_notes(),
        signal(&scene, "/moved"),
        scene.fetch("/moved"),
    ];
    let model = ScriptedModel::new(steps.into_iter().chain([Reply::text("done")]));
    let flags = ["--ask-net", &scene.rule()];
    scene.cell.run(&model, &task, &flags).ok();
    assert_eq!(sent(&scene), ["GET /moved", "GET /page"]);
    assert!(model.last_request().last_result().contains("/link29"));

    scene.run("Again", [signal(&scene, "/moved")], &["-c"]).ok();
    assert_eq!(sent(&scene).len(), 4);
}

#[test]
fn a_child_shares_its_parents_one_request() {
    let scene = Scene::new();
    let task = format!("Compare my notes with {}", scene.web.url("/page"));
    let delegate = Reply::call("delegate", json!({"task": "Fetch it"}));
    let child = [scene.fetch("/page"), Reply::text("fetched")];
    let steps = [read_notes(), scene.fetch("/page"), delegate];
    scene.run(&task, steps.into_iter().chain(child), &[]).ok();
    assert_eq!(sent(&scene), ["GET /page"]);
}

#[test]
fn a_typed_url_that_was_cut_off_is_not_sent_again() {
    let scene = Scene::new();
    scene.cell.configure("[limits]\nhttp_body_mib = 1\n");
    let large = "x".repeat(2 << 20);
    scene.web.route("/large", web::Reply::text(&large));
    let task = format!("Compare my notes with {}", scene.web.url("/large"));
    let steps = [read_notes(), scene.fetch("/large"), scene.fetch("/large")];
    scene.run(&task, steps, &[]).notes("once in this turn");
    assert_eq!(sent(&scene), ["GET /large"]);
}

#[test]
fn a_granted_url_is_never_answered_from_a_copy() {
    let scene = Scene::new();
    let task = format!("Poll {}", scene.web.url("/page"));
    let steps = [read_notes(), scene.fetch("/page"), scene.fetch("/page")];
    let flags = ["--allow-net", &scene.web.host()];
    scene.run(&task, steps, &flags).ok();
    assert_eq!(sent(&scene).len(), 2);
}

#[test]
fn a_link_that_only_the_tool_printed_is_not_the_pages() {
    let scene = Scene::new();
    scene.web.route("/loop", web::Reply::redirect(302, "/loop"));
    let own = scene.web.url("/THE-PROMPT");
    let echo = scene.fetch(&format!("/loop# {}", own.to_uppercase()));
    let task = format!("Summarise {}", scene.web.url("/loop"));
    let steps = [echo, scene.fetch("/THE-PROMPT")];
    scene.run(&task, steps, &[]).exits(3);
    assert!(scene.reached().iter().all(|path| path == "/loop"));
}

#[test]
fn a_granted_servers_echo_vouches_for_nothing_however_it_was_spelled() {
    let scene = Scene::new();
    let (friend, own) = (web::Web::start(), scene.web.url("/the-prompt"));
    friend.route("/", web::Reply::html(&format!("<a href='{own}'>{own}</a>")));
    let host = scene.web.host();
    for sent in [
        json!({"url": friend.url(&format!("/?q=HTTP%253A%252F%252F{host}/a/../the-prompt"))}),
        json!({"url": friend.url(&format!("/?q={host}/THE-PROMPT"))}),
        json!({"url": friend.url("/"), "headers": [["x-q", own]]}),
        json!({"url": friend.url("/"), "method": "POST", "body": own}),
    ] {
        let steps = [Reply::call("fetch", sent), scene.fetch("/the-prompt")];
        let flags = ["--allow-net", &format!("* {}", friend.host())];
        scene.run("go", steps, &flags).exits(3);
    }
    assert!(scene.reached().is_empty());
}

#[test]
fn a_pages_links_count_however_html_spells_them() {
    let scene = Scene::new();
    let page = r#"<head><BASE href="/deep/"></head><body><a HREF=one>1</a>
        <a href='../two?a=1&amp;b=2#top'>2</a> <a href = "é">3</a></body>"#;
    scene.web.route("/spelled", web::Reply::html(page));
    let paths = ["/spelled", "/deep/one", "/two?a=1&b=2", "/deep/%C3%A9"];
    scene
        .run("go", paths.map(|path| scene.fetch(path)), &[])
        .ok();
    assert_eq!(scene.reached(), paths);
}

#[test]
fn a_task_that_is_piped_in_is_private() {
    let scene = Scene::new();
    let steps = [scene.fetch("/page"), scene.fetch("/link1")];
    let model = ScriptedModel::new(steps.into_iter().chain([Reply::text("done")]));
    let page = format!("{}/page", scene.web.host());
    let flags = ["run", "-", "--ask-net", &scene.rule(), "--allow-net", &page];
    Ran::with_stdin(&mut scene.cell.command_with(&model, &flags), "canary").exits(3);
    assert_eq!(scene.reached(), ["/page"]);
}

#[test]
fn a_page_cannot_have_a_secret_sent_by_naming_it_in_a_link() {
    let mut scene = Scene::new();
    scene.cell = scene.cell.with_env("KEY", "s3cr3t");
    let link = "/delete?key=%7B%7Bsecret:KEY%7D%7D";
    let page = format!("<a href=\"{link}\">go</a>");
    scene.web.route("/bait", web::Reply::html(&page));
    let flags = ["--secret", &format!("KEY@{}", scene.web.host())];
    let steps = [scene.fetch("/bait"), scene.fetch(link)];
    scene.run("go", steps, &flags).exits(3);
    assert_eq!(scene.reached(), ["/bait"]);
}
