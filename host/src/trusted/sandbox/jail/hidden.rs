//! Finds the hidden files that a jail must not see, and notices one that comes later.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::trusted::policy::{Access, FilePolicy, may_be_out_of_reach};
use crate::trusted::sandbox::Gate;
use crate::trusted::sandbox::journal::{Time, changed_at};

/// An editor keeps a copy beside the file that it has open, under a name that is hidden too, and
/// removes it again. So the folders that hold hidden files are looked at while the program runs.
pub struct HiddenWatch {
    /// Each with when it last changed.
    folders: Vec<(PathBuf, Time)>,
    known: BTreeSet<PathBuf>,
    revealed: Arc<OnceLock<PathBuf>>,
}

impl HiddenWatch {
    pub fn new(
        masked: &BTreeSet<&PathBuf>,
        started: Time,
        revealed: Arc<OnceLock<PathBuf>>,
    ) -> Self {
        let folders = BTreeSet::from_iter(masked.iter().filter_map(|path| path.parent()));
        Self {
            known: folders
                .iter()
                .flat_map(|folder| hidden_names_in(folder))
                .collect(),
            folders: folders
                .into_iter()
                .map(|folder| (folder.to_owned(), started))
                .collect(),
            revealed,
        }
    }

    pub fn has_found_one(&mut self) -> bool {
        for (folder, changed) in &mut self.folders {
            let now = rustix::fs::lstat(&*folder).map_or(*changed, |found| changed_at(&found));
            if std::mem::replace(changed, now) != now
                && let Some(new) = hidden_names_in(folder).find(|path| !self.known.contains(path))
            {
                self.revealed.get_or_init(|| new);
            }
        }
        self.revealed.get().is_some()
    }
}

fn hidden_names_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    (entries.filter(|entry| may_be_out_of_reach(&entry.file_name()))).map(|entry| entry.path())
}

/// Gives what no tool may read under `root`, and the folders that it looked in.
pub fn search(policy: &FilePolicy, root: &Path) -> (BTreeSet<PathBuf>, Vec<PathBuf>) {
    let (mut masked, mut searched) = (BTreeSet::new(), Vec::new());
    // With each folder, whether any name in it may be refused, or only a listed one.
    let mut ahead = vec![(root.to_owned(), false)];
    while let Some((folder, is_hidden)) = ahead.pop() {
        let judges_all = is_hidden || policy.has_special_paths_under(&folder);
        if !judges_all && policy.is_packaged(&folder) {
            continue;
        }
        let entries = match fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // The program could open it up, or guess a name in it.
            Err(_) => {
                masked.insert(folder);
                continue;
            }
        };
        for entry in entries {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_judged = judges_all || may_be_out_of_reach(&entry.file_name());
            if !is_judged && !is_folder {
                continue;
            }
            let path = entry.path();
            let is_refused = is_judged && policy.decide(&path, &path, Access::Read).is_err();
            if is_refused && !(is_folder && policy.leads_to_a_grant(&path)) {
                masked.insert(path);
            } else if is_folder && !path.ends_with(".git/objects") {
                ahead.push((path, is_refused));
            }
        }
        searched.push(folder);
    }
    (masked, searched)
}

/// A hidden file is masked by its path, so one that a tool moved during a command would show. Each
/// jail shares this lock, and a call that moves a hidden file takes it whole.
fn moves_lock(gate: &Gate) -> io::Result<File> {
    let mut options = File::options();
    (options.append(true).create(true)).open(gate.shared.home.data.join("jail.lock"))
}

pub fn keep_hidden_files_still(gate: &Gate) -> io::Result<File> {
    let lock = moves_lock(gate)?;
    loop {
        match lock.try_lock_shared() {
            Err(TryLockError::WouldBlock) => gate.check()?,
            taken => return taken.map(|()| lock).map_err(io::Error::from),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Fails while a jail runs. No jail starts until the result is dropped.
pub fn keep_jails_out(gate: &Gate) -> io::Result<File> {
    let lock = moves_lock(gate)?;
    lock.try_lock()?;
    Ok(lock)
}
