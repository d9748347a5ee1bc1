//! The ignore files of a repository that begins above the workspace, where no tool can read.

use std::fs;
use std::path::Path;

/// A later one overrides an earlier.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const LARGEST_BYTES: u64 = 1 << 20;

/// For the stdin of `list_files` and `search`: each file's folder and then its content, outermost
/// first, with a NUL after each.
pub fn above(workspace: &Path) -> Vec<u8> {
    let root = workspace
        .ancestors()
        .position(|folder| folder.join(".git").exists());
    let folders: Vec<&Path> = workspace
        .ancestors()
        .skip(1)
        .take(root.unwrap_or(0))
        .collect();
    let mut rules = Vec::new();
    for folder in folders.into_iter().rev() {
        // Like git, this follows no link to an ignore file.
        let is_plain = |file: &Path| {
            fs::symlink_metadata(file)
                .is_ok_and(|found| found.is_file() && found.len() <= LARGEST_BYTES)
        };
        let files = IGNORE_FILES
            .iter()
            .map(|name| folder.join(name))
            .filter(|file| is_plain(file.as_path()));
        for content in files
            .filter_map(|file| fs::read(file).ok())
            .filter(|content| !content.contains(&0))
        {
            rules.extend([folder.as_os_str().as_encoded_bytes(), &content, b""].join(&0));
        }
    }
    rules
}
