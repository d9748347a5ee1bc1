//! Looks at a built-in command's arguments before it runs, where bashkit would silently do something else.

use std::sync::Once;

use bashkit::hooks::{HookAction, ToolEvent};

pub fn review(mut command: ToolEvent) -> HookAction<ToolEvent> {
    let arguments = &mut command.args;
    match command.name.as_str() {
        "chmod" => warn_of_modes(),
        // It would make a folder named after the mode.
        "mkdir" => {
            if let Some(at) = arguments.iter().position(|word| word == "-m") {
                arguments.drain(at..arguments.len().min(at + 2));
                warn_of_modes();
            }
        }
        // Its sed matches characters, so the usual way to strip a byte order mark would match nothing.
        "sed" => {
            for word in arguments {
                *word = word
                    .replace(r"\xEF\xBB\xBF", "\u{feff}")
                    .replace(r"\xef\xbb\xbf", "\u{feff}");
            }
        }
        _ => {}
    }
    HookAction::Continue(command)
}

fn warn_of_modes() {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        eprintln!(
            "bash: a mode lasts only until this script ends. To change the real file, ask the user."
        );
    });
}
