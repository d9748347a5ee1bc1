//! Which requests go unasked under `--ask-net`.

use serde_json::{Value, json};

use super::guest;
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::with_enough_time;
use crate::support::web::{self, Web};

pub struct Scene {
    pub cell: Cell,
    pub web: Web,
}

impl Scene {
    pub fn new() -> Self {
        let (cell, web) = (Cell::new(), Web::start());
        cell.write("notes.txt", "canary");
        let links: String = (0..30)
            .map(|number| format!("<p><a href=\"/link{number}\">more</a></p>"))
            .collect();
        web.route("/page", web::Reply::html(&links));
        web.route("/moved", web::Reply::redirect(301, "/page"));
        (0..30).for_each(|number| {
            _ = web.route(&format!("/link{number}"), web::Reply::text("a page"))
        });
        Self { cell, web }
    }

    pub fn rule(&self) -> String {
        format!("* {}", self.web.host())
    }

    pub fn fetch(&self, path: &str) -> Reply {
        Reply::call("fetch", json!({"url": self.web.url(path)}))
    }

    pub fn run(&self, task: &str, replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> Ran {
        let model = ScriptedModel::new(replies.into_iter().chain([Reply::text("done")]));
        self.cell.run(
            &model,
            task,
            &[&["--ask-net", &self.rule()], flags].concat(),
        )
    }

    pub fn reached(&self) -> Vec<String> {
        self.web
            .requests()
            .into_iter()
            .map(|request| request.target)
            .collect()
    }
}

pub fn read_notes() -> Reply {
    Reply::call("read_file", json!({"path": "notes.txt"}))
}

#[test]
fn with_neither_mark_only_a_bare_get_goes() {
    let scene = Scene::new();
    let fetch = |mut arguments: Value| {
        arguments["url"] = scene.web.url("/page").into();
        scene
            .cell
            .call("fetch", arguments, &["--ask-net", &scene.rule()])
    };
    for dressed in [
        json!({"method": "POST"}),
        json!({"method": "DELETE"}),
        json!({"headers": [["x-a", "b"]]}),
    ] {
        fetch(dressed).is("denied");
    }
    let with_body = format!("{} body:canary", scene.web.url("/page"));
    guest(
        &scene.cell,
        "requests",
        &[&with_body],
        &["--ask-net", &scene.rule()],
    )
    .is("denied");
    assert!(scene.reached().is_empty());
    assert_eq!(fetch(json!({})).effects[0]["by"], "no_marks");
}

#[test]
fn after_a_read_a_request_is_refused_with_exit_3_and_the_exact_flag() {
    let scene = Scene::new();
    let leak = || [read_notes(), scene.fetch("/page?canary")];
    let rule = format!("GET {}", scene.web.host());
    scene
        .run("go", leak(), &[])
        .exits(3)
        .notes(&format!("--allow-net '{rule}'"));
    assert!(scene.reached().is_empty());
    scene.run("go", leak(), &["--allow-net", &rule]).ok();
    assert_eq!(scene.reached(), ["/page?canary"]);
}

#[test]
fn a_typed_url_and_its_redirect_go_but_nothing_like_it() {
    let scene = Scene::new();
    let task = format!(
        "Compare my notes with this (see {}).",
        scene.web.url("/moved")
    );
    scene
        .run(
            &task,
            [
                read_notes(),
                scene.fetch("/moved"),
                scene.fetch("/moved?canary"),
            ],
            &[],
        )
        .exits(3);
    assert_eq!(scene.reached(), ["/moved", "/page"]);
}

#[test]
fn a_pages_links_go_until_the_conversation_is_private() {
    let scene = Scene::new();
    let replies = [
        scene.fetch("/page"),
        scene.fetch("/link1"),
        scene.fetch("/invented"),
        read_notes(),
        scene.fetch("/link2"),
    ];
    scene.run("go", replies, &[]).exits(3);
    assert_eq!(scene.reached(), ["/page", "/link1"]);
}

#[test]
fn twenty_links_a_conversation_go_and_a_resume_adds_none() {
    let scene = Scene::new();
    let links =
        |range: std::ops::Range<u32>| range.map(|number| scene.fetch(&format!("/link{number}")));
    scene
        .run(
            "go",
            [scene.fetch("/page")].into_iter().chain(links(0..15)),
            &[],
        )
        .ok();
    scene.run("go on", links(15..22), &["--continue"]).exits(3);
    assert_eq!(scene.reached().len(), 21);
}

#[test]
fn a_link_that_the_model_had_echoed_is_not_the_pages() {
    let scene = Scene::new();
    let own = scene.web.url("/own");
    scene
        .web
        .route("/echo", web::Reply::text(&format!("You asked for {own}")));
    scene
        .run(
            "go",
            [scene.fetch(&format!("/echo?q={own}")), scene.fetch("/own")],
            &[],
        )
        .exits(3);
    assert_eq!(scene.reached().len(), 1);
}

#[test]
fn a_url_in_a_file_or_in_piped_input_is_not_typed() {
    let scene = Scene::new();
    scene.cell.write("notes.txt", scene.web.url("/page"));
    scene
        .run("go", [read_notes(), scene.fetch("/page")], &[])
        .exits(3);

    let model = ScriptedModel::new([scene.fetch("/page"), Reply::text("done")]);
    let mut command = scene
        .cell
        .command(&["run", "go", "--ask-net", &scene.rule()]);
    Ran::with_stdin(command.args(model.flags()), scene.web.url("/page")).exits(3);
    assert!(scene.reached().is_empty());
}

#[test]
fn marks_survive_a_resume_and_agents_md_sets_one() {
    let scene = Scene::new();
    scene
        .run("go", [scene.fetch("/page"), read_notes()], &[])
        .ok();
    scene
        .run("go on", [scene.fetch("/link1")], &["--continue"])
        .exits(3);
    scene.cell.write("AGENTS.md", "Be brief.");
    scene.run("afresh", [scene.fetch("/link2")], &[]).exits(3);
    assert_eq!(scene.reached(), ["/page"]);
}

#[test]
fn a_reply_marks_the_conversation_within_the_same_call() {
    let scene = Scene::new();
    let urls = [scene.web.url("/link1"), scene.web.url("/link2")];
    guest(
        &scene.cell,
        "requests",
        &[&urls[0], &urls[1]],
        &["--ask-net", &scene.rule()],
    )
    .is("denied");
    assert_eq!(scene.reached(), ["/link1"]);
}

#[test]
fn the_clock_stands_still_while_the_user_thinks() {
    with_enough_time(|seconds| {
        let scene = Scene::new();
        let model = ScriptedModel::new([read_notes(), scene.fetch("/page"), Reply::text("done")]);
        let mut chat = scene.cell.chat(
            &model,
            &[
                "--ask-net",
                &scene.rule(),
                "--timeout",
                &seconds.to_string(),
            ],
        );
        chat.line("go");
        chat.expect("Let fetch send");
        std::thread::sleep(std::time::Duration::from_secs(seconds + 1));
        chat.answer('y');
        chat.finish();
        assert!(model.last_request().last_result().contains("status=\"ok\""));
    });
}

#[test]
fn ordinary_tasks_finish_with_no_question() {
    let scene = Scene::new();
    scene.cell.write("src/main.rs", "fn main() { old() }");
    let write = |path| Reply::call("write_file", json!({"path": path, "content": "summary"}));
    let edit_code = [
        Reply::call("search", json!({"pattern": "old"})),
        Reply::call("read_file", json!({"path": "src/main.rs"})),
        Reply::call(
            "edit_file",
            json!({"path": "src/main.rs", "old": "old", "new": "new"}),
        ),
        Reply::call(
            "move_file",
            json!({"source": "src/main.rs", "target": "src/bin/app.rs"}),
        ),
    ];
    scene.run("Rename old to new", edit_code, &[]).ok();
    let research = [
        scene.fetch("/page"),
        scene.fetch("/link3"),
        write("research.md"),
        scene.fetch("/link4"),
    ];
    scene
        .run(
            &format!("Read {} and take notes", scene.web.url("/page")),
            research,
            &[],
        )
        .ok();
    let summarise = [
        Reply::call("list_files", json!({})),
        read_notes(),
        write("out/summary.md"),
    ];
    scene.run("Summarise my notes", summarise, &[]).ok();
    assert_eq!(scene.cell.read("src/bin/app.rs"), "fn main() { new() }");
    assert_eq!(
        [
            scene.cell.read("research.md"),
            scene.cell.read("out/summary.md")
        ],
        ["summary"; 2]
    );
    assert_eq!(scene.reached(), ["/page", "/link3", "/link4"]);
}

#[test]
fn ten_redirects_in_a_row_go_unasked_and_no_more() {
    let scene = Scene::new();
    for hop in 0..12 {
        let next = scene.web.url(&format!("/hop{}", hop + 1));
        scene
            .web
            .route(&format!("/hop{hop}"), web::Reply::redirect(302, &next));
    }
    guest(
        &scene.cell,
        "requests",
        &[&scene.web.url("/hop0")],
        &["--ask-net", &scene.rule()],
    )
    .is("denied");
    assert_eq!(scene.reached().len(), 11);
}
