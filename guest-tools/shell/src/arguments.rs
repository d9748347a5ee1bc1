//! Looks at a built-in command's arguments before it runs, where bashkit would silently do something else.

use std::sync::Once;

use bashkit::hooks::{HookAction, ToolEvent};

pub fn review(mut command: ToolEvent) -> HookAction<ToolEvent> {
    crate::bytes::note_command(&command.name);
    crate::slashes::note_command(&command.name, &command.args);
    crate::rg::note_command(&command.name, &command.args);
    let arguments = &mut command.args;
    match command.name.as_str() {
        "chmod" => warn_of_modes(),
        "test" | "[" => crate::slashes::respell_tests(arguments),
        "xargs" => crate::xargs::add_step(arguments),
        // It would print nothing for this spelling of a NUL.
        "printf" => {
            if let Some(format) = arguments
                .first_mut()
                .filter(|format| !format.contains(r"\\x00"))
            {
                *format = format.replace(r"\x00", r"\000");
            }
        }
        "mkdir" => {
            let is_verbose = |word: &String| word.starts_with('-') && word.contains('v');
            if arguments.iter().any(is_verbose) {
                eprintln!("mkdir: -v prints nothing here");
            }
            // It would make a folder named after the mode.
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
