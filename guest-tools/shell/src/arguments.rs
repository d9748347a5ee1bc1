//! Looks at a built-in command's arguments before it runs, where bashkit would silently do something else.

use std::sync::Once;

use bashkit::hooks::{HookAction, ToolEvent};

pub fn review(mut command: ToolEvent) -> HookAction<ToolEvent> {
    crate::bytes::note_command(&command.name);
    let arguments = &mut command.args;
    let has = |letter| {
        arguments
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    };
    let (asks, is_verbose) = (has('i'), has('v'));
    if is_verbose && matches!(&*command.name, "mkdir" | "rm" | "rmdir") {
        eprintln!("{}: -v prints nothing here", command.name);
    }
    match command.name.as_str() {
        "chmod" => warn_of_modes(),
        "xargs" => crate::xargs::add_step(arguments),
        "rm" if asks => {
            eprintln!("rm: -i is not supported, since nobody is there to say yes");
            return HookAction::Cancel(String::new());
        }
        // It would print nothing for this spelling of a NUL.
        "printf" => {
            if let Some(format) = arguments
                .first_mut()
                .filter(|format| !format.contains(r"\\x00"))
            {
                *format = format.replace(r"\x00", r"\000");
            }
        }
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
