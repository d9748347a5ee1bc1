use console::measure_text_width;
use serde_json::json;

use super::{HOSTILE, assert_harmless};
use crate::support::cell::Cell;
use crate::support::model::{Protocol, Reply, ScriptedModel};
use crate::support::pty::Pty;

const DOCUMENT: &str = "# Plan\n\nUse **bold words** and `a_b(*c)` in __init__.py, as [the docs](docs/a.md) say.\n\n\
- an item that is long enough to be wrapped under itself\n2. 日本語の文章には単語の間に空白がありませんので途中で折り返します\n\n\
```sh\nrm *.o  # **kept**\n```\n| name | 幅 |\n| --- | --- |\n| 日本 | a\\|b |\nThe end.";

const SHOWN: &str = "Plan

Use bold words and a_b(*c) in
__init__.py, as the docs (docs/a.md)
say.

• an item that is long enough to be
  wrapped under itself
2. 日本語の文章には単語の間に空白があり
   ませんので途中で折り返します

```sh
rm *.o  # **kept**
```
name  幅
日本  a|b
The end.";

/// A reply that arrives `size` characters at a time.
fn streamed(text: &str, size: usize) -> Reply {
    let event = |delta, finish| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        )
    };
    let characters: Vec<char> = text.chars().collect();
    let pieces = characters
        .chunks(size)
        .map(|piece| event(json!({"content": String::from_iter(piece)}), None));
    Reply::stream(pieces.chain([
        event(json!({}), Some("stop")),
        "data: [DONE]\n\n".to_owned(),
    ]))
}

fn narrow_chat(cell: &Cell, model: &ScriptedModel) -> Pty {
    cell.write(cell.home.join("data/welcomed"), "");
    Pty::start(cell.command_with(model, &[]), 40)
}

#[test]
fn code_is_highlighted_by_its_language_and_stays_harmless() {
    let code = format!("fn main() {{ /* two\nlines */ print(\"text\", 12) }}\n// {HOSTILE}");
    let reply = format!("```rust\n{code}\n```\n```no-such-language\nfn plain\n```");
    let (cell, model) = (Cell::new(), ScriptedModel::new([streamed(&reply, 5)]));
    let mut chat = cell.chat(&model, &[]);
    assert!(
        chat.say("go")
            .contains("fn main() { /* two\nlines */ print(\"text\", 12) }")
    );
    for styled in ["35mfn", "2mlines", "32mtext", "33m12", "36mfn plain"] {
        assert!(
            chat.raw().contains(&format!("\x1b[{styled}")),
            "no {styled} in {:?}",
            chat.raw()
        );
    }
    assert_harmless(&chat.raw());
}

#[test]
fn markdown_fits_a_narrow_window_however_it_is_cut_up() {
    let (cell, sizes) = (Cell::new(), [1, 2, 3, 7, 1000]);
    let model = ScriptedModel::new(sizes.map(|size| streamed(DOCUMENT, size)));
    let mut chat = narrow_chat(&cell, &model);
    for size in sizes {
        let shown = chat
            .say("go")
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n");
        assert!(shown.contains(SHOWN), "in pieces of {size}:\n{shown}");
    }
    assert!(chat.raw().contains("\x1b[1mbold"));
}

#[test]
fn sums_and_windows_paths_are_not_taken_for_markup() {
    let text = r"2*3*4 in C:\Users\.config";
    let (cell, model) = (Cell::new(), ScriptedModel::new([Reply::text(text)]));
    assert!(narrow_chat(&cell, &model).say("go").contains(text));
}

#[test]
fn the_reply_so_far_is_shown_while_a_call_is_written() {
    for protocol in [Protocol::Chat, Protocol::Anthropic, Protocol::Responses] {
        let reply = Reply::hang_after("Writing it now.").and_call("list_files", json!({}));
        let (cell, model) = (Cell::new(), ScriptedModel::new([reply]).speaking(protocol));
        let mut chat = narrow_chat(&cell, &model);
        chat.line("go");
        chat.expect("now.");
    }
}

#[test]
fn a_table_too_wide_for_the_window_becomes_a_list() {
    let table = "| crate | what it is for |\n| --- | --- |\n\
        | jiff | dates, times and time zones, with **care** |\n| url | links |";
    let (cell, model) = (Cell::new(), ScriptedModel::new([Reply::text(table)]));
    let shown = narrow_chat(&cell, &model).say("go");
    let lines: Vec<_> = shown.lines().map(str::trim_end).collect();
    let list = [
        "• crate: jiff",
        "  • what it is for: dates, times and",
        "    time zones, with care",
        "• crate: url",
        "  • what it is for: links",
    ];
    assert!(lines.join("\n").contains(&list.join("\n")), "{shown}");
}

#[test]
fn no_color_means_no_style_and_a_tool_line_is_one_line() {
    let cell = Cell::new().with_env("NO_COLOR", "1");
    let name = format!("{}.txt", "長い名前".repeat(10));
    let write = Reply::call("write_file", json!({"path": name, "content": "x\n"}));
    let model = ScriptedModel::new([write, Reply::text(DOCUMENT)]);
    let mut chat = narrow_chat(&cell, &model);
    let shown = chat.say("go");
    let line = shown[shown.find('✓').unwrap()..].lines().next().unwrap();
    assert!(
        measure_text_width(line) <= 40 && line.ends_with('s'),
        "{line}"
    );
    assert!(shown.contains("`a_b(*c)`"));
    assert!(
        !regex::Regex::new("\x1b\\[[0-9;]*m")
            .unwrap()
            .is_match(&chat.raw())
    );
}

#[test]
fn no_trick_reaches_the_screen_in_chat() {
    let cell = Cell::new();
    cell.write("hostile.txt", HOSTILE);
    let entities = "&#27;[2J &#x202e; d&#13;e";
    let text = format!(
        "{HOSTILE} {entities}\n# {HOSTILE}\n```{HOSTILE}\n{HOSTILE}\n```\n| {HOSTILE} {entities} |\n[a](x&#27;]0;) `{HOSTILE}`"
    );
    let write = Reply::call("write_file", json!({"path": HOSTILE, "content": HOSTILE}));
    let model = ScriptedModel::new([
        write,
        streamed(&text, 1),
        streamed(&text, 1000),
        Reply::error(400, HOSTILE),
    ]);
    let mut chat = cell.chat(&model, &[]);
    for typed in ["one", "two", "three", "/diff", "/undo"] {
        assert!(chat.say(typed).contains("title"), "{typed}");
    }
    chat.say("!cat hostile.txt");
    assert_harmless(&chat.raw());
}
