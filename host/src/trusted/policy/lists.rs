//! The hidden list and the protected list, by name.

use std::path::Path;

/// Installed packages are public, and full of certificates and test keys.
pub(super) const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// Protected only in a folder of that name.
const PROTECTED_PAIRS: [(&str, &str); 2] = [(".github", "workflows"), (".config", "fish")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    /// A write needs a yes, because something else will run or obey it.
    Protected,
    /// No read and no write.
    Hidden,
}

/// The stricter list that any name in the path is on.
pub fn list_of(path: &Path) -> Option<List> {
    let folded = fold(path);
    match hides_after(&folded, 0) {
        true => Some(List::Hidden),
        false => protects_after(&folded, 0).then_some(List::Protected),
    }
}

/// Whether a folded path has a hidden name, passing over its first `skip` names.
pub(super) fn hides_after(folded: &str, skip: usize) -> bool {
    let before_packages = names_in(folded).take_while(|name| !PACKAGE_FOLDERS.contains(name));
    before_packages.skip(skip).any(is_hidden)
}

/// The same, for a protected name.
pub(super) fn protects_after(folded: &str, skip: usize) -> bool {
    let parents = std::iter::once("").chain(names_in(folded));
    (parents.zip(names_in(folded)).skip(skip)).any(|(parent, name)| is_protected(parent, name))
}

fn names_in(folded: &str) -> impl Iterator<Item = &str> {
    folded.split(['/']).filter(|name| !name.is_empty())
}

/// Whether a folder of this name makes a name in it protected.
pub(super) fn starts_a_pair(name: &str) -> bool {
    PROTECTED_PAIRS.iter().any(|(parent, _)| *parent == name)
}

/// One spelling for every letter case. Going up first also folds `ſ` and `K`, as macOS does.
pub(super) fn fold(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.to_uppercase().to_lowercase()
    }
}

pub(super) fn is_hidden(name: &str) -> bool {
    // `.env.js` and its like stay hidden, as they are written to hold the values.
    const WITHOUT_VALUES: [&str; 9] = [
        ".example",
        ".sample",
        ".template",
        ".dist",
        ".schema",
        ".md",
        ".d.ts",
        ".d.mts",
        ".d.cts",
    ];
    const NOT_A_KEY: [&str; 27] = [
        ".pub", ".md", ".rst", ".html", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".go", ".rs",
        ".java", ".kt", ".swift", ".py", ".pyi", ".pyc", ".rb", ".php", ".sh", ".js", ".mjs",
        ".cjs", ".jsx", ".ts", ".tsx",
    ];
    let ends_with = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    matches!(
        name,
        ".env" | ".ssh" | ".aws" | ".gnupg" | ".netrc" | ".npmrc" | ".pypirc" | ".git-credentials"
    ) || ends_with(&[".pem", ".key", ".ppk"])
        || (name.starts_with(".env.") && !ends_with(&WITHOUT_VALUES))
        || (starts_with(&["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"]) && !ends_with(&NOT_A_KEY))
        || (name.starts_with("ssh_host_") && name.ends_with("_key"))
}

fn is_protected(parent: &str, name: &str) -> bool {
    const FOLDERS: [&str; 7] = [
        ".git", ".husky", ".vscode", ".idea", ".cargo", ".agents", ".claude",
    ];
    const FILES: [&str; 8] = [
        ".gitmodules",
        ".lfsconfig",
        ".gitlab-ci.yml",
        ".envrc",
        ".mcp.json",
        "agents.md",
        "claude.md",
        "heartbeat.md",
    ];
    const SHELL_START_UP: [&str; 16] = [
        ".profile",
        ".bashrc",
        ".bash_profile",
        ".bash_login",
        ".bash_logout",
        ".bash_aliases",
        ".zshrc",
        ".zshenv",
        ".zprofile",
        ".zlogin",
        ".zlogout",
        ".kshrc",
        ".cshrc",
        ".tcshrc",
        ".login",
        "config.fish",
    ];
    FILES.contains(&name)
        || FOLDERS.contains(&name)
        || SHELL_START_UP.contains(&name)
        || PROTECTED_PAIRS.contains(&(parent, name))
}
