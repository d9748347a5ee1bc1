//! `write_file`, `edit_file`, `move_file` and `delete_file`.
//!
//! Files are written in place, which keeps their mode. The host rolls back a call that is cut off.

mod edit;
mod encoding;
mod write;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use guest_common::encoding::named;
use guest_common::files::{cannot, cannot_open, making_folders, resolve, resolve_file};
use guest_common::text::counted;

use encoding::Coding;

const EDITED_MIB: u64 = 64;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/change-files.wit"],
    world: "hotcell:change-files/change-files",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::change_files::tools::Guest for Tools {
    fn write_file(
        path: String,
        content: String,
        encoding: Option<String>,
    ) -> Result<String, String> {
        let written = write::write(&resolve_file(&path)?, &content, named(encoding)?)
            .map_err(cannot("write", &path))?;
        Ok(format!(
            "Wrote {} to {path}.",
            counted(written as u64, "byte")
        ))
    }

    fn edit_file(
        path: String,
        old: String,
        new: String,
        all: Option<bool>,
        encoding: Option<String>,
    ) -> Result<String, String> {
        let (file, encoding) = (resolve(&path)?, named(encoding)?);
        let bytes = read_for_edit(&file).map_err(cannot_open("edit", &path))?;
        let unchanged = |cause: String| format!("{path} was not changed: {cause}.");
        let (text, coding) = Coding::decode(bytes, encoding).map_err(unchanged)?;
        coding.check_edit(&text, &old, &new).map_err(unchanged)?;
        let edited = edit::replace(&text, &old, &new, all.unwrap_or(false)).map_err(unchanged)?;
        let bytes = coding.encode(&edited.text).map_err(unchanged)?;
        (fs::File::options().write(true).open(&file))
            .and_then(|file| write::overwrite(&file, &bytes))
            .map_err(cannot("write", &path))?;
        let places = counted(edited.count as u64, "place");
        Ok(format!(
            "Edited {path} in {places}, from line {}.",
            edited.first_line
        ))
    }

    fn move_file(source: String, target: String) -> Result<String, String> {
        let (from, to) = (resolve(&source)?, resolve(&target)?);
        let both = format!("{source} to {target}");
        let kind = look_at(&source, &from).map_err(cannot_open("move", &source))?;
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
        look_at(&path, &file)
            .and_then(|found| {
                if found.is_dir() {
                    fs::remove_dir(&file)
                } else {
                    fs::remove_file(&file)
                }
            })
            .map_err(cannot_open("delete", &path))?;
        Ok(format!("Deleted {path}."))
    }
}

/// A path that ends in a slash names a folder, and must not be taken for a file of that name.
fn look_at(path: &str, resolved: &Path) -> io::Result<fs::Metadata> {
    let found = fs::symlink_metadata(resolved)?;
    if (path.ends_with('/') || path.ends_with("/.")) && !found.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    Ok(found)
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
