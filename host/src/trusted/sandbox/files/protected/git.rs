//! Finds what git would read as config or run as a hook, whatever its name.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::fs::OFlags;

use super::git_config;
use crate::trusted::policy::{PathGrant, list_of};
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::{FoldedPaths, trail};

const CONFIG_BYTES: u64 = 16 << 20;
/// With these beside a `HEAD`, git takes a folder for a repository.
const SHAPE: [&str; 3] = ["objects", "refs", "commondir"];
/// What git obeys in a repository's folder.
pub const OBEYED: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];

/// What one call has learned. It holds for the whole call, since all that it was learned from
/// is protected.
#[derive(Default)]
pub struct GitFiles {
    /// All that is under one of them is protected too.
    places: FoldedPaths,
    /// Those of them that are hooks or config, wherever they lie.
    obeyed: FoldedPaths,
    /// Each whole repository's own folder, and its checkout.
    repositories: HashMap<PathBuf, PathBuf>,
    /// The folders that have a `.git`.
    checkouts: HashSet<PathBuf>,
    seen: HashSet<PathBuf>,
    global: Pointers,
}

/// The settings that lead to hooks. A relative one starts at the checkout.
#[derive(Clone, Default)]
struct Pointers {
    hooks: Vec<PathBuf>,
    checkouts: Vec<PathBuf>,
}

impl GitFiles {
    /// Starts from the user's own config and the repositories at and above `folders`.
    pub fn find<'a>(folders: impl Iterator<Item = &'a Path>) -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let path_in = |name| std::path::absolute(variable(name)?).ok();
        let in_home = |path| env::home_dir().map(|home| home.join(path));
        let configs = [
            Some("/etc/gitconfig".into()),
            in_home(".gitconfig"),
            in_home(".config/git/config"),
            path_in("XDG_CONFIG_HOME").map(|folder| folder.join("git/config")),
            path_in("GIT_CONFIG_GLOBAL"),
            path_in("GIT_CONFIG_SYSTEM"),
        ];
        let mut found = Self::default();
        found.global = found.read_configs(configs.into_iter().flatten().collect());
        for hooks in found.global.hooks.clone() {
            if hooks.is_absolute() {
                found.add_hooks(&hooks);
            }
        }
        if let Some(repository) = path_in("GIT_DIR")
            && let Ok(here) = env::current_dir()
        {
            found.add_repository(&repository, &here);
        }
        folders.for_each(|folder| found.look_at_and_above(folder));
        found
    }

    /// With `is_head`, `real` counts as one of git's files already.
    pub fn protects(&mut self, real: &Path, permit: PathGrant<'_>, is_head: bool) -> bool {
        self.look_at_and_above(real.parent().unwrap_or(real));
        let mut is_protected = false;
        for path in real.ancestors() {
            let is_gits = (is_head && path == real) || self.places.contains(path);
            // A grant that names `.husky` or a repository's folder covers the hooks in it.
            let is_listed = || {
                path.file_name()
                    .is_some_and(|name| list_of(name.as_ref()).is_some())
            };
            if permit.names(path) && (is_gits || is_listed()) {
                return false;
            }
            is_protected |= is_gits;
            // People keep worktrees inside a bare repository.
            if self.checkouts.contains(path) {
                break;
            }
        }
        is_protected
    }

    /// The rest of the path from the repository's folder that holds it, and its checkout, unless a hook or an include
    /// leads there. A `.git` that is not there yet counts, since making it needs a yes.
    pub fn name_in_repository<'a>(&self, real: &'a Path) -> Option<(&'a Path, PathBuf)> {
        let is_new = |folder: &Path| folder.ends_with(".git") && folder.symlink_metadata().is_err();
        let mut above = real.ancestors().skip(1);
        let repository =
            above.find(|folder| self.repositories.contains_key(*folder) || is_new(folder))?;
        let is_obeyed = real.ancestors().any(|path| self.obeyed.contains(path));
        let checkout = self.repositories.get(repository).map(PathBuf::as_path);
        let name = real.strip_prefix(repository).ok().filter(|_| !is_obeyed)?;
        Some((name, checkout.or(repository.parent())?.to_owned()))
    }

    pub fn has_any_under(&self, folder: &Path) -> bool {
        self.places.has_any_at_or_under(folder)
    }

    fn look_at_and_above(&mut self, folder: &Path) {
        for folder in folder.ancestors() {
            if !self.seen.insert(folder.to_owned()) {
                return;
            }
            let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
            if has(".git") {
                self.checkouts.insert(folder.to_owned());
                let git = folder.join(".git");
                self.add(&git);
                let named = read_pointer(&git, "gitdir: ").map(|path| folder.join(path));
                self.add_repository(&named.unwrap_or(git), folder);
            }
            if !is_valid_head(&folder.join("HEAD")) {
                continue;
            }
            if has("commondir") || (has("objects") && has("refs")) {
                self.add_repository(folder, folder);
            } else {
                for name in ["HEAD"].iter().chain(&SHAPE).chain(&OBEYED) {
                    self.add(&folder.join(name));
                }
            }
        }
    }

    fn add_repository(&mut self, repository: &Path, checkout: &Path) {
        let mut ahead = vec![(repository.to_owned(), checkout.to_owned())];
        while let Some((own, checkout)) = ahead.pop() {
            let common = read_pointer(&own.join("commondir"), "");
            let common = common.map_or(own.clone(), |path| own.join(path));
            for path in [&own, &common, &own.join("commondir")] {
                self.add(path);
            }
            self.add_hooks(&common.join("hooks"));
            let local = self.read_configs(vec![common.join("config"), own.join("config.worktree")]);
            let mut starts = vec![checkout.clone(), own.clone()];
            starts.extend(local.checkouts.iter().map(|path| own.join(path)));
            let checkout = local
                .checkouts
                .last()
                .map_or(checkout, |path| own.join(path));
            self.note_repository(&own, &checkout);
            self.note_repository(&common, &common);
            for hooks in [local.hooks, self.global.hooks.clone()].concat() {
                for start in &starts {
                    self.add_hooks(&start.join(&hooks));
                }
            }
            // A submodule's name may have slashes, so its repository can lie at any depth.
            let mut folders = vec![own.join("modules"), own.join("worktrees")];
            folders.retain(|folder| !folder.is_symlink());
            while let Some(folder) = folders.pop() {
                if !is_valid_head(&folder.join("HEAD")) {
                    folders.extend(entries(&folder, fs::FileType::is_dir));
                    continue;
                }
                let git = read_pointer(&folder.join("gitdir"), "").map(|path| folder.join(path));
                let checkout = git.as_deref().and_then(Path::parent).unwrap_or(&folder);
                ahead.push((folder.clone(), checkout.to_owned()));
            }
        }
    }

    /// A repository that is reached by its own folder, and not from a checkout, is given as its own checkout.
    fn note_repository(&mut self, folder: &Path, checkout: &Path) {
        if let (Ok(folder), Ok(checkout)) = (trail(folder), trail(checkout))
            && is_valid_head(&folder.real.join("HEAD"))
            && (folder.real != checkout.real || !self.repositories.contains_key(&folder.real))
        {
            self.repositories.insert(folder.real, checkout.real);
        }
    }

    fn read_configs(&mut self, mut files: Vec<PathBuf>) -> Pointers {
        let (mut found, mut done) = (Pointers::default(), HashSet::new());
        while let Some(file) = files.pop() {
            self.add_obeyed(&file);
            let Some(text) = read(&file, CONFIG_BYTES) else {
                continue;
            };
            // An include starts at the folder that the file was reached in, link or not.
            let Some(Ok(folder)) = file.parent().map(fs::canonicalize) else {
                continue;
            };
            if !done.insert(folder.join(file.file_name().unwrap_or_default())) {
                continue;
            }
            for (key, value) in git_config::settings(&text) {
                match (key.as_str(), expand(&value)) {
                    ("include.path" | "includeif.path", Some(path)) => {
                        files.push(folder.join(path))
                    }
                    ("core.hookspath" | "core.fsmonitor" | "init.templatedir", Some(path)) => {
                        found.hooks.push(path)
                    }
                    ("core.worktree", Some(path)) => found.checkouts.push(path),
                    _ => {}
                }
            }
        }
        found
    }

    /// A hook is often a link to a script in the checkout.
    fn add_hooks(&mut self, folder: &Path) {
        self.add_obeyed(folder);
        for link in entries(folder, fs::FileType::is_symlink) {
            self.add_obeyed(&link);
        }
    }

    fn add_obeyed(&mut self, path: &Path) {
        if let Ok(trail) = trail(path) {
            self.places.add(&trail);
            self.obeyed.add(&trail);
        }
    }

    fn add(&mut self, path: &Path) {
        if let Ok(trail) = trail(path) {
            self.places.add(&trail);
        }
    }
}

