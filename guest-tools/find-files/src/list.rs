//! `list_files`.

use guest_common::text::{PAGE_BYTES, add_note};

use crate::disk::Kind;
use crate::walk::Walk;

pub fn list(mut walk: Walk) -> String {
    let mut lines = Vec::new();
    let mut bytes = 0;
    while let Some(entry) = walk.next() {
        let end = if entry.kind == Kind::Folder {
            "/\n"
        } else {
            "\n"
        };
        let line = walk.shown(&entry.path).replace('\n', "\\n") + end;
        bytes += line.len();
        if bytes > PAGE_BYTES {
            break;
        }
        lines.push(line);
    }
    lines.sort_unstable();
    let mut result = lines.concat();
    if bytes > PAGE_BYTES {
        let shown = lines.len();
        let note = format!(
            "There are more. These are the {shown} nearest the top; narrow `path` or `glob` for the rest."
        );
        add_note(&mut result, &note);
    }
    walk.finish(result, "No files.")
}
