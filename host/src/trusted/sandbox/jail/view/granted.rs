//! The workspace and the other grants in a jail: overlays, with what is hidden taken out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::fs::OFlags;

use super::JailView;
use crate::trusted::policy::{Access, FilePolicy, may_be_out_of_reach};
use crate::trusted::sandbox::files::index_of;
use crate::trusted::sandbox::jail::layers;
use crate::trusted::sandbox::journal::{Fingerprint, GitIndex, changed_at};
use crate::trusted::sandbox::{Gate, no_links};

pub struct GrantedLayer {
    pub root: PathBuf,
    pub is_writable: bool,
    /// What the program has made of `root`. It is a file if that is one.
    pub layer: PathBuf,
    /// The paths that were made absent.
    pub masked: BTreeSet<PathBuf>,
    /// The hidden files that git tracks, each with its checkout and how it was before the program ran.
    pub stand_ins: BTreeMap<PathBuf, (PathBuf, Fingerprint)>,
    /// Every folder that was searched for hidden files.
    folders: Vec<PathBuf>,
}

impl GrantedLayer {
    pub fn in_layer(&self, real: &Path) -> PathBuf {
        let rest = real.strip_prefix(&self.root).unwrap_or(real);
        self.layer.iter().chain(rest).collect()
    }

    fn mask(&mut self, policy: &FilePolicy) -> io::Result<()> {
        (self.masked, self.folders) = search(policy, &self.root);
        let mut copied = BTreeSet::from([self.root.as_path()]);
        for path in &self.masked {
            layers::white_out(&self.layer, &self.in_layer(path))?;
            copied.extend(
                path.ancestors()
                    .skip(1)
                    .take_while(|above| *above != self.root),
            );
        }
        // The program sees the layer's folder in the place of the real one.
        for folder in copied {
            let (real, copy) = (folder.metadata()?, File::open(self.in_layer(folder))?);
            copy.set_modified(real.modified()?)?;
            copy.set_permissions(real.permissions())?;
        }
        if self.is_writable {
            self.find_stand_ins();
        }
        Ok(())
    }

    /// Otherwise git would take each tracked one for deleted, and commit that.
    fn find_stand_ins(&mut self) {
        let mut checkouts = BTreeSet::new();
        for path in &self.masked {
            let above = path.ancestors().skip(1);
            let mut above = above.take_while(|folder| folder.starts_with(&self.root));
            checkouts.extend(above.find(|folder| folder.join(".git").exists()));
        }
        for checkout in checkouts {
            let tracked = GitIndex::read(&index_of(checkout)).map(|index| index.names);
            for path in tracked.iter().flatten().map(|name| checkout.join(name)) {
                let nearest = self.masked.range(..=path.clone()).next_back();
                if nearest.is_some_and(|masked| path.starts_with(masked)) && path.to_str().is_some()
                {
                    self.stand_ins
                        .insert(path, (checkout.to_owned(), Fingerprint::Other));
                }
            }
        }
    }
}

impl JailView {
    pub(super) fn add_grants(&mut self) -> Result<()> {
        let mut roots = Vec::from_iter(
            self.policy
                .accesses()
                .map(|(root, access)| (root.to_owned(), access)),
        );
        roots.sort_by_key(|(root, access)| (root.clone(), *access == Access::Read));
        for (root, access) in roots {
            let is_writable = access == Access::Write;
            let covers = |outer: &GrantedLayer| {
                root.starts_with(&outer.root) && (outer.is_writable || !is_writable)
            };
            if self.granted.iter().any(covers) || self.policy.decide(&root, &root, access).is_err()
            {
                continue;
            }
            let mut granted = GrantedLayer {
                layer: self.next_name("layer"),
                masked: BTreeSet::new(),
                stand_ins: BTreeMap::new(),
                folders: Vec::new(),
                root: root.clone(),
                is_writable,
            };
            match root.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    self.overlay(&root, &[&root])?;
                    granted.mask(&self.policy)?;
                    self.read_only.extend((!is_writable).then_some(root));
                }
                Ok(found) if found.is_file() && !is_writable => self.bind(&root, &root),
                // An overlay needs a folder, so a single file is copied.
                Ok(found) if found.is_file() => {
                    let mut copy = File::create_new(&granted.layer)?;
                    io::copy(&mut no_links::open(&root, OFlags::RDONLY)?, &mut copy)?;
                    copy.set_permissions(found.permissions())?;
                    copy.set_modified(found.modified()?)?;
                    self.mount(&root, &["--bind".as_ref(), granted.layer.as_ref()]);
                }
                Err(_) if is_writable && (root.parent()).is_some_and(|above| above.is_dir()) => {
                    fs::create_dir(&granted.layer)?;
                    self.mount(&root, &["--bind".as_ref(), granted.layer.as_ref()]);
                }
                _ => continue,
            }
            self.granted.push(granted);
        }
        Ok(())
    }

    /// By checkout, the names of the hidden files that git tracks.
    pub fn stand_ins(&self) -> BTreeMap<PathBuf, Vec<PathBuf>> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (path, (checkout, _)) in self.granted.iter().flat_map(|granted| &granted.stand_ins) {
            let name = path.strip_prefix(checkout).map(Path::to_owned);
            names.entry(checkout.clone()).or_default().extend(name);
        }
        names
    }

    pub fn note_stand_ins(&mut self) {
        for granted in &mut self.granted {
            for path in Vec::from_iter(granted.stand_ins.keys().cloned()) {
                let print = Fingerprint::of(&granted.in_layer(&path));
                granted
                    .stand_ins
                    .entry(path)
                    .and_modify(|(_, was)| *was = print);
            }
        }
    }

    pub fn check_nothing_was_revealed(&self) -> Result<()> {
        for granted in self
            .granted
            .iter()
            .filter(|granted| self.has_changed(granted))
        {
            if let Some(new) = search(&self.policy, &granted.root)
                .0
                .difference(&granted.masked)
                .next()
            {
                bail!(
                    "the hidden file {} appeared while it ran, so its output is withheld; run it again",
                    new.display()
                );
            }
        }
        Ok(())
    }

    /// Whether a name has come or gone under it since the start.
    fn has_changed(&self, granted: &GrantedLayer) -> bool {
        let is_as_it_was = |folder: &PathBuf| {
            rustix::fs::lstat(folder).is_ok_and(|found| changed_at(&found) <= self.started)
        };
        !granted.folders.iter().all(is_as_it_was)
    }
}

/// Gives what no tool may read under `root`, and the folders that it looked in.
fn search(policy: &FilePolicy, root: &Path) -> (BTreeSet<PathBuf>, Vec<PathBuf>) {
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

pub(super) fn keep_hidden_files_still(gate: &Gate) -> io::Result<File> {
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
