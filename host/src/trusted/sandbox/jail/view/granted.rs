//! The workspace and the other grants in a jail: overlays, with what is hidden taken out.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustix::fs::OFlags;

use super::JailView;
use crate::trusted::policy::{Access, FilePolicy};
use crate::trusted::sandbox::files::index_of;
use crate::trusted::sandbox::jail::hidden::{self, HiddenWatch, SearchedFolders};
use crate::trusted::sandbox::jail::layers;
use crate::trusted::sandbox::jail::stand_ins::{self, StandIns};
use crate::trusted::sandbox::journal::changed_at;
use crate::trusted::sandbox::no_links;

#[derive(Default)]
pub struct GrantedLayer {
    pub root: PathBuf,
    pub is_writable: bool,
    /// What the program has made of `root`. It is a file if that is one.
    pub layer: PathBuf,
    /// The paths that were made absent.
    pub masked: BTreeSet<PathBuf>,
    pub stand_ins: StandIns,
    /// git's index at the start. git replaces that file whole, so the handle keeps what it was.
    pub index: Option<(PathBuf, File)>,
    /// Every folder that was searched for hidden files.
    folders: SearchedFolders,
    had_root: bool,
}

impl GrantedLayer {
    pub fn in_layer(&self, real: &Path) -> PathBuf {
        let rest = real.strip_prefix(&self.root).unwrap_or(real);
        self.layer.iter().chain(rest).collect()
    }

    /// Whether the name was there at the start. Installed packages and git's objects were not listed.
    pub fn had(&self, real: &Path) -> bool {
        if real == self.root {
            return self.had_root;
        }
        let folder = real.parent().and_then(|folder| self.folders.get(folder));
        (folder.zip(real.file_name())).is_some_and(|(folder, name)| folder.has(name))
    }

    fn mask(&mut self, policy: &FilePolicy) -> io::Result<()> {
        (self.masked, self.folders) = hidden::search(policy, &self.root);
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
            self.stand_ins = stand_ins::find(&self.root, &self.masked);
            let index = index_of(&self.root);
            self.index = no_links::open(&index, OFlags::RDONLY)
                .ok()
                .map(|file| (index, file));
        }
        Ok(())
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
                layer: self.next_name("copy"),
                root: root.clone(),
                had_root: root.exists(),
                is_writable,
                ..GrantedLayer::default()
            };
            match root.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    granted.layer = self.overlay(&root, &[&root])?;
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

    pub fn stand_ins(&self) -> StandIns {
        (self
            .granted
            .iter()
            .flat_map(|granted| granted.stand_ins.clone()))
        .collect()
    }

    pub fn hidden_watch(&self) -> HiddenWatch {
        let masked = self.granted.iter().flat_map(|granted| &granted.masked);
        HiddenWatch::new(&masked.collect(), self.started, self.revealed.clone())
    }

    pub fn check_nothing_was_revealed(&self) -> Result<()> {
        for granted in self
            .granted
            .iter()
            .filter(|granted| self.has_changed(granted))
        {
            let (masked, _) = hidden::search(&self.policy, &granted.root);
            if let Some(new) = masked.difference(&granted.masked).next() {
                self.revealed.get_or_init(|| new.clone());
            }
        }
        match self.revealed.get().map(|path| path.display()) {
            Some(path) => bail!(
                "the hidden file {path} appeared while it ran, so its output is withheld; run it again"
            ),
            None => Ok(()),
        }
    }

    pub fn is_out_of_date(&self) -> bool {
        let is_new =
            |root| rustix::fs::lstat(root).is_ok_and(|found| changed_at(&found) > self.started);
        (self.granted.iter()).any(|granted| is_new(&granted.root) || self.has_changed(granted))
    }

    /// Whether a name has come or gone under it since the start.
    fn has_changed(&self, granted: &GrantedLayer) -> bool {
        let is_as_it_was = |folder: &PathBuf| {
            rustix::fs::lstat(folder).is_ok_and(|found| changed_at(&found) <= self.started)
        };
        !granted.folders.keys().all(is_as_it_was)
    }
}
