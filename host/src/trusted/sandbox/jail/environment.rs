//! A jail's variables and its `/etc`: what toolchains need, and nothing else of the host's.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use anyhow::Result;

use super::proxy::{self, JailProxy};
use super::toolchains;
use super::view::JailView;
use crate::trusted::command::INHERITED;
use crate::trusted::expand_tilde;
use crate::trusted::sandbox::Gate;
use crate::trusted::sync::lock;

/// These name places that a jail has elsewhere, or not at all.
const NOT_INHERITED: [&str; 5] = [
    "SHELL",
    "TMPDIR",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "GOPATH",
];
const CERTIFICATES: &str = "ssl/certs/ca-certificates.crt";
const CERTIFICATE_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];
const FIXED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("NODE_USE_ENV_PROXY", "1"),
    // These would otherwise ask their registries, on their own, about newer versions and faults.
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
    ("npm_config_audit", "false"),
    ("GIT_CONFIG_SYSTEM", "/etc/gitconfig"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Otherwise `git status` rewrites the index.
    ("GIT_OPTIONAL_LOCKS", "0"),
];
/// The user's settings that git needs to commit as them, and to see the files as it does outside.
const GIT_SETTINGS: &str = r"^(user\.(name|email)|core\.(autocrlf|eol|excludesfile)|init\.defaultbranch|pull\.rebase|status\.showuntrackedfiles|filter\.lfs\..*)$";
/// No editor can open, and no background job outlives a command. Sample hooks would need a yes, and
/// so would noting a new branch's upstream in the config.
const GIT_DEFAULTS: &str = "[core]\neditor = true\nexcludesFile = /etc/gitignore\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n[branch]\nautoSetupMerge = false\n[init]\ntemplateDir = \n";

pub fn variables(view: &JailView, proxy: &JailProxy) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());
    for name in INHERITED
        .into_iter()
        .filter(|name| !NOT_INHERITED.contains(name))
    {
        env::var(name).ok().map(|value| set(name, &value));
    }
    // A jail has each folder where it really is, and none of the links that lead there.
    let real = |path: PathBuf| {
        Some(
            path.is_absolute()
                .then(|| path.canonicalize().ok())??
                .to_str()?
                .to_owned(),
        )
    };
    let path = Vec::from_iter(toolchains::path_entries().into_iter().filter_map(real));
    set("PATH", &path.join(":"));
    for (name, default) in toolchains::HOMES
        .into_iter()
        .filter(|(name, _)| !name.is_empty())
    {
        (toolchains::home_of(name, default).and_then(real)).map(|folder| set(name, &folder));
    }
    set("HOME", &view.home.to_string_lossy());
    for name in CERTIFICATE_VARIABLES {
        set(name, &format!("/etc/{CERTIFICATES}"));
    }
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        set(name, &format!("http://127.0.0.1:{}", proxy::PORT));
    }
    for name in ["no_proxy", "NO_PROXY"]
        .into_iter()
        .filter(|_| !proxy.takes_all_loopback)
    {
        set(name, &proxy::LOOPBACK.join(","));
    }
    for (name, value) in FIXED {
        set(name, value);
    }
    variables
}

/// The files to write in `/etc`, by name.
pub fn settings(gate: &Gate, view: &JailView, proxy: &JailProxy) -> Result<Vec<(String, String)>> {
    let (user, group) = (
        rustix::process::getuid().as_raw(),
        rustix::process::getgid().as_raw(),
    );
    let name = env::var("USER").unwrap_or_else(|_| "user".to_owned());
    let users_git = UsersGit::of(gate);
    let mut git = format!("{GIT_DEFAULTS}{}", users_git.settings);
    for secret in &gate.grants().secrets {
        // git sends the placeholder as its password, and the host swaps the value in.
        let answer = format!(
            "echo username=x-access-token; echo password=${}; :",
            secret.name
        );
        for scheme in ["https", "http"] {
            let host = secret.host();
            writeln!(
                git,
                "[credential \"{scheme}://{host}\"]\nhelper = \"!{answer}\""
            )?;
        }
    }
    let files = [
        (
            "passwd",
            &format!("{name}:x:{user}:{group}::{}:/bin/sh\n", view.home.display())[..],
        ),
        ("group", &format!("{name}:x:{group}:\n")),
        ("hosts", "127.0.0.1 localhost jail\n::1 localhost\n"),
        ("gitconfig", &git),
        ("gitignore", &users_git.ignored),
        (CERTIFICATES, proxy.certificate()),
    ];
    Ok(files
        .map(|(name, text)| (name.to_owned(), text.to_owned()))
        .into())
}

/// What is taken from the user's global git config.
#[derive(Default)]
struct UsersGit {
    settings: String,
    ignored: String,
}

impl UsersGit {
    /// git is asked once for a workspace. Only it can tell which `includeIf` applies there.
    fn of(gate: &Gate) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Arc<UsersGit>>> = Mutex::new(BTreeMap::new());
        let workspace = &gate.scope().workspace;
        if gate.grants().workspace.is_none() {
            return Arc::default();
        }
        let ask = || {
            Self::ask(workspace, &toolchains::writable_by_tools(gate))
                .unwrap_or_default()
                .into()
        };
        lock(&KNOWN)
            .entry(workspace.clone())
            .or_insert_with(ask)
            .clone()
    }

    fn ask(workspace: &Path, writable: &[PathBuf]) -> Option<Self> {
        let mut git = Command::new(toolchains::find_program("git", writable)?);
        git.args([
            "config",
            "--global",
            "--includes",
            "--null",
            "--get-regexp",
            GIT_SETTINGS,
        ]);
        let said = git
            .current_dir(workspace)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let mut found = Self::default();
        let mut ignore_file = toolchains::home_of("XDG_CONFIG_HOME", ".config")?.join("git/ignore");
        for setting in String::from_utf8_lossy(&said.stdout).split_terminator('\0') {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let (section, name) = key.rsplit_once('.')?;
            if key == "core.excludesfile" {
                ignore_file = expand_tilde(value.as_ref());
                continue;
            }
            let value = value
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            writeln!(found.settings, "[{section}]\n{name} = \"{value}\"").ok()?;
        }
        let ignore_file = toolchains::out_of_reach(&ignore_file, writable);
        found.ignored = ignore_file
            .and_then(|file| fs::read_to_string(file).ok())
            .unwrap_or_default();
        Some(found)
    }
}
