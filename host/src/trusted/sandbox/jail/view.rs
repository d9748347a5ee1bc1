//! What a jail sees of the disk, as bubblewrap's mounts. Every folder that is not the system's is
//! an overlay, through which no socket can be reached and no write lands.

mod granted;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{env, io};

use anyhow::{Result, ensure};

pub use granted::GrantedLayer;

use super::layers::{self, Layers};
use super::volatile::VolatileOverlay;
use super::{Program, hidden, toolchains};
use crate::trusted::policy::FilePolicy;
use crate::trusted::sandbox::journal::{Time, changed_at};
use crate::trusted::sandbox::{Gate, no_links};

/// `HOME` has the path of the user's own, so that builds inside and outside agree. This one is for
/// when that path is taken.
const SPARE_HOME: &str = "/run/home";
const ETC_BYTES: &str = "4194304";

pub struct JailView {
    pub layers: Layers,
    pub granted: Vec<GrantedLayer>,
    /// By the disk's clock. Whatever has changed since, the program may not have seen.
    pub started: Time,
    pub home: PathBuf,
    policy: FilePolicy,
    start_folder: PathBuf,
    /// The arguments of each mount, by its place. A folder thus comes before what is inside it.
    mounts: BTreeMap<PathBuf, Vec<OsString>>,
    /// The other way to mount some of them, by place.
    pub volatile: BTreeMap<PathBuf, VolatileOverlay>,
    /// Remounted read-only once all is in place.
    read_only: Vec<PathBuf>,
    /// The system's and the toolchains' paths.
    programs: Vec<PathBuf>,
    /// hotcell's own paths, and the others that are kept out of `programs`.
    own: Vec<PathBuf>,
    /// Where `HOME` and the download caches last from one jail to the next.
    store: PathBuf,
    /// Each layer that is kept, and where. `HOME`'s is the last.
    kept: Vec<(PathBuf, PathBuf)>,
    /// What was made in `HOME`'s layer only to mount something on.
    mount_points: Vec<PathBuf>,
    /// A hidden file that has appeared since the start.
    revealed: Arc<OnceLock<PathBuf>>,
    _hidden_files_stay: Option<File>,
}

impl JailView {
    pub fn build(gate: &Gate, program: &Program) -> Result<Self> {
        let (shared, workspace) = (&gate.shared, &gate.scope().workspace);
        let policy = shared.layout.policy(gate.grants(), workspace);
        let is_granted = |path: &Path| policy.roots().any(|root| path.starts_with(root));
        ensure!(
            !is_granted(Path::new("/")),
            "it cannot hold all of /; work in a project's folder"
        );
        let home = (env::home_dir().and_then(|home| home.canonicalize().ok()))
            .filter(|home| {
                !is_granted(home) && home.parent().is_some() && home != Path::new("/tmp")
            })
            .unwrap_or(SPARE_HOME.into());
        // A server's own packages and scripts hold nothing hidden, and it may run for days.
        let may_hide = |root: &Path| root.is_dir() && !root.ends_with("node_modules");
        let _hidden_files_stay = policy
            .roots()
            .any(may_hide)
            .then(|| hidden::keep_hidden_files_still(gate));
        let layers = Layers::create(&shared.home)?;
        let mut view = Self {
            started: changed_at(&rustix::fs::stat(layers.folder())?),
            start_folder: if is_granted(workspace) {
                workspace
            } else {
                &home
            }
            .clone(),
            store: layers::private_folder(&layers::home_folder(&shared.home, &program.home))?,
            own: shared.layout.own().to_vec(),
            _hidden_files_stay: _hidden_files_stay.transpose()?,
            granted: Vec::new(),
            revealed: Arc::default(),
            mounts: BTreeMap::new(),
            volatile: BTreeMap::new(),
            read_only: Vec::new(),
            programs: Vec::new(),
            kept: Vec::new(),
            mount_points: Vec::new(),
            layers,
            policy,
            home,
        };
        File::open(&view.store)?.set_modified(SystemTime::now())?;
        let writable = toolchains::writable_by_tools(gate);
        view.add_system()?;
        view.add_toolchains(&writable)?;
        view.add_grants()?;
        view.add_home(&writable)?;
        // A server may keep its only copy of something in `HOME`.
        if program.is_server {
            view.volatile.clear();
        }
        Ok(view)
    }

