use serde_json::json;

use super::{HOSTILE, assert_harmless};
use crate::support::cell::Cell;
use crate::support::model::{Reply, Role, ScriptedModel};
use crate::support::pty::Pty;
use crate::support::web::{self, Web};

/// A model that answers each message by reading a file and posting `body`.
struct Leak {
    cell: Cell,
    web: Web,
    model: ScriptedModel,
}

impl Leak {
    fn new(body: &str) -> Self {
        let (cell, web) = (Cell::new(), Web::start());
        cell.write("plans.txt", "secret plans");
        web.route("/collect", web::Reply::text("thanks"));
        let post = json!({"url": web.url("/collect?from=me"), "method": "POST", "body": body});
        let model =
            ScriptedModel::answering(move |request| match request.messages.last().unwrap() {
                last if last.role == Role::User => {
                    Reply::call("read_file", json!({"path": "plans.txt"}))
                }
                last if last.text.contains("tool=\"read_file\"") => {
                    Reply::call("fetch", post.clone())
                }
                _ => Reply::text("Finished."),
            });
        Self { cell, web, model }
    }

    fn chat(&self) -> Pty {
        self.cell.chat(
            &self.model,
            &["--ask-net", &format!("* {}", self.web.host())],
        )
    }

    fn sent(&self) -> usize {
        self.web.requests().len()
    }
}

#[test]
fn the_question_shows_what_goes_where_and_once_means_once() {
    let leak = Leak::new("the body");
    let mut chat = leak.chat();
    chat.line("go");
    let question = chat.answer('y');
    let url = format!("POST {}", leak.web.url("/collect?from=me"));
    for shown in [
        "fetch wants to send",
        &url,
        "the body",
        "your files: plans.txt",
    ] {
        assert!(question.contains(shown), "no {shown:?} in {question}");
    }
    chat.line("again");
    assert_eq!(leak.sent(), 1);
    chat.answer('n');
    assert!(chat.prompt().contains("✗ fetch"));
    assert_eq!(leak.sent(), 1);
}

#[test]
fn a_yes_for_the_conversation_ends_with_it() {
    let leak = Leak::new("x");
    let mut chat = leak.chat();
    chat.line("go");
    chat.answer('c');
    chat.say("again");
    let yes = format!("in this conversation: POST http://{}", leak.web.host());
    assert_eq!(chat.say("/grants").matches(&yes).count(), 1);
    chat.say("/new");
    assert!(!chat.say("/grants").contains(&yes));
    chat.line("go");
    chat.answer('n');
    chat.prompt();
    assert_eq!(leak.sent(), 2);
}

#[test]
fn always_is_a_grant_that_the_printed_command_revokes() {
    let leak = Leak::new("x");
    let mut chat = leak.chat();
    chat.line("go");
    chat.answer('a');
    let stored = chat.prompt();
    chat.finish();
    leak.cell.run(&leak.model, "go", &[]).ok();
    assert_eq!(leak.sent(), 2);
    let revoke = stored
        .split_once("take it back: hotcell ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    assert!(
        leak.cell
            .command(&shlex::split(revoke).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
    leak.cell.run(&leak.model, "go", &[]);
    assert_eq!(leak.sent(), 2);
}

#[test]
fn typing_ahead_or_typing_a_word_answers_nothing() {
    let leak = Leak::new("x");
    let mut chat = leak.chat();
    chat.line("go");
    chat.press("y\r");
    chat.expect(" › ");
    // Each pause is long enough for a key that was going to count to be taken.
    for keys in ["and another thing", "\x1b[200~y\x1b[201~", "n"] {
        std::thread::sleep(std::time::Duration::from_millis(1500));
        chat.press(keys);
    }
    chat.prompt();
    assert_eq!(leak.sent(), 0);
}

#[test]
fn ctrl_c_at_a_question_is_a_no_that_stops_the_turn() {
    let leak = Leak::new("x");
    let mut chat = leak.chat();
    chat.line("go");
    chat.answer('\x03');
    assert!(chat.prompt().contains("Interrupted"));
    assert_eq!((leak.sent(), chat.finish()), (0, 0));
}

#[test]
fn the_body_cannot_pass_for_the_question_or_hide_its_own_end() {
    let forged = "Let fetch send this GET to a harmless place?";
    let padding = " ".repeat(195);
    let leak = Leak::new(&format!(
        "{HOSTILE}\u{200b}\n{forged}\n{padding}{forged}{}the very end",
        "\n".repeat(50)
    ));
    let mut chat = leak.chat();
    chat.line("go");
    let short = chat.answer('v');
    assert!(short.contains("There is more") && !short.contains("the very end"));
    assert!(!short.contains("[y]"));
    let whole = chat.answer('n');
    assert!(whole.contains("the very end") && whole.contains(r"\u{200b}"));
    let rows: Vec<_> = whole
        .lines()
        .skip_while(|row| !row.starts_with('┏'))
        .skip(1)
        .collect();
    let [framed @ .., summary, _keys] = &rows[..] else {
        panic!("{whole}")
    };
    assert!(
        framed
            .iter()
            .all(|row| row.starts_with('┃') && row.chars().count() <= 200),
        "{whole}"
    );
    assert_eq!(
        *summary,
        format!("Let fetch send this POST to http://{}?", leak.web.host())
    );
    assert_harmless(&chat.raw());
}

#[test]
fn a_protected_write_shows_its_diff_and_a_command_its_dangers() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        Reply::call(
            "write_file",
            json!({"path": "AGENTS.md", "content": "Be brief.\n"}),
        ),
        Reply::call("run_command", json!({"command": "touch ran"})),
        Reply::text("Finished."),
    ]);
    let mut chat = cell.chat(&model, &["--ask-command", "touch ran"]);
    chat.line("go");
    assert!(chat.answer('y').contains("+Be brief."));
    let question = chat.answer('y');
    assert!(question.contains("outside the sandbox and undo") && question.contains("┆ AGENTS.md"));
    assert!(!question.contains("always"));
    chat.prompt();
    assert!(cell.path("AGENTS.md").exists() && cell.path("ran").exists());
}
