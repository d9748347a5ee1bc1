//! Reads the layers of a jail in which nothing runs any more, as a list of changes to the disk.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rustix::fs::{FileType, Stat};

use super::layers::{check_depth, is_opaque, is_whiteout, open_up};
use super::view::{GrantedLayer, JailView};
use crate::trusted::sandbox::files::{LayerChange, Made};
use crate::trusted::sandbox::journal::GitIndex;
use crate::trusted::sandbox::no_links::{self, kind};

/// Each one takes the host's memory until the call ends.
const MOST_CHANGES: usize = 500_000;

/// The changes, in an order in which they can be made, and what to say of those that are left out.
pub fn find(view: &JailView) -> Result<(Vec<LayerChange>, Vec<String>)> {
    let mut found = Comparison::default();
    for granted in view.granted.iter().filter(|granted| granted.is_writable) {
        let old = no_links::stat(&granted.root)?;
        let compared = found.compare(granted, granted.root.clone(), old, false);
        compared.context("cannot read what it changed")?;
        // Shell prompts and editors make git rewrite the index all the time.
        if let Some((path, at_start)) = &granted.index
            && let Some(change) = found.changes.iter_mut().find(|change| change.path == *path)
        {
            let now = GitIndex::read(path);
            change.is_old_the_same = now.is_some() && now == GitIndex::from_file(at_start);
        }
    }
    for change in found.changes.iter_mut().filter(|it| it.old.is_none()) {
        change.has_vanished = view.granted.iter().any(|granted| granted.had(&change.path));
    }
    let uncopied = left_out_of_copies(view, &found.changes);
    // The program chose each mode, and the host must be able to read the file and mark it.
    for Made { source, stat } in found
        .changes
        .iter()
        .filter_map(|change| change.new.as_ref())
    {
        if kind(stat) == FileType::RegularFile && stat.st_mode & 0o600 != 0o600 {
            fs::set_permissions(source, PermissionsExt::from_mode(0o600))?;
        }
    }
    let remarks = [
        ("Hidden files are not deleted, so these stay", found.spared),
        (
            "Hidden files are absent from the jail, so no copy has these",
            uncopied,
        ),
        ("Sockets, FIFOs and devices are not kept", found.special),
        ("An existing folder keeps its mode", found.remoded),
    ];
    let remarks = remarks.into_iter().filter_map(|(what, paths)| {
        let first = paths.first()?.display();
        Some(match paths.len() - 1 {
            0 => format!("{what}: {first}"),
            more => format!("{what}: {first} and {more} more"),
        })
    });
    Ok((found.changes, remarks.collect()))
}

/// A folder counts as copied when a new file elsewhere has the name and length of one of its own.
fn left_out_of_copies(view: &JailView, changes: &[LayerChange]) -> Vec<PathBuf> {
    let new_files = changes.iter().filter_map(|change| {
        let stat = change.new.as_ref().filter(|_| change.old.is_none())?.stat;
        let is_file = kind(&stat) == FileType::RegularFile;
        is_file.then_some((change.path.file_name()?.to_owned(), stat.st_size))
    });
    let new_files = HashSet::<_>::from_iter(new_files);
    let is_copied = |folder: &Path| {
        let has_a_copy = |name: OsString| {
            let found = no_links::stat(&folder.join(&name)).unwrap_or_default();
            found.is_some_and(|found| new_files.contains(&(name, found.st_size)))
        };
        !new_files.is_empty() && names_in(folder).into_iter().flatten().any(has_a_copy)
    };
    let (mut known, mut left_out) = (HashMap::new(), Vec::new());
    for masked in view.granted.iter().flat_map(|granted| &granted.masked) {
        let folder = masked.parent().unwrap_or(masked);
        if *known.entry(folder).or_insert_with(|| is_copied(folder)) {
            left_out.push(masked.clone());
        }
    }
    left_out
}

#[derive(Default)]
struct Comparison {
    changes: Vec<LayerChange>,
    spared: Vec<PathBuf>,
    special: Vec<PathBuf>,
    remoded: Vec<PathBuf>,
}

