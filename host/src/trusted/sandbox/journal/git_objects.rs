//! Undoing a commit deletes its objects, unless the user may have come to need them since.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::log::Log;
use super::turn_and_time;

/// What can name an object.
const POINTERS: [&str; 6] = [
    "HEAD",
    "index",
    "packed-refs",
    "refs",
    "reftable",
    "worktrees",
];

/// The objects that the call made in a repository where a tag, a push or the like has come after it.
pub fn maybe_in_use(log: &Log) -> Vec<PathBuf> {
    let mut made = BTreeMap::<&Path, Vec<PathBuf>>::new();
    for entry in log.entries() {
        if let Entry::Created { path } = entry
            && let Some(objects) = path
                .ancestors()
                .nth(2)
                .filter(|above| above.ends_with("objects"))
        {
            made.entry(objects).or_default().push(path.clone());
        }
    }
    if made.is_empty() {
        return Vec::new();
    }
    let (_, ended) = turn_and_time(&log.folder).unwrap_or_default();
    let own = log.paths();
    let is_newer = |entry: walkdir::DirEntry| {
        let time = |found: std::fs::Metadata| {
            i128::from(found.mtime()) * 1_000_000_000 + i128::from(found.mtime_nsec())
        };
        // The call's own index is put back, however often git has rewritten it.
        let is_put_back = entry.file_name() == "index" && own.contains(entry.path());
        entry.file_type().is_file()
            && !is_put_back
            && entry.metadata().is_ok_and(|found| time(found) > ended)
    };
    made.retain(|objects, _| {
        let mut pointers = POINTERS
            .iter()
            .flat_map(|name| walkdir::WalkDir::new(objects.with_file_name(name)));
        objects.with_file_name("HEAD").is_file() && pointers.any(|entry| entry.is_ok_and(is_newer))
    });
    made.into_values().flatten().collect()
}
