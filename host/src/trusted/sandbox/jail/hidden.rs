//! Finds the hidden files that a jail must not see, and notices one that comes later.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use crate::trusted::policy::{Access, FilePolicy, may_be_out_of_reach};
use crate::trusted::sandbox::Gate;
use crate::trusted::sandbox::journal::{Time, changed_at};
use crate::trusted::sync::lock;

/// A folder that changed more recently could change again without its time moving.
const SETTLED_AFTER_SECONDS: i64 = 2;
const FOLDERS_REMEMBERED: usize = 100_000;

/// What a folder held when it was read.
pub struct FolderNames {
    /// Those to look at, each with whether it is a folder.
    notable: Vec<(OsString, bool)>,
    /// The sorted checksums of all of them, which take little memory even for a large tree.
    all: Vec<u64>,
}

pub type SearchedFolders = HashMap<PathBuf, Arc<FolderNames>>;

impl FolderNames {
    pub fn has(&self, name: &OsStr) -> bool {
        self.all.binary_search(&checksum(name)).is_ok()
    }
}

fn checksum(name: &OsStr) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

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
pub fn search(policy: &FilePolicy, root: &Path) -> (BTreeSet<PathBuf>, SearchedFolders) {
    let (mut masked, mut searched) = (BTreeSet::new(), HashMap::new());
    // With each folder, whether any name in it may be refused, or only a listed one.
    let mut ahead = vec![(root.to_owned(), false)];
    while let Some((folder, is_hidden)) = ahead.pop() {
        let judges_all = is_hidden || policy.has_special_paths_under(&folder);
        if !judges_all && policy.is_packaged(&folder) {
            continue;
        }
        let entries = match listing(&folder, judges_all) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // The program could open it up, or guess a name in it.
            Err(_) => {
                masked.insert(folder);
                continue;
            }
        };
        for &(ref name, is_folder) in &entries.notable {
            let (path, is_judged) = (folder.join(name), judges_all || may_be_out_of_reach(name));
            let is_refused = is_judged && policy.decide(&path, &path, Access::Read).is_err();
            if is_refused && !(is_folder && policy.leads_to_a_grant(&path)) {
                masked.insert(path);
            } else if is_folder && !path.ends_with(".git/objects") {
                ahead.push((path, is_refused));
            }
        }
        searched.insert(folder, entries);
    }
    (masked, searched)
}

/// With `all` every name is notable, and otherwise only the folders and the names that may be hidden. A folder
/// is read again only once it has changed.
fn listing(folder: &Path, all: bool) -> io::Result<Arc<FolderNames>> {
    /// A folder's device, inode and change time.
    type Version = (u64, u64, Time);
    static KNOWN: LazyLock<Mutex<HashMap<Version, Arc<FolderNames>>>> =
        LazyLock::new(Mutex::default);
    let found = folder.symlink_metadata()?;
    let version = (
        found.dev(),
        found.ino(),
        (found.ctime(), found.ctime_nsec()),
    );
    if let Some(names) = lock(&KNOWN).get(&version).filter(|_| !all) {
        return Ok(names.clone());
    }
    let is_settled = jiff::Timestamp::now().as_second() > found.ctime() + SETTLED_AFTER_SECONDS;
    let (mut notable, mut checksums) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, is_folder) = (entry.file_name(), entry.file_type()?.is_dir());
        checksums.push(checksum(&name));
        notable
            .extend((all || is_folder || may_be_out_of_reach(&name)).then_some((name, is_folder)));
    }
    checksums.sort_unstable();
    let names = FolderNames {
        notable,
        all: checksums,
    };
    let (names, mut known) = (Arc::new(names), lock(&KNOWN));
    if known.len() == FOLDERS_REMEMBERED {
        known.clear();
    }
    known.extend((is_settled && !all).then(|| (version, names.clone())));
    Ok(names)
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
