//! What the file policy needs to know about the disk.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;
use std::{env, fs, io};

use crate::trusted::policy::{Access, FilePolicy, Grants, List, list_of};
use crate::trusted::sandbox::resolve::{Trail, trail};
use crate::trusted::sandbox::resolve_path;
use crate::trusted::sync::lock;
use crate::trusted::{Home, SecretSource, SecretSources};

/// A folder changed this recently could change again without its time moving.
const TIME_GRAIN: Duration = Duration::from_millis(100);
/// The same, on a file system that keeps whole seconds.
const COARSE_TIME_GRAIN: Duration = Duration::from_secs(2);
/// How far below the workspace a repository is looked for, in case its config points out of it.
const CHECKOUT_DEPTH: usize = 3;
/// The config's folders that the host loads from, and how many folders deep it goes in each.
const LOADED_FOLDERS: [(&str, usize); 3] = [("skills", 4), ("archive", 5), ("prompts", 16)];

pub struct DiskLayout {
    home: Home,
    secret_files: Vec<PathBuf>,
    own: OnceLock<Vec<PathBuf>>,
    listed_links: Mutex<HashMap<PathBuf, ListedLinks>>,
    checkouts: Mutex<HashMap<PathBuf, Arc<[PathBuf]>>>,
}

struct ListedLinks {
    changed: (i64, i64),
    names: Vec<PathBuf>,
}

impl DiskLayout {
    pub fn new(home: &Home, secrets: &SecretSources) -> Self {
        let file = |source: &SecretSource| match source {
            SecretSource::File(path) => Some(home.expand(path)),
            SecretSource::Command(_) => None,
        };
        Self {
            home: home.clone(),
            secret_files: secrets.values().filter_map(file).collect(),
            own: OnceLock::new(),
            listed_links: Mutex::default(),
            checkouts: Mutex::default(),
        }
    }

    pub fn policy(&self, grants: &Grants, workspace: &Path) -> FilePolicy {
        let mut grants = grants.clone();
        if is_read_only_workspace(workspace) {
            grants.workspace = grants.workspace.min(Some(Access::Read));
        }
        let mut own = Cow::from(self.own());
        // The user may have linked a skill since the start, and the next conversation loads it.
        let mut skills = Vec::new();
        if grants.can_write() {
            own.to_mut()
                .extend(linked_paths(&self.home.config, &mut skills));
        }
        // A link can make a skill of any folder, even of the config's own.
        let config = || resolve_path(&self.home.config, Path::new(""));
        skills.retain(|skill| {
            grants.reads_skills && config().is_ok_and(|config| !config.starts_with(skill))
        });
        FilePolicy::new(&grants, workspace, &own, &self.aliases(workspace)).with_skills(skills)
    }

    pub fn own(&self) -> &[PathBuf] {
        self.own.get_or_init(|| self.own_paths())
    }

    fn own_paths(&self) -> Vec<PathBuf> {
        let Home {
            config,
            data,
            cache,
            root,
        } = self.home.clone();
        let mut own = linked_paths(&config, &mut Vec::new());
        let paths = [config, data, cache]
            .into_iter()
            .chain(root)
            .chain(env::current_exe());
        for path in paths.chain(self.secret_files.iter().cloned()) {
            if let Ok(trail) = trail(&path) {
                own.push(trail.real);
                own.extend(trail.links);
            }
        }
        own.sort();
        own.dedup();
        own
    }

    /// Where the listed symlinks in the workspace's root lead.
    fn aliases(&self, workspace: &Path) -> Vec<(PathBuf, List)> {
        let mut aliases = Vec::new();
        for name in self.listed_links(workspace) {
            if let (Some(list), Ok(trail)) = (list_of(&name), trail(&workspace.join(&name))) {
                aliases.extend(
                    trail
                        .links
                        .into_iter()
                        .chain([trail.real])
                        .map(|path| (path, list)),
                );
            }
        }
        aliases
    }

