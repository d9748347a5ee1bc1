//! Which of the machine's programs a jail is shown, and what is left out of them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::trusted::policy::{List, list_of};
use crate::trusted::sandbox::resolve::trail;
use crate::trusted::sandbox::{Gate, is_read_only_workspace, no_links};

pub const SYSTEM: [&str; 7] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
];
const NOT_PROGRAMS: [&str; 5] = [
    "/usr/src",
    "/usr/home",
    "/usr/local/src",
    "/usr/local/var",
    "/usr/local/etc",
];
/// All that is shown of `/etc`, by the start of a name.
const SETTINGS: [&str; 11] = [
    "alternatives",
    "fonts",
    "java",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "os-release",
    "perl",
    "protocols",
    "python3",
    "services",
];
/// Toolchains that `PATH` reaches only through links or shims: a variable that moves one, and where
/// it is in the home folder.
pub const HOMES: [(&str, &str); 14] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("VOLTA_HOME", ".volta"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("UV_TOOL_DIR", ".local/share/uv/tools"),
    ("", ".local/share/pipx/venvs"),
    ("", ".local/pipx/venvs"),
    ("", ".local/lib/node_modules"),
    ("", ".npm-global"),
    ("", ".sdkman/candidates"),
    ("", ".ghcup"),
];
/// Download caches, in the home folder.
pub const CACHES: [&str; 6] = [
    ".cargo/registry",
    ".cargo/git",
    ".npm/_cacache",
    ".cache/pip",
    "go/pkg/mod",
    ".m2/repository",
];
/// With one of these beside a `bin` on `PATH`, the folder above is one toolchain's installation.
const MARKERS: [&str; 6] = [
    "conda-meta",
    "include/node",
    "lib/rustlib",
    "pkg/tool",
    "lib/jvm.cfg",
    "Cellar",
];
/// Where a version manager keeps its installations: a folder, and how many levels below it.
const INSTALLATIONS: [(&str, usize); 4] = [
    ("", 0),
    ("versions", 1),
    ("installs", 2),
    ("tools/image", 2),
];
/// Where an installation keeps tokens.
const CREDENTIALS: [&str; 9] = [
    "etc/npmrc",
    "etc/gitconfig",
    "etc/pip.conf",
    "lib/node_modules/npm/npmrc",
    "pip.conf",
    ".condarc",
    "condarc",
    "credentials",
    "credentials.toml",
];

/// A folder that is shown read-only, less some paths in it.
pub struct ToolchainFolder {
    pub path: PathBuf,
    pub absent: Vec<PathBuf>,
}

pub fn writable_by_tools(gate: &Gate) -> Vec<PathBuf> {
    let (mut writable, workspace) = (gate.grants().write.clone(), &gate.scope().workspace);
    // The home folder holds the user's own programs, and as a workspace it is read-only.
    writable.extend((!is_read_only_workspace(workspace)).then(|| workspace.clone()));
    writable
}

/// Where a path leads, unless a tool could have had a say in that.
pub fn out_of_reach(path: &Path, writable: &[PathBuf]) -> Option<PathBuf> {
    let trail = trail(path).ok().filter(|_| path.is_absolute())?;
    let is_writable = |path: &PathBuf| writable.iter().any(|root| path.starts_with(root));
    let is_in_reach = trail.links.iter().chain([&trail.real]).any(is_writable);
    (!is_in_reach).then_some(trail.real)
}

pub fn path_entries() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// For a program that runs outside the jail. An active `.venv` puts the workspace first on `PATH`.
pub fn find_program(name: &str, writable: &[PathBuf]) -> Option<PathBuf> {
    let mut places = path_entries().into_iter().map(|folder| folder.join(name));
    places.find(|path| is_program(path) && out_of_reach(path, writable).is_some())
}

pub fn home_of(variable: &str, default: &str) -> Option<PathBuf> {
    let moved = Some(variable)
        .filter(|name| !name.is_empty())
        .and_then(env::var_os);
    (moved.map(PathBuf::from)).or_else(|| Some(env::home_dir()?.join(default)))
}

pub fn cache_at(name: &str) -> Option<PathBuf> {
    match name.strip_prefix(".cargo/") {
        Some(rest) => Some(home_of("CARGO_HOME", ".cargo")?.join(rest)),
        None => home_of("", name),
    }
}

pub fn settings() -> Vec<PathBuf> {
    let is_shown = |name: &str| SETTINGS.iter().any(|start| name.starts_with(start));
    let names = names_in(Path::new("/etc")).filter(|name| name.to_str().is_some_and(is_shown));
    let paths = names.map(|name| Path::new("/etc").join(name));
    paths.filter(|path| path.exists()).collect()
}