pub fn index_of(checkout: &Path) -> PathBuf {
    let git = checkout.join(".git");
    let repository = read_pointer(&git, "gitdir: ").map_or(git, |path| checkout.join(path));
    trail(&repository.join("index")).map_or(repository, |trail| trail.real)
}

pub fn is_obeyed_beside(head: &Path, path: &Path) -> bool {
    OBEYED
        .iter()
        .any(|name| path.starts_with(head.with_file_name(name)))
}

pub fn is_named_head(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("HEAD"))
}

/// No folder is a repository without such a file. Guarding that one file, and not the whole shape,
/// leaves no order of calls, rollbacks and undos that could complete a repository unasked.
pub fn is_valid_head(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => {
            fs::read_link(path).is_ok_and(|target| target.starts_with("refs"))
        }
        Ok(_) => read(path, 40).is_some_and(|text| {
            text.starts_with(b"ref:")
                || (text.len() == 40 && text.iter().all(u8::is_ascii_hexdigit))
        }),
        Err(_) => false,
    }
}

pub fn entries(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| is_wanted(&kind)))
        .map(|entry| entry.path())
        .collect()
}

/// The start of a regular file. A cloned repository chose what is there, so it may be a device.
fn read(path: &Path, most: u64) -> Option<Vec<u8>> {
    let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let file = no_links::open(&trail(path).ok()?.real, OFlags::RDONLY).ok()?;
    let mut bytes = Vec::with_capacity(found.len().min(most) as usize);
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The path that a file such as `.git` or `commondir` holds.
fn read_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read(file, CONFIG_BYTES)?;
    let mut path = text.strip_prefix(prefix.as_bytes())?;
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(OsStr::from_bytes(path).into())
}

/// `~NAME` is taken for the user's own home, as no other is likely to be in a grant.
fn expand(value: &[u8]) -> Option<PathBuf> {
    let value = value.strip_prefix(b":(optional)").unwrap_or(value);
    let path = Path::new(OsStr::from_bytes(value));
    Some(match value.first()? {
        b'~' => env::home_dir()?.join(path.iter().skip(1).collect::<PathBuf>()),
        _ => path.to_owned(),
    })
}