    /// With `has_volatile`, those overlays have been mounted already.
    pub fn arguments(&self, tmp_bytes: u64, has_volatile: bool) -> Vec<OsString> {
        let basics = format!(
            "--proc /proc --dev /dev --size {tmp_bytes} --tmpfs /dev/shm --size {tmp_bytes} --tmpfs /tmp"
        );
        let mut arguments = Vec::from_iter(basics.split(' ').map(OsString::from));
        for (place, mount) in &self.mounts {
            match self.volatile.get(place).filter(|_| has_volatile) {
                Some(mounted) => arguments.extend(["--bind".into(), mounted.at.clone().into()]),
                None => arguments.extend(mount.iter().cloned()),
            }
            arguments.push(place.into());
        }
        let unbounded = ["/dev", "/"].map(PathBuf::from);
        for place in self.read_only.iter().chain(&unbounded) {
            arguments.extend(["--remount-ro".into(), place.into()]);
        }
        arguments.extend(["--chdir".into(), self.start_folder.clone().into()]);
        arguments
    }

    /// Whether the jail has the machine's own file at this path, outside the grants.
    pub fn shows_read_only(&self, path: &Path) -> bool {
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        is_in(&self.programs) && !is_in(&self.own) && !toolchains::is_secret(path)
    }

    /// Comes after the last process has ended.
    pub fn keep_home(&self) -> io::Result<()> {
        for point in self.mount_points.iter().rev() {
            // The program may have put a link on the way. A folder that it has filled stays.
            let _ = no_links::remove_folder(point).or_else(|_| no_links::remove_file(point));
        }
        let _one_at_a_time = layers::locked(&self.store)?;
        (self.kept.iter()).try_for_each(|(layer, into)| layers::merge(layer, into))
    }

    fn add_system(&mut self) -> io::Result<()> {
        // The first process fills it.
        self.mount(
            "/etc".as_ref(),
            &["--size", ETC_BYTES, "--tmpfs"].map(OsStr::new),
        );
        for path in toolchains::SYSTEM.map(Path::new) {
            match fs::read_link(path) {
                Ok(target) => self.mount(path, &["--symlink".as_ref(), target.as_ref()]),
                Err(_) if path.exists() => self.bind(path, path),
                Err(_) => {}
            }
            self.programs.push(path.to_owned());
        }
        for path in toolchains::settings() {
            self.bind(&path, &path);
            self.programs.push(path);
        }
        let private = [toolchains::private_in_system(), self.own.clone()].concat();
        let mut private =
            Vec::from_iter(private.iter().filter_map(|path| path.canonicalize().ok()));
        private.retain(|path| toolchains::is_system(path) && !self.is_granted(path));
        private.sort();
        private.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in private {
            if !path.is_dir() {
                let blank = self.next_name("blank");
                fs::write(&blank, "")?;
                self.bind(&blank, &path);
            } else if path
                .read_dir()
                .is_ok_and(|mut names| names.next().is_some())
            {
                self.mount(&path, &["--tmpfs".as_ref()]);
                self.read_only.push(path.clone());
            }
            self.own.push(path);
        }
        Ok(())
    }