/// What may lie among the system's programs, and is none: people's projects, data and tokens.
pub fn private_in_system() -> Vec<PathBuf> {
    let cargo = home_of("CARGO_HOME", ".cargo").unwrap_or_default();
    let bin_above = |entry: PathBuf| Some(entry.parent()?.to_owned());
    let mut prefixes = Vec::from_iter(path_entries().into_iter().filter_map(bin_above));
    prefixes.extend(["/usr".into(), "/usr/local".into(), cargo.clone()]);
    prefixes.retain(|prefix| prefix.starts_with("/usr"));
    let files = prefixes
        .iter()
        .flat_map(|prefix| CREDENTIALS.map(|name| prefix.join(name)));
    files
        .chain([cargo.join("config.toml"), cargo.join("config")])
        .chain(NOT_PROGRAMS.map(PathBuf::from))
        .collect()
}

/// No folder that it gives is inside another, or among the system's.
pub fn find(writable: &[PathBuf]) -> Vec<ToolchainFolder> {
    let resolve = |path: &Path| out_of_reach(path, writable).filter(|real| real.is_dir());
    // A folder that holds this one holds all that the user has.
    let private = env::home_dir().and_then(|home| out_of_reach(&home, &[]));
    let private = private.unwrap_or_default().join(".local");
    let homes = HOMES
        .iter()
        .filter_map(|(variable, default)| home_of(variable, default));
    let mut whole = Vec::from_iter(homes.filter_map(|path| resolve(&path)));
    // `pip install --user` puts its packages here.
    let libraries = private.join("lib");
    let pythons = names_in(&libraries).filter(|name| name.to_string_lossy().starts_with("python"));
    whole.extend(pythons.filter_map(|name| resolve(&libraries.join(name))));
    let mut found = Vec::new();
    for bin in path_entries().iter().filter_map(|entry| resolve(entry)) {
        let above = bin.parent().filter(|above| {
            (bin.ends_with("bin") || bin.ends_with("shims")) && !private.starts_with(above)
        });
        match above.map(|above| (above, |name: &str| above.join(name).exists())) {
            _ if is_system(&bin) || whole.iter().any(|home| bin.starts_with(home)) => {}
            Some((above, has)) if bin.ends_with("shims") && has("versions") => {
                whole.push(above.to_owned())
            }
            Some((above, has)) if MARKERS.into_iter().any(&has) => whole.push(above.to_owned()),
            // People make a virtual environment in a project's own folder, too.
            Some((above, has)) if has("pyvenv.cfg") => {
                let parts = ["bin", "lib", "lib64", "include", "pyvenv.cfg"];
                found.push(only(above, |path| {
                    parts.iter().any(|part| path.ends_with(part))
                }));
            }
            _ => found.push(only(&bin, is_program)),
        }
    }
    for path in whole {
        let mut folder = only(&path, |_| true);
        for (start, levels) in INSTALLATIONS {
            let mut prefixes = vec![PathBuf::from(start)];
            for _ in 0..levels {
                let inside = |prefix: &PathBuf| {
                    Vec::from_iter(names_in(&path.join(prefix)).map(|name| prefix.join(name)))
                };
                prefixes = prefixes.iter().flat_map(inside).collect();
            }
            let files = prefixes
                .iter()
                .flat_map(|prefix| CREDENTIALS.map(|name| prefix.join(name)));
            // A version's other names are links to it.
            let is_there = |name: &PathBuf| {
                no_links::stat(&path.join(name)).is_ok_and(|found| found.is_some())
            };
            folder.absent.extend(files.filter(is_there));
        }
        found.insert(0, folder);
    }
    found.retain(|folder| !is_system(&folder.path) && !private.starts_with(&folder.path));
    found.sort_by(|one, other| one.path.cmp(&other.path));
    found.dedup_by(|inner, outer| {
        let Ok(rest) = inner.path.strip_prefix(&outer.path) else {
            return false;
        };
        let is_covered = !outer.absent.iter().any(|name| rest.starts_with(name));
        if is_covered {
            let secret = inner.absent.iter().filter(|name| is_secret(name));
            outer.absent.extend(secret.map(|name| rest.join(name)));
        }
        is_covered
    });
    found
}

pub fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

pub fn is_secret(path: &Path) -> bool {
    list_of(path) == Some(List::Hidden) || CREDENTIALS.iter().any(|name| path.ends_with(name))
}

fn only(folder: &Path, is_shown: impl Fn(&Path) -> bool) -> ToolchainFolder {
    let absent = names_in(folder).filter(|name| is_secret(name) || !is_shown(&folder.join(name)));
    ToolchainFolder {
        path: folder.to_owned(),
        absent: absent.collect(),
    }
}

fn is_program(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

fn names_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into())
}
