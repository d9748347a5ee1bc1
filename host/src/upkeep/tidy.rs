//! Once a day, prunes the journals of every workspace, and the temporary files that kills leave.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::{paths_in, stores};
use crate::config::{Home, Limits};
use crate::trusted::damage::{COMPILED_SUFFIX, DAMAGED};
use crate::trusted::sandbox::jail;
use crate::trusted::sandbox::journal::{Journals, Log};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A call can wait days for a yes, and its scratch folder must outlast that.
const ABANDONED_AFTER_DAYS: u32 = 7;
const JAIL_HOME_DAYS: u32 = 90;
/// Deep enough for a skill's own folders.
const DEPTH: usize = 4;

/// Nothing that fails here stops a command, and the next day tries again.
pub fn tidy_if_due(home: &Home, limits: &Limits) {
    let stamp = home.data.join("tidied");
    let is_due = !stamp.exists() || is_older(&stamp, limits.journal_days.min(1));
    if !is_due || File::create(stamp).is_err() {
        return;
    }
    for store in stores(home) {
        let journals = Journals::stored_in(home, &store, Path::new(""), limits);
        if journals.root().exists()
            && let Err(error) = journals.prune()
        {
            tracing::warn!("cannot prune {}: {error}", journals.root().display());
        }
        // No start ever rolls back a killed call in a workspace that is gone.
        for call in paths_in(&journals.root().join("open")) {
            let is_gone = |log: Log| log.workspace().is_absolute() && !log.workspace().exists();
            if is_older(&call, limits.journal_days) && Log::read(&call).is_ok_and(is_gone) {
                let _ = fs::remove_dir_all(call);
            }
        }
    }
    for unused in paths_in(&jail::homes_folder(home)) {
        if is_older(&unused, JAIL_HOME_DAYS) {
            let _ = jail::remove_tree(&unused);
        }
    }
    // The config folder may hold more than hotcell's files, so only its own part is searched.
    remove_leftovers(&home.config, 0);
    remove_leftovers(&home.config.join("skills"), DEPTH);
    remove_leftovers(&home.data, DEPTH);
    remove_leftovers(&home.cache, 1);
}

fn remove_leftovers(folder: &Path, depth: usize) {
    for path in paths_in(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_temporary = name.strip_prefix(".tmp").is_some_and(|rest| {
            rest.len() == 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        let is_outdated_code = name.ends_with(".cwasm") && !name.ends_with(COMPILED_SUFFIX);
        let is_leftover = is_temporary || folder.ends_with("compiled") && is_outdated_code;
        // These two hold the user's own files, under any name.
        let is_searched = depth > 0 && name != DAMAGED && name != "workspaces";
        if is_leftover && is_older(&path, ABANDONED_AFTER_DAYS) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        } else if is_searched && !is_leftover && !path.is_symlink() {
            remove_leftovers(&path, depth - 1);
        }
    }
}

fn is_older(path: &Path, days: u32) -> bool {
    let modified = path.symlink_metadata().and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age >= DAY * days))
}
