//! git's data: what everyday commands change in a repository's folder, and git never obeys.

use std::path::Path;

use crate::trusted::policy::FilePolicy;
use crate::trusted::sandbox::journal::GitIndex;

const FOLDERS: [&str; 7] = [
    "objects",
    "refs",
    "logs",
    "reftable",
    "rr-cache",
    "lfs/objects",
    "lfs/tmp",
];
const FILES: [&str; 18] = [
    "HEAD",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "AUTO_MERGE",
    "MERGE_MODE",
    "MERGE_RR",
    "MERGE_MSG",
    "SQUASH_MSG",
    "COMMIT_EDITMSG",
    "TAG_EDITMSG",
    "packed-refs",
    "shallow",
    "info/refs",
    "lfs",
];
/// Inside one of `FOLDERS`, these could complete a second repository, or borrow another's objects.
const NEVER_INSIDE: [&str; 5] = [
    "objects",
    "commondir",
    ".git",
    "alternates",
    "http-alternates",
];

/// `name` starts at the repository's folder. `content` is the file that is to have that name.
pub fn is_data(name: &Path, content: Option<&Path>) -> bool {
    let text = name.to_string_lossy();
    if text == "index" || text.starts_with("sharedindex.") && !text.contains('/') {
        // git writes out whatever paths an index lists.
        let stays_inside =
            |index: GitIndex| index.names.iter().all(|name| is_in_the_checkout(name));
        return content.is_none_or(|content| GitIndex::read(content).is_some_and(stays_inside));
    }
    let inside = FOLDERS
        .iter()
        .find_map(|folder| name.strip_prefix(folder).ok());
    let is_plain = |inside: &Path| {
        !FilePolicy::folded(inside)
            .iter()
            .any(|part| NEVER_INSIDE.iter().any(|never| part == *never))
    };
    FILES.contains(&&*text) || inside.is_some_and(is_plain)
}

/// By its name alone, which is enough to decide how to show it.
pub fn looks_like_git_data(path: &Path) -> bool {
    let repository = path.ancestors().find(|above| above.ends_with(".git"));
    repository.is_some_and(|repository| {
        path.strip_prefix(repository)
            .is_ok_and(|name| is_data(name, None))
    })
}

fn is_in_the_checkout(name: &Path) -> bool {
    name.is_relative()
        && !name
            .iter()
            .any(|part| part == ".." || part.eq_ignore_ascii_case(".git"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_git_never_obeys_is_data() {
        let is_data = |name: &str| super::is_data(name.as_ref(), None);
        let data = "HEAD index objects/ab/cd refs/heads/config refs/remotes/origin/HEAD logs/HEAD MERGE_MSG";
        let obeyed = "config hooks/x info/attributes commondir objects/info/alternates logs/objects \
            refs/x/CommonDir refs/x/.git rebase-merge/git-rebase-todo sequencer/todo lfs/HEAD modules/x/HEAD";
        assert_eq!(data.split(' ').find(|name| !is_data(name)), None);
        assert_eq!(obeyed.split_whitespace().find(|name| is_data(name)), None);
    }
}
