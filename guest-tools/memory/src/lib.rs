//! `memory`: checks that an action has its arguments, and hands it to the host.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/memory.wit"],
    world: "hotcell:memory/memory",
    generate_all,
});

use exports::hotcell::memory::tools::{Action, Guest, Target};
use hotcell::host::memory as host;

struct Memory;

impl Guest for Memory {
    fn memory(
        action: Action,
        target: Option<Target>,
        content: Option<String>,
        old: Option<String>,
    ) -> Result<String, String> {
        let target = match target {
            Some(Target::User) => host::Target::User,
            Some(Target::Memory) | None => host::Target::Memory,
        };
        let content = content.ok_or("this action needs `content`");
        let old = old.ok_or("this action needs `old`: some words of the line to change");
        match action {
            Action::Add => host::add(target, &content?),
            Action::Replace => host::replace(target, &old?, &content?),
            Action::Remove => host::remove(target, &old?),
            Action::Search => host::search(&content?),
        }
    }
}

export!(Memory);
