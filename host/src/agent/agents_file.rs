//! Reads the workspace's AGENTS.md. A cloned repository can make it a link to anything, so the
//! target is checked.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;

use crate::trusted::policy::{List, list_of};

const NAME: &str = "AGENTS.md";
const LARGEST_KIB: u64 = 128;

/// Returns `None` when the file is missing or blank.
pub fn read(workspace: &Path) -> Result<Option<String>> {
    let folder = Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
    let target = match folder.canonicalize(NAME) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        target => target.context("it does not lead to a file in the workspace")?,
    };
    // A link to CLAUDE.md is common; a link to .env would send it to the model.
    let is_markdown = target
        .extension()
        .is_some_and(|found| found.eq_ignore_ascii_case("md"));
    ensure!(is_markdown, "it is a link to a file that is not Markdown");
    ensure!(
        list_of(&target) != Some(List::Hidden),
        "it is a link to a hidden file"
    );
    let metadata = folder.metadata(&target)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(
        metadata.len() <= LARGEST_KIB * 1024,
        "it is larger than {LARGEST_KIB} KiB"
    );
    let text = String::from_utf8(folder.read(&target)?)
        .ok()
        .context("it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    Ok((!text.is_empty()).then(|| text.replace("\r\n", "\n")))
}
