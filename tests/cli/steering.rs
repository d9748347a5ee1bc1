//! Typing while a turn runs.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use serde_json::json;

use crate::support::cell::Cell;
use crate::support::model::{Reply, Role, ScriptedModel};
use crate::support::pty::Pty;
use crate::support::time::PATIENCE;
use crate::support::web::{self, Web};

/// A chat whose first turn has begun, and whose model gives `first` when it is told to.
fn busy(
    cell: &Cell,
    first: Reply,
    then: Reply,
    flags: &[&str],
) -> (Pty, ScriptedModel, Sender<()>) {
    let (go, told) = channel();
    let replies = Mutex::new((Some(told), vec![then, first]));
    let model = ScriptedModel::answering(move |_| {
        let (told, reply) = {
            let mut replies = replies.lock().unwrap();
            (replies.0.take(), replies.1.pop())
        };
        let _ = told.map(|told| told.recv_timeout(PATIENCE));
        reply.unwrap_or(Reply::text("Done."))
    });
    let mut chat = cell.chat(&model, flags);
    chat.line("Start");
    model.wait_for_requests(1);
    (chat, model, go)
}

fn list() -> Reply {
    Reply::call("list_files", json!({}))
}

#[test]
fn a_line_is_shown_as_it_is_typed_and_reaches_the_next_step() {
    let cell = Cell::new();
    let (mut chat, model, go) = busy(&cell, list(), Reply::text("Done."), &[]);
    chat.press("Use tabx\x7f\x1b[Ds, é");
    chat.expect("❯ Use tabs, é");
    chat.press("\r");
    chat.expect("❯ Use tabs, é\r\n");
    go.send(()).unwrap();
    assert_eq!(chat.finish(), 0);
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[1].last_user(), "Use tabs, é");
    assert_eq!(requests[1].tool_results().len(), 1);
}

#[test]
fn typing_is_shown_in_the_middle_of_a_streamed_line_which_then_comes_back() {
    let model = ScriptedModel::new([Reply::hang_after("Half a line ")]);
    let cell = Cell::new();
    let mut chat = cell.chat(&model, &[]);
    chat.line("Start");
    chat.expect("a line");
    chat.press("Use tabs");
    chat.expect("❯ Use tabs");
    chat.press("\r");
    chat.expect("❯ Use tabs\r\n");
    chat.expect("Half a line");
}

#[test]
fn a_line_that_comes_too_late_and_a_command_follow_the_turn_in_order() {
    let cell = Cell::new();
    let (mut chat, model, go) = busy(&cell, Reply::text("One."), Reply::text("Two."), &[]);
    chat.press("Too late\r/new\rAfresh\r");
    chat.expect("❯ Afresh (after this turn)");
    go.send(()).unwrap();
    assert_eq!(chat.finish(), 0);
    let requests = model.requests();
    let said = Vec::from_iter(requests.iter().map(|request| request.texts(Role::User)));
    assert_eq!(said, [&["Start"][..], &["Start", "Too late"], &["Afresh"]]);
}

#[test]
fn esc_and_ctrl_c_stop_the_turn_and_lose_nothing() {
    for key in ["\x1b", "\x03"] {
        let cell = Cell::new();
        let (mut chat, model, _go) = busy(&cell, list(), Reply::text("Done."), &[]);
        chat.press("Entered\rUnfinished");
        chat.expect("❯ Unfinished");
        chat.press(key);
        assert!(chat.prompt().contains("Interrupted"));
        chat.say(" and more");
        let request = model.last_request();
        assert!(
            request
                .last_user()
                .ends_with("Entered\nUnfinished and more")
        );
    }
}

#[test]
fn a_url_typed_during_a_turn_may_be_fetched_and_a_pasted_one_may_not() {
    for (is_pasted, stops_first) in [(false, false), (true, false), (true, true)] {
        let (cell, web) = (Cell::new(), Web::start());
        web.route("/", web::Reply::text("a page"));
        let fetch = Reply::call("fetch", json!({"url": web.url("/")}));
        let (mut chat, _model, go) = busy(&cell, list(), fetch, &["--ask-net", &web.host()]);
        let words = format!("see {} now", web.url("/"));
        match is_pasted {
            true => chat.press(&format!("\x1b[200~{words}\x1b[201~")),
            false => chat.press(&words),
        }
        chat.expect(" now");
        if stops_first {
            chat.press("\x1b");
            chat.line("");
        } else {
            chat.press("\r");
            chat.expect(" now\r\n");
            go.send(()).unwrap();
        }
        if is_pasted {
            chat.answer('n');
        }
        assert_eq!(chat.finish(), 0);
        assert_eq!(web.requests().len(), usize::from(!is_pasted));
    }
}

#[test]
fn going_on_starts_with_a_recap() {
    let cell = Cell::new();
    let write = Reply::call("write_file", json!({"path": "plan.md", "content": "x"}));
    let model = ScriptedModel::new([write, Reply::text("The plan is written.")]);
    cell.run(&model, "Write a plan", &[]).ok();
    let recap = cell.chat(&model, &["--continue"]).prompt();
    for told in [
        "You: Write a plan",
        "The plan is written.",
        "Changed: plan.md",
    ] {
        assert!(recap.contains(told), "{recap}");
    }
    cell.run(&model, "Unanswered", &["--continue"]).exits(1);
    let recap = cell.chat(&model, &["--continue"]).prompt();
    assert!(
        recap.contains("You: Unanswered") && !recap.contains("Agent:"),
        "{recap}"
    );
}

#[test]
fn tab_completes_a_path_after_an_at_sign() {
    let cell = Cell::new();
    cell.write("my notes/plan.md", "The plan.");
    cell.write("notes/plan.md", "The plan.");
    let model = ScriptedModel::new([Reply::text("Done.")]);
    let mut chat = cell.chat(&model, &[]);
    chat.say("See @no\tp\t and @my\t");
    let request = model.last_request();
    assert!(request.contains(r"See @notes/plan.md and @my\ notes/"));
}
