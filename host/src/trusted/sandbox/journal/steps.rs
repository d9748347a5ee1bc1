//! The changes to names that taking a call back is made of: direct in a rollback, journalled in an undo.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags};

use super::entry::Entry;
use super::{Journal, Journals, create_private_folder};
use crate::trusted::sandbox::no_links;

pub struct Steps<'a> {
    journals: &'a Journals,
    /// The undo's own.
    pub journal: Option<&'a mut Journal>,
    /// The folder for what is in the way.
    pub saved: PathBuf,
}

impl<'a> Steps<'a> {
    pub fn new(journals: &'a Journals, call: &Path) -> Self {
        let name = call.file_name().unwrap_or_default();
        Self {
            journals,
            journal: None,
            saved: journals.root.join("saved").join(name),
        }
    }

    pub fn create_folder(&mut self, path: &Path) -> io::Result<()> {
        let entry = Entry::CreatedFolder { path: path.into() };
        self.take(entry, || no_links::create_folder(path))
    }

    pub fn create_link(&mut self, path: &Path, target: &str) -> io::Result<()> {
        let entry = Entry::Created { path: path.into() };
        self.take(entry, || no_links::create_link(path, target.as_ref()))
    }

    pub fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        match &mut self.journal {
            Some(journal) => journal.remove_folder(path),
            None => no_links::remove_folder(path),
        }
    }

    pub fn remove_file(&mut self, path: &Path) -> io::Result<()> {
        let root = Some(self.journals.workspace.as_path()).filter(|root| path.starts_with(root));
        match (&mut self.journal, no_links::stat(path)?) {
            (Some(journal), Some(stat)) => journal.remove(path, &stat, root.unwrap_or(path)),
            _ => no_links::remove_file(path),
        }
    }

    /// Does nothing if nothing is at `from`: the change never happened, or is taken back already.
    pub fn move_back(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let Some(moved) = no_links::stat(from)? else {
            return Ok(());
        };
        if no_links::stat(to)?.is_none_or(|found| !no_links::is_same_file(&found, &moved)) {
            self.clear(to)?;
        }
        self.move_file(from, to)
    }

    /// Makes way at `path`, saving whatever stands there or in the place of a folder above it.
    pub fn clear(&mut self, path: &Path) -> io::Result<()> {
        if kind_at(path)?.is_some() {
            let beside = path.with_added_extension(format!("saved-{:08x}", rand::random::<u32>()));
            return match self.save_as(path, path) {
                // A folder or a link cannot go to another file system.
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    self.rename(path, &beside)
                }
                saved => saved,
            };
        }
        match path.parent() {
            Some(folder) if kind_at(folder)? != Some(FileType::Directory) => {
                self.clear(folder)?;
                self.create_folder(folder)
            }
            _ => Ok(()),
        }
    }

    /// Moves what is at `path`, if anything, to where a saved `name` belongs.
    pub fn save_as(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        match kind_at(path)? {
            Some(_) => self.move_file(path, &self.saved_name(name)?),
            None => Ok(()),
        }
    }

    /// Its own path under the folder of what is saved, or under a numbered one when that is taken.
    pub fn saved_name(&self, path: &Path) -> io::Result<PathBuf> {
        let shown = self.journals.shown(path);
        let free_in = |folder: &Path| {
            let name = folder.join(shown.trim_start_matches('/'));
            create_private_folder(name.parent().unwrap_or(folder))?;
            match kind_at(&name)? {
                Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
                None => Ok(name),
            }
        };
        free_in(&self.saved)
            .or_else(|_| free_in(&self.saved.join(format!("{:08x}", rand::random::<u32>()))))
    }

    /// Across file systems too, where the copy gets its name only when it is whole.
    fn move_file(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        match self.rename(from, to) {
            Err(error)
                if error.kind() == io::ErrorKind::CrossesDevices
                    && kind_at(from)? == Some(FileType::RegularFile) => {}
            moved => return moved,
        }
        let call = self.saved.file_name().unwrap_or_default().display();
        let partial = to.with_file_name(format!(".hotcell-{call}"));
        // A rollback that was killed may have left one.
        let _ = no_links::remove_file(&partial);
        let path = partial.clone();
        let mut copy = self.take(Entry::Created { path }, || no_links::create(&partial))?;
        let mut source = no_links::open(from, OFlags::RDONLY)?;
        let found = source.metadata()?;
        copy.set_permissions(found.permissions())?;
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(found.modified()?)?;
        copy.sync_all()?;
        self.rename(&partial, to)?;
        self.remove_file(from)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        match &mut self.journal {
            Some(journal) => journal.rename(from, to, kind_at(from)? == Some(FileType::Directory)),
            None => no_links::rename(from, to),
        }
    }

    fn take<T>(&mut self, entry: Entry, step: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match &mut self.journal {
            Some(journal) => journal.apply(entry, |_| step()),
            None => step(),
        }
    }
}

pub fn kind_at(path: &Path) -> io::Result<Option<FileType>> {
    Ok(no_links::stat(path)?.as_ref().map(no_links::kind))
}
