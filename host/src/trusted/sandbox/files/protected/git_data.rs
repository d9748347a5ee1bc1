//! git's data: what everyday commands change in a repository's folder, and git never obeys.

use std::path::Path;

use crate::trusted::policy::FilePolicy;

const FOLDERS: [&str; 7] = [
    "objects",
    "refs",
    "logs",
    "reftable",
    "rr-cache",
    "lfs/objects",
    "lfs/tmp",
];
const FILES: [&str; 19] = [
    "index",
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

/// `name` starts at the repository's folder.
pub fn is_data(name: &Path) -> bool {
    let text = name.to_string_lossy();
    // These make git take one object for another.
    if FilePolicy::folded(name).starts_with("refs/replace") {
        return false;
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
    repository.is_some_and(|repository| path.strip_prefix(repository).is_ok_and(is_data))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_git_never_obeys_is_data() {
        let is_data = |name: &str| super::is_data(name.as_ref());
        let data = "HEAD index objects/ab/cd refs/heads/config refs/remotes/origin/HEAD logs/HEAD MERGE_MSG";
        let obeyed = "config hooks/x info/attributes commondir objects/info/alternates logs/objects \
            refs/replace/x refs/x/CommonDir refs/x/.git rebase-merge/git-rebase-todo sequencer/todo lfs/HEAD modules/x/HEAD";
        assert_eq!(data.split(' ').find(|name| !is_data(name)), None);
        assert_eq!(obeyed.split_whitespace().find(|name| is_data(name)), None);
    }
}
