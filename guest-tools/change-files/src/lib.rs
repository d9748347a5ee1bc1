//! `write_file`, `edit_file`, `move_file` and `delete_file`.
//!
//! Files are written in place, which keeps their mode. The host rolls back a call that is cut off.

mod edit;
mod encoding;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use guest_common::files::{cannot, resolve};
use guest_common::text::counted;

use encoding::Encoding;

const EDITED_MIB: u64 = 64;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/change-files.wit"],
    world: "hotcell:change-files/change-files",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::change_files::tools::Guest for Tools {
    fn write_file(path: String, content: String) -> Result<String, String> {
        if path.ends_with('/') {
            return Err(format!("cannot write {path}: name a file, not a folder"));
        }
        let file = resolve(&path)?;
        making_folders(&file, || fs::write(&file, &content)).map_err(cannot("write", &path))?;
        Ok(format!(
            "Wrote {} to {path}.",
            counted(content.len() as u64, "byte")
        ))
    }

    fn edit_file(
        path: String,
        old: String,
        new: String,
        all: Option<bool>,
    ) -> Result<String, String> {
        let file = resolve(&path)?;
        let bytes = read_for_edit(&file).map_err(cannot("edit", &path))?;
        let unchanged = |cause: String| format!("{path} was not changed: {cause}");
        let (text, encoding) = Encoding::decode(bytes).map_err(unchanged)?;
        let remark = encoding.remark();
        let edited = edit::replace(&text, &old, &new, all.unwrap_or(false))
            .map_err(|cause| unchanged(format!("{cause}.{remark}")))?;
        let bytes = encoding.encode(edited.text).map_err(unchanged)?;
        fs::write(&file, bytes).map_err(cannot("write", &path))?;
        let places = counted(edited.count as u64, "place");
        Ok(format!(
            "Edited {path} in {places}, from line {}.{remark}",
            edited.first_line
        ))
    }

    fn move_file(source: String, target: String) -> Result<String, String> {
        let (from, to) = (resolve(&source)?, resolve(&target)?);
        let both = format!("{source} to {target}");
        let kind = fs::symlink_metadata(&from).map_err(cannot("move", &source))?;
        let obstacle = match fs::symlink_metadata(&to) {
            Ok(found) if found.is_dir() => Some("the target is a folder; give the whole new path"),
            Ok(_) => Some("the target exists; delete it first to replace it"),
            Err(_) if to.starts_with(&from) => Some("the target is inside the source"),
            Err(_) if target.ends_with('/') && !kind.is_dir() => {
                Some("the target names a folder; give the whole new path")
            }
            Err(_) => None,
        };
        if let Some(obstacle) = obstacle {
            return Err(format!("cannot move {both}: {obstacle}"));
        }
        making_folders(&to, || fs::rename(&from, &to)).map_err(cannot("move", &both))?;
        Ok(format!("Moved {both}."))
    }

    fn delete_file(path: String) -> Result<String, String> {
        let file = resolve(&path)?;
        fs::symlink_metadata(&file)
            .and_then(|found| {
                if found.is_dir() {
                    fs::remove_dir(&file)
                } else {
                    fs::remove_file(&file)
                }
            })
            .map_err(cannot("delete", &path))?;
        Ok(format!("Deleted {path}."))
    }
}

/// Tries first and makes folders after, so that a refused change leaves none behind.
fn making_folders(file: &Path, create: impl Fn() -> io::Result<()>) -> io::Result<()> {
    match (create(), file.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            create()
        }
        (outcome, _) => outcome,
    }
}

fn read_for_edit(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(file)?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    if metadata.len() > EDITED_MIB << 20 {
        return Err(io::Error::other(format!(
            "it is larger than {EDITED_MIB} MiB"
        )));
    }
    fs::read(file)
}
