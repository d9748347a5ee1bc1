//! The installed components: an index, and files named by the hash of what they hold.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::describe::Description;
use super::servers::StoredServer;
use super::stored;
use crate::config::{Home, write_atomically};
use crate::trusted::damage::{DAMAGED, set_aside};
use crate::trusted::policy::Allowance;
use crate::trusted::sandbox::{Code, Source};
use crate::trusted::sync::lock;

const INDEX: &str = "installed.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    /// The component came from this file or OCI reference, or is the server at this address.
    pub source: String,
    /// This is the hash of the content that the user approved.
    pub sha256: String,
    /// This is the hash of the code that runs, which differs for a preview 1 module. For a server,
    /// it is the hash of its address and definitions.
    pub component_sha256: String,
    /// This is the hash of the approved description, which is all that a model is ever told.
    pub description_sha256: String,
    pub tools: Vec<String>,
    pub allowance: Allowance,
    /// Calls on record from before this were to another tool of the same name.
    pub added: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<StoredServer>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub components: BTreeMap<String, Installed>,
}

impl Index {
    pub fn server(&self, name: Option<&str>) -> Option<&StoredServer> {
        self.components.get(name?)?.server.as_ref()
    }

    pub fn with_tool(&self, tool: &str) -> Option<(&String, &Installed)> {
        self.components
            .iter()
            .find(|(_, installed)| installed.tools.iter().any(|name| name == tool))
    }
}

pub struct ToolStore {
    data: PathBuf,
    index: PathBuf,
    content: PathBuf,
    /// The parsed index is cached, since every tool's grants are looked up in it.
    parsed: Mutex<Option<(IndexStamp, Arc<Index>)>>,
    descriptions: Mutex<HashMap<String, Arc<Description>>>,
}

/// The index is always replaced whole, so a change shows as another inode and time.
type IndexStamp = Option<(u64, u64, i64, i64)>;

impl ToolStore {
    pub fn new(home: &Home) -> Self {
        let folder = home.data.join("tools");
        Self {
            data: home.data.clone(),
            index: folder.join(INDEX),
            content: folder.join("content"),
            parsed: Mutex::default(),
            descriptions: Mutex::default(),
        }
    }

    pub fn index(&self) -> Result<Arc<Index>> {
        let found = self.index.metadata().ok();
        let stamp = found.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let mut parsed = lock(&self.parsed);
        if let Some((_, index)) = parsed.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(index.clone());
        }
        let index: Arc<Index> = Arc::new(stored::read_or_start_anew(&self.index)?);
        *parsed = Some((stamp, index.clone()));
        Ok(index)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut Index) -> Result<R>) -> Result<R> {
        stored::change(&self.index, change)
    }

    /// Call this only inside `change`, whose lock keeps `sweep` away until the index names the
    /// file.
    pub fn put(&self, bytes: &[u8]) -> Result<String> {
        let sha256 = format!("{:x}", Sha256::digest(bytes));
        write_atomically(&self.content.join(&sha256), bytes)?;
        Ok(sha256)
    }

    /// Deletes the content that no component uses any more. An index that was set aside may use all of it.
    pub fn sweep(&self) -> Result<()> {
        let mut damaged = fs::read_dir(self.data.join(DAMAGED)).into_iter().flatten();
        if damaged.any(|it| it.is_ok_and(|it| it.file_name().to_string_lossy().ends_with(INDEX))) {
            return Ok(());
        }
        self.change(|index| {
            fs::create_dir_all(&self.content)?;
            for entry in fs::read_dir(&self.content)? {
                let path = entry?.path();
                let is_used = index.components.values().any(|installed| {
                    path.ends_with(&installed.component_sha256)
                        || path.ends_with(&installed.description_sha256)
                });
                if !is_used {
                    fs::remove_file(path)?;
                }
            }
            Ok(())
        })
    }

    pub fn description(&self, installed: &Installed) -> Result<Arc<Description>> {
        let sha256 = &installed.description_sha256;
        let mut known = lock(&self.descriptions);
        if let Some(description) = known.get(sha256) {
            return Ok(description.clone());
        }
        let description = stored::decode(&self.checked(installed, sha256)?)?;
        Ok(known.entry(sha256.clone()).or_insert(description).clone())
    }

    /// Says what is damaged, and sets it aside.
    pub fn examine(&self) -> Result<Vec<String>> {
        let mut findings = Vec::from_iter(stored::set_aside_if_damaged::<Index>(&self.index)?);
        for installed in self.index()?.components.values() {
            let code = Some(&installed.component_sha256).filter(|_| installed.server.is_none());
            for sha256 in code.into_iter().chain([&installed.description_sha256]) {
                let error = self.checked(installed, sha256).err();
                findings.extend(error.map(|error| format!("{error:#}")));
            }
        }
        Ok(findings)
    }

    /// Reads content, and sets it aside unless it still has its hash.
    fn checked(&self, installed: &Installed, sha256: &str) -> Result<Vec<u8>> {
        let path = self.content.join(sha256);
        let fault = match fs::read(&path) {
            Ok(bytes) if hex::encode(Sha256::digest(&bytes)) == sha256 => return Ok(bytes),
            Ok(_) => format!(
                "damaged, and is now in {}",
                set_aside(&path, &self.data)?.display()
            ),
            Err(error) if error.kind() == ErrorKind::NotFound => "missing".to_owned(),
            Err(error) => format!("unreadable ({error})"),
        };
        bail!(
            "{} is {fault}; run `hotcell tool remove {}`, and add {} again",
            path.display(),
            installed.tools.first().map_or("NAME", String::as_str),
            installed.source
        )
    }

    pub fn code(&self, installed: &Installed) -> Code {
        let sha256 = installed.component_sha256.clone();
        Code {
            source: Source::File(self.content.join(&sha256)),
            sha256,
        }
    }
}