    /// The root is read again only when it has changed.
    fn listed_links(&self, workspace: &Path) -> Vec<PathBuf> {
        let Ok(root) = fs::metadata(workspace) else {
            return Vec::new();
        };
        let changed = (root.ctime(), root.ctime_nsec());
        if let Some(known) = lock(&self.listed_links)
            .get(workspace)
            .filter(|known| known.changed == changed)
        {
            return known.names.clone();
        }
        let names: Vec<PathBuf> = entries(workspace)
            .filter(|entry| is_symlink(entry) || entry.file_name() == ".github")
            .map(|entry| match entry.file_name() {
                name if name == ".github" => PathBuf::from(".github/workflows"),
                name => name.into(),
            })
            .filter(|name| list_of(name).is_some())
            .collect();
        let grain = if root.ctime_nsec() == 0 {
            COARSE_TIME_GRAIN
        } else {
            TIME_GRAIN
        };
        if is_older_than(&root, grain) {
            lock(&self.listed_links).insert(
                workspace.to_owned(),
                ListedLinks {
                    changed,
                    names: names.clone(),
                },
            );
        }
        names
    }

    /// Looked for once, since no tool can add or move one without a yes.
    pub fn nested_checkouts(&self, workspace: &Path) -> Arc<[PathBuf]> {
        let find = || {
            let (mut found, mut level) = (Vec::new(), vec![workspace.to_owned()]);
            for _ in 0..CHECKOUT_DEPTH {
                level = (level.iter().flat_map(|folder| entries(folder)))
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .filter(|entry| {
                        !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
                    })
                    .map(|entry| entry.path())
                    .collect();
                let has_git = |folder: &&PathBuf| folder.join(".git").symlink_metadata().is_ok();
                found.extend(level.iter().filter(has_git).cloned());
            }
            found.into()
        };
        let mut known = lock(&self.checkouts);
        known
            .entry(workspace.to_owned())
            .or_insert_with(find)
            .clone()
    }

    /// A folder for one call, in the cache, where no other call can reach it.
    pub fn spare_folder(&self) -> io::Result<tempfile::TempDir> {
        let parent = resolve_path(&self.home.cache, Path::new("scratch"))?;
        fs::create_dir_all(&parent)?;
        tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
    }
}

/// `/`, the home folder and all between are too much to give away by starting there.
pub fn is_read_only_workspace(workspace: &Path) -> bool {
    static USER_HOME: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| resolve_path(&env::home_dir()?, Path::new("")).ok());
    workspace.parent().is_none()
        || USER_HOME
            .as_ref()
            .is_some_and(|home| home.starts_with(workspace))
}

/// People keep settings, prompts and skills in a repository of dotfiles, and link to them.
/// This gives each such link, where it leads, and the links on the way. It adds the real folder of
/// each skill to `skills`.
fn linked_paths(config: &Path, skills: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut paths, mut seen) = (Vec::new(), HashSet::new());
    let mut folders = vec![(config.to_owned(), 0, false)];
    while let Some((folder, depth, is_in_skills)) = folders.pop() {
        for entry in entries(&folder) {
            let (mut path, name) = (entry.path(), entry.file_name());
            let depth = match LOADED_FOLDERS.iter().find(|(loaded, _)| name == *loaded) {
                Some((_, deepest)) if folder == config => deepest + 1,
                _ => depth,
            };
            // Links inside a skill are not followed, and a skill may hold thousands of files.
            let is_entered = depth > 0
                && name != ".git"
                && (name == "skills" || name == "prompts" || !is_skill(&path));
            if is_symlink(&entry)
                && let Ok(Trail { real, links }) = trail(&path)
            {
                paths.extend(links);
                paths.push(real.clone());
                path = real;
            }
            if is_entered && path.is_dir() && seen.insert((path.clone(), depth)) {
                let is_in_skills = is_in_skills || (folder == config && name == "skills");
                folders.push((path, depth - 1, is_in_skills));
            } else if is_in_skills && !is_entered && is_skill(&path) {
                skills.extend(resolve_path(&path, Path::new("")));
            }
        }
    }
    paths
}

fn is_skill(folder: &Path) -> bool {
    let main = folder.join("SKILL.md").symlink_metadata();
    main.is_ok_and(|found| found.is_file())
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_symlink(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

fn is_older_than(found: &fs::Metadata, age: Duration) -> bool {
    found
        .modified()
        .is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