    fn add_toolchains(&mut self, writable: &[PathBuf]) -> io::Result<()> {
        for mut folder in toolchains::find(writable) {
            if self.is_granted(&folder.path)
                || self.own.iter().any(|own| folder.path.starts_with(own))
            {
                continue;
            }
            let own = self
                .own
                .iter()
                .filter_map(|own| own.strip_prefix(&folder.path).ok());
            folder.absent.extend(own.map(Path::to_owned));
            folder.absent.sort();
            folder
                .absent
                .dedup_by(|inner, outer| inner.starts_with(outer));
            let mask = self.next_name("mask");
            fs::create_dir(&mask)?;
            (folder.absent.iter()).try_for_each(|name| layers::white_out(&mask, name))?;
            let source = OsStr::new("--overlay-src");
            let words = [
                source,
                folder.path.as_ref(),
                source,
                mask.as_ref(),
                "--ro-overlay".as_ref(),
            ];
            self.mount(&folder.path, &words);
            self.programs.push(folder.path);
        }
        Ok(())
    }

    fn add_home(&mut self, writable: &[PathBuf]) -> io::Result<()> {
        for name in toolchains::CACHES {
            let cache =
                toolchains::cache_at(name).and_then(|at| toolchains::out_of_reach(&at, writable));
            let place = self.home.join(name);
            if let Some(cache) = cache.filter(|cache| cache.is_dir() && !self.is_granted(&place)) {
                self.add_kept(&place, Some(&cache), &name.replace('/', "-"))?;
            }
        }
        let home = self.home.clone();
        let layer = self.add_kept(&home, None, "home")?;
        // bubblewrap makes a missing mount point itself, and an earlier program may have left a link
        // on the way there. What is in the top layer wins over that.
        for place in self.mounts.keys().filter(|place| **place != home) {
            let Ok(name) = place.strip_prefix(&home) else {
                continue;
            };
            let mut point = layer.clone();
            for part in name {
                point.push(part);
                let is_file = point == layer.join(name) && place.is_file();
                if !point.exists() {
                    if is_file {
                        fs::write(&point, "")?
                    } else {
                        fs::create_dir(&point)?
                    }
                    self.mount_points.push(point.clone());
                }
            }
        }
        Ok(())
    }

    /// An overlay whose writes last, above the user's own folder if there is one. Gives its layer.
    fn add_kept(&mut self, place: &Path, users: Option<&Path>, name: &str) -> io::Result<PathBuf> {
        let kept = self.store.join(name);
        fs::create_dir_all(&kept)?;
        let lower = Vec::from_iter(users.into_iter().chain([kept.as_path()]));
        let layer = self.overlay(place, &lower)?;
        self.kept.push((layer.clone(), kept));
        Ok(layer)
    }

    /// `lower` starts with the lowest. Gives the layer that takes the writes.
    fn overlay(&mut self, place: &Path, lower: &[&Path]) -> io::Result<PathBuf> {
        let [layer, work, volatile] = ["layer", "work", "volatile"].map(|it| self.next_name(it));
        [&layer, &work, &volatile]
            .into_iter()
            .try_for_each(fs::create_dir)?;
        let sources = lower
            .iter()
            .flat_map(|source| ["--overlay-src".as_ref(), source.as_os_str()]);
        let words = sources.chain(["--overlay".as_ref(), layer.as_os_str(), work.as_os_str()]);
        self.mount(place, &Vec::from_iter(words));
        let overlay = VolatileOverlay {
            lower: lower.iter().map(PathBuf::from).collect(),
            layer: layer.clone(),
            work: volatile,
            at: work,
        };
        self.volatile.insert(place.to_owned(), overlay);
        Ok(layer)
    }

    fn bind(&mut self, source: &Path, place: &Path) {
        self.mount(place, &["--ro-bind".as_ref(), source.as_ref()]);
    }

    fn mount(&mut self, place: &Path, words: &[&OsStr]) {
        self.volatile.remove(place);
        self.mounts
            .insert(place.to_owned(), words.iter().map(OsString::from).collect());
    }

    /// For the mount that is added next.
    fn next_name(&self, kind: &str) -> PathBuf {
        let number = self.mounts.len();
        self.layers.folder().join(format!("{number}-{kind}"))
    }

    fn is_granted(&self, path: &Path) -> bool {
        self.policy.roots().any(|root| path.starts_with(root))
    }
}
