//! The functions of `wasi:filesystem`, each handed on to `Files`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::fs::Stat;
use rustix::io::Errno;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::listing::Listing;
use super::open::{How, OpenFile};
use super::streams::{FileReader, FileWriter};
use super::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode,
    MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use super::wasi_types::{descriptor_stat, descriptor_type, error_code, identity, timestamps};
use crate::trusted::policy::Action;
use crate::trusted::sandbox::instance::State;
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::join_lexically;

pub enum Descriptor {
    Preopen,
    /// Only a name, judged again at every use. It carries no authority.
    Folder(PathBuf),
    File(Arc<OpenFile>),
}

type Handle = Resource<Descriptor>;

impl State {
    fn path(&self, folder: &Handle, path: &str) -> Result<PathBuf> {
        let names_a_folder = path.ends_with('/') || path.ends_with("/.");
        let path = Path::new(path);
        let base = match self.table.get(folder)? {
            Descriptor::Preopen if self.knows_cwd => Path::new("/"),
            Descriptor::Preopen => self.files.base_of_ambiguous(path),
            Descriptor::Folder(folder) => folder,
            Descriptor::File(_) => return Err(Errno::NOTDIR.into()),
        };
        let path = join_lexically(base, path);
        let is_other = |stat: Stat| FileType::from_raw_mode(stat.st_mode) != FileType::Directory;
        if names_a_folder && self.files.stat(path.clone(), true).is_ok_and(is_other) {
            return Err(Errno::NOTDIR.into());
        }
        Ok(path)
    }

    fn file(&self, file: &Handle) -> Result<Arc<OpenFile>> {
        match self.table.get(file)? {
            Descriptor::File(file) => Ok(file.clone()),
            _ => Err(Errno::ISDIR.into()),
        }
    }

    fn stat_of(&self, handle: &Handle) -> Result<Stat> {
        match self.table.get(handle)? {
            Descriptor::File(file) => {
                let stat = rustix::fs::fstat(&file.file)?;
                // Opening it to read has marked the conversation already.
                if stat.st_size > 0 && file.writes_an_original() {
                    self.gate.mark_private();
                }
                Ok(stat)
            }
            _ => Ok(self.files.stat(self.path(handle, ".")?, true)?),
        }
    }

    fn writer(&mut self, file: &Handle, offset: Option<u64>) -> Result<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(FileWriter {
            file: self.file(file)?,
            offset,
        });
        Ok(self.table.push(stream)?)
    }

    fn refuse_link(&self, folder: &Handle, path: &str) -> Result<()> {
        let action = Action::Write {
            path: self.path(folder, path)?,
        };
        Err(self
            .gate
            .refuse(action, "tools cannot make links", None)
            .into())
    }
}

fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

impl super::preopens::Host for State {
    fn get_directories(&mut self) -> Result<Vec<(Handle, String)>> {
        Ok(vec![(
            self.table.push(Descriptor::Preopen)?,
            "/".to_owned(),
        )])
    }
}

impl types::Host for State {
    /// An error of the system's goes to the guest. Any other, or a call that must end, traps.
    fn convert_error_code(&mut self, error: wasmtime::Error) -> Result<ErrorCode> {
        let error = match error.downcast::<Errno>() {
            Ok(errno) => errno.into(),
            Err(error) => error.downcast::<io::Error>()?,
        };
        if self.files.ends_the_call(&error) {
            return Err(error.into());
        }
        Ok(error_code(&error))
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().map(error_code))
    }
}