impl Comparison {
    /// `is_anew` says that a folder above was made anew, so that nothing old showed through.
    fn compare(
        &mut self,
        granted: &GrantedLayer,
        path: PathBuf,
        old: Option<Stat>,
        is_anew: bool,
    ) -> Result<()> {
        if granted.masked.contains(&path) {
            return self.compare_masked(granted, &path);
        }
        ensure!(
            self.changes.len() < MOST_CHANGES,
            "there are over {MOST_CHANGES} changes"
        );
        let source = granted.in_layer(&path);
        let stat = rustix::fs::lstat(&source)?;
        match kind(&stat) {
            FileType::Directory => {
                self.compare_folder(granted, path, old, Made { source, stat }, is_anew)
            }
            FileType::RegularFile | FileType::Symlink => {
                let is_free = !is_folder(old) || self.empty(granted, &path)?;
                ensure!(
                    is_free,
                    "{} holds a hidden file, so it cannot be replaced",
                    path.display()
                );
                let new = Some(Made { source, stat });
                self.changes.push(LayerChange::new(path, old, new));
                Ok(())
            }
            _ => {
                self.special
                    .extend((!is_whiteout(&stat)).then(|| path.clone()));
                Ok(self.remove(granted, path, old).map(drop)?)
            }
        }
    }

    fn compare_folder(
        &mut self,
        granted: &GrantedLayer,
        path: PathBuf,
        old: Option<Stat>,
        made: Made,
        is_anew: bool,
    ) -> Result<()> {
        check_depth(&path)?;
        open_up(&made.source)?;
        let (names, is_anew) = (names_in(&made.source)?, is_anew || is_opaque(&made.source));
        if is_folder(old) && is_anew {
            let still_there = HashSet::<&OsString>::from_iter(&names);
            for name in names_in(&path)?
                .iter()
                .filter(|name| !still_there.contains(name))
            {
                let inside = path.join(name);
                self.remove(granted, inside.clone(), no_links::stat(&inside)?)?;
            }
        }
        if old.is_some_and(|old| {
            is_folder(Some(old)) && (old.st_mode ^ made.stat.st_mode) & 0o777 != 0
        }) {
            self.remoded.push(path.clone());
        } else if !is_folder(old) {
            let (path, new) = (path.clone(), Some(made));
            self.changes.push(LayerChange::new(path, old, new));
        }
        let count = self.changes.len();
        for name in names {
            let inside = path.join(name);
            let old = if is_folder(old) {
                no_links::stat(&inside)?
            } else {
                None
            };
            self.compare(granted, inside, old, is_anew)?;
        }
        // The host itself makes a grant's folder and those above a whiteout. Left empty, they are no change.
        let first_after = granted.masked.range(path.clone()..).next();
        let is_hosts =
            path == granted.root || first_after.is_some_and(|masked| masked.starts_with(&path));
        if old.is_none() && is_hosts && self.changes.len() == count {
            self.changes.pop();
        }
        Ok(())
    }

    /// Whatever the program has done here is listed, for policy to refuse.
    fn compare_masked(&mut self, granted: &GrantedLayer, masked: &Path) -> Result<()> {
        let top = granted.in_layer(masked);
        for entry in walkdir::WalkDir::new(&top).follow_root_links(false) {
            let source = entry?.into_path();
            let path: PathBuf = masked.iter().chain(source.strip_prefix(&top)?).collect();
            let stat = rustix::fs::lstat(&source)?;
            let stand_in = granted.stand_ins.iter().find_map(|(checkout, files)| {
                let name = path.strip_prefix(checkout).ok()?;
                files.iter().find(|staged| staged.name == name)
            });
            if is_whiteout(&stat) {
                self.spared.extend(stand_in.map(|_| path));
                continue;
            }
            let is_untouched = kind(&stat) == FileType::Directory
                || stand_in.is_some_and(|staged| staged.is_content_of(&source));
            if !is_untouched {
                let (old, new) = (None, Some(Made { source, stat }));
                self.changes.push(LayerChange::new(path, old, new));
            }
        }
        Ok(())
    }

    /// False if it has to stay. The program could not see a hidden file, so it did not mean that one.
    fn remove(
        &mut self,
        granted: &GrantedLayer,
        path: PathBuf,
        old: Option<Stat>,
    ) -> io::Result<bool> {
        if granted.masked.contains(&path) {
            self.spared.push(path);
            return Ok(false);
        }
        let is_empty = !is_folder(old) || self.empty(granted, &path)?;
        if is_empty && old.is_some() {
            let new = None;
            self.changes.push(LayerChange::new(path, old, new));
        }
        Ok(is_empty)
    }

    fn empty(&mut self, granted: &GrantedLayer, folder: &Path) -> io::Result<bool> {
        check_depth(folder)?;
        let mut is_empty = true;
        for name in names_in(folder)? {
            let path = folder.join(name);
            is_empty &= self.remove(granted, path.clone(), no_links::stat(&path)?)?;
        }
        Ok(is_empty)
    }
}

fn is_folder(found: Option<Stat>) -> bool {
    found.is_some_and(|found| kind(&found) == FileType::Directory)
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}
