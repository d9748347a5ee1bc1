//! The folders in the cache that hold what a jail writes. A layer has overlayfs's form: a deleted
//! name is a whiteout, and a folder that was made anew is opaque.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Stat};
use sha2::{Digest, Sha256};

use crate::trusted::Home;
use crate::trusted::sandbox::{no_links, resolve_path};

/// A deeper folder is moved up before it is emptied, so that no path grows too long to name.
const DEEPEST_BYTES: usize = 2048;

/// Layers are read by recursion, on a stack that must not run out.
const MOST_FOLDERS_DEEP: usize = 128;

/// One jail's layers, which go when this is dropped.
pub struct Layers {
    folder: PathBuf,
    /// Tells other hosts that the folder is in use.
    lock: Option<File>,
    /// What matters has been moved out, so nobody need wait for the rest to go.
    pub is_spent: bool,
}

impl Layers {
    /// Also removes the layers that other hosts left behind.
    pub fn create(home: &Home) -> io::Result<Self> {
        let parent = private_folder(&home.cache.join("jail/layers"))?;
        let _one_at_a_time = locked(&parent)?;
        for entry in fs::read_dir(&parent)?.flatten() {
            if let Ok(left) = File::open(entry.path())
                && left.try_lock().is_ok()
            {
                let _ = remove_tree(&entry.path());
            }
        }
        let folder = parent.join(format!("{:016x}", rand::random::<u64>()));
        fs::create_dir(&folder)?;
        Ok(Self {
            lock: Some(locked(&folder)?),
            is_spent: false,
            folder,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Layers {
    fn drop(&mut self) {
        let (folder, lock) = (self.folder.clone(), self.lock.take());
        let remove = move || drop((remove_tree(&folder), lock));
        match self.is_spent {
            true => drop(std::thread::Builder::new().spawn(remove)),
            false => remove(),
        }
    }
}

/// Holds a folder for each `HOME`, whose time is that of its last use.
pub fn homes_folder(home: &Home) -> PathBuf {
    home.cache.join("jail/homes")
}

/// Where the `HOME` of this name is kept.
pub fn home_folder(home: &Home, name: &str) -> PathBuf {
    homes_folder(home).join(hex::encode(&Sha256::digest(name)[..12]))
}

pub fn private_folder(path: &Path) -> io::Result<PathBuf> {
    (fs::DirBuilder::new().recursive(true).mode(0o700)).create(path)?;
    resolve_path(path, Path::new(""))
}

pub fn locked(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    folder.lock()?;
    Ok(folder)
}

/// Makes `name`, and the folders on the way to it, absent from what lies under `layer`.
pub fn white_out(layer: &Path, name: &Path) -> io::Result<()> {
    let path = layer.join(name);
    fs::create_dir_all(path.parent().unwrap_or(layer))?;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, Mode};
        rustix::fs::mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), 0)?;
    }
    Ok(())
}

pub fn is_whiteout(found: &Stat) -> bool {
    no_links::kind(found) == FileType::CharacterDevice && found.st_rdev == 0
}

pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

/// The program chose the mode, and may have locked its owner out.
pub fn open_up(folder: &Path) -> io::Result<()> {
    let mode = folder.symlink_metadata()?.permissions().mode();
    match mode & 0o700 {
        0o700 => Ok(()),
        _ => fs::set_permissions(folder, Permissions::from_mode(mode | 0o700)),
    }
}

pub fn check_depth(folder: &Path) -> io::Result<()> {
    match folder.iter().nth(MOST_FOLDERS_DEEP) {
        Some(_) => Err(io::Error::other(format!(
            "folders are nested more than {MOST_FOLDERS_DEEP} deep"
        ))),
        None => Ok(()),
    }
}

/// Moves a layer's content into the lasting one under it. No link in either is followed.
pub fn merge(layer: &Path, into: &Path) -> io::Result<()> {
    check_depth(into)?;
    open_up(layer)?;
    open_up(into)?;
    for entry in fs::read_dir(layer)? {
        let entry = entry?;
        let (from, to) = (entry.path(), into.join(entry.file_name()));
        let is_folder = entry.file_type()?.is_dir();
        if is_folder {
            open_up(&from)?;
        }
        match to.symlink_metadata().map(|found| found.is_dir()) {
            Ok(true) if is_folder && !is_opaque(&from) => {
                merge(&from, &to)?;
                continue;
            }
            Ok(true) => remove_tree(&to)?,
            Ok(false) => fs::remove_file(&to)?,
            Err(_) => {}
        }
        if !is_whiteout(&rustix::fs::lstat(&from)?) {
            fs::rename(from, to)?;
        }
    }
    Ok(())
}

/// Unlike the standard library's, it copes with any mode and any depth.
pub fn remove_tree(top: &Path) -> io::Result<()> {
    let (mut folders, mut emptied) = (vec![top.to_owned()], 0);
    open_up(top)?;
    while let Some(folder) = folders.get(emptied) {
        emptied += 1;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let mut path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(path)?;
                continue;
            }
            open_up(&path)?;
            if path.as_os_str().len() > top.as_os_str().len() + DEEPEST_BYTES {
                let nearer = top.join(format!("{:016x}", rand::random::<u64>()));
                fs::rename(&path, &nearer)?;
                path = nearer;
            }
            folders.push(path);
        }
    }
    folders.iter().rev().try_for_each(fs::remove_dir)
}