impl types::HostDescriptor for State {
    fn open_at(
        &mut self,
        folder: Handle,
        path_flags: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> Result<Handle> {
        let how = How {
            follow: follows(path_flags),
            read: flags.contains(DescriptorFlags::READ),
            write: flags.contains(DescriptorFlags::WRITE),
            create: open.contains(OpenFlags::CREATE),
            exclusive: open.contains(OpenFlags::EXCLUSIVE),
            truncate: open.contains(OpenFlags::TRUNCATE),
            folder: open.contains(OpenFlags::DIRECTORY),
        };
        let descriptor = self.files.open(self.path(&folder, &path)?, how)?;
        Ok(self.table.push(descriptor)?)
    }

    fn read_via_stream(&mut self, file: Handle, offset: u64) -> Result<Resource<DynInputStream>> {
        let stream: DynInputStream = Box::new(FileReader {
            file: self.file(&file)?,
            offset,
        });
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, file: Handle, offset: u64) -> Result<Resource<DynOutputStream>> {
        self.writer(&file, Some(offset))
    }

    fn append_via_stream(&mut self, file: Handle) -> Result<Resource<DynOutputStream>> {
        self.writer(&file, None)
    }

    fn read(&mut self, file: Handle, length: u64, offset: u64) -> Result<(Vec<u8>, bool)> {
        let file = self.file(&file)?;
        let bytes = file.read_at(offset, length)?;
        let is_at_end = file.ends_at(offset, bytes.len() as u64, length);
        Ok((bytes, is_at_end))
    }

    fn write(&mut self, file: Handle, bytes: Vec<u8>, offset: u64) -> Result<u64> {
        self.file(&file)?.write_at(Some(offset), &bytes)?;
        Ok(bytes.len() as u64)
    }

    fn set_size(&mut self, file: Handle, size: u64) -> Result<()> {
        Ok(self.file(&file)?.set_length(size)?)
    }

    fn set_times(
        &mut self,
        handle: Handle,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> Result<()> {
        match self.table.get(&handle)? {
            Descriptor::File(file) => Ok(file.set_times(&timestamps(accessed, modified))?),
            _ => Ok(()),
        }
    }

    /// A folder's times are left as they are: every change in it moves them anyway.
    fn set_times_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> Result<()> {
        let how = How {
            follow: follows(flags),
            write: true,
            ..How::default()
        };
        match self.files.open(self.path(&folder, &path)?, how) {
            Ok(Descriptor::File(file)) => Ok(file.set_times(&timestamps(accessed, modified))?),
            Err(error) if error.kind() != io::ErrorKind::IsADirectory => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn sync(&mut self, handle: Handle) -> Result<()> {
        match self.table.get(&handle)? {
            Descriptor::File(file) if file.is_writable() => Ok(file.file.sync_data()?),
            _ => Ok(()),
        }
    }

    fn sync_data(&mut self, handle: Handle) -> Result<()> {
        self.sync(handle)
    }

    fn advise(&mut self, _: Handle, _: u64, _: u64, _: Advice) -> Result<()> {
        Ok(())
    }

    fn get_flags(&mut self, handle: Handle) -> Result<DescriptorFlags> {
        let flag = |is_set, flag| {
            if is_set {
                flag
            } else {
                DescriptorFlags::empty()
            }
        };
        Ok(match self.table.get(&handle)? {
            Descriptor::File(file) => {
                flag(file.readable, DescriptorFlags::READ)
                    | flag(file.is_writable(), DescriptorFlags::WRITE)
            }
            _ => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        })
    }

    fn get_type(&mut self, handle: Handle) -> Result<DescriptorType> {
        Ok(match self.table.get(&handle)? {
            Descriptor::File(_) => DescriptorType::RegularFile,
            _ => DescriptorType::Directory,
        })
    }

    fn stat(&mut self, handle: Handle) -> Result<DescriptorStat> {
        Ok(descriptor_stat(&self.stat_of(&handle)?))
    }

    fn stat_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
    ) -> Result<DescriptorStat> {
        Ok(descriptor_stat(
            &self
                .files
                .stat(self.path(&folder, &path)?, follows(flags))?,
        ))
    }

    fn metadata_hash(&mut self, handle: Handle) -> Result<MetadataHashValue> {
        Ok(identity(&self.stat_of(&handle)?))
    }

    fn metadata_hash_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
    ) -> Result<MetadataHashValue> {
        let path = self.path(&folder, &path)?;
        Ok(identity(&self.files.identify(path, follows(flags))?))
    }

    fn is_same_object(&mut self, one: Handle, other: Handle) -> Result<bool> {
        Ok(no_links::is_same_file(
            &self.stat_of(&one)?,
            &self.stat_of(&other)?,
        ))
    }

    fn read_directory(&mut self, folder: Handle) -> Result<Resource<Listing>> {
        let listing = self.files.list(self.path(&folder, ".")?)?;
        Ok(self.table.push(listing)?)
    }

    fn readlink_at(&mut self, folder: Handle, path: String) -> Result<String> {
        Ok(self.files.read_link(self.path(&folder, &path)?)?)
    }

    fn create_directory_at(&mut self, folder: Handle, path: String) -> Result<()> {
        Ok(self.files.create_folder(self.path(&folder, &path)?)?)
    }

    fn remove_directory_at(&mut self, folder: Handle, path: String) -> Result<()> {
        Ok(self.files.remove_folder(self.path(&folder, &path)?)?)
    }

    fn unlink_file_at(&mut self, folder: Handle, path: String) -> Result<()> {
        Ok(self.files.remove_file(self.path(&folder, &path)?)?)
    }

    fn rename_at(
        &mut self,
        folder: Handle,
        path: String,
        new_folder: Handle,
        new_path: String,
    ) -> Result<()> {
        Ok(self.files.rename(
            self.path(&folder, &path)?,
            self.path(&new_folder, &new_path)?,
        )?)
    }

    fn link_at(
        &mut self,
        _: Handle,
        _: PathFlags,
        _: String,
        folder: Handle,
        path: String,
    ) -> Result<()> {
        self.refuse_link(&folder, &path)
    }

    fn symlink_at(&mut self, folder: Handle, _: String, path: String) -> Result<()> {
        self.refuse_link(&folder, &path)
    }

    fn drop(&mut self, handle: Handle) -> Result<()> {
        self.table.delete(handle)?;
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for State {
    fn read_directory_entry(
        &mut self,
        listing: Resource<Listing>,
    ) -> Result<Option<DirectoryEntry>> {
        let entry = self.table.get_mut(&listing)?.next()?;
        Ok(entry.map(|(name, kind)| DirectoryEntry {
            type_: descriptor_type(kind),
            name,
        }))
    }

    fn drop(&mut self, listing: Resource<Listing>) -> Result<()> {
        self.table.delete(listing)?;
        Ok(())
    }
}
