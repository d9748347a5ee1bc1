//! A server as the user, a file or an editor describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use http::{HeaderName, HeaderValue};
use url::Url;

use crate::tools::manage::plain_name;
use crate::tools::{Allowance, wrong_input};
use crate::trusted::sandbox::resolve_granted;
use crate::trusted::sandbox::servers::ServerAddress;

/// The jail shows these anyway.
const SYSTEM: [&str; 3] = ["/usr", "/bin", "/nix/store"];
const SCRIPT_ENDINGS: [&str; 8] = ["cjs", "jar", "js", "mjs", "py", "rb", "sh", "ts"];

#[derive(Clone, Debug)]
pub struct ServerEntry {
    pub name: String,
    pub address: ServerAddress,
    pub allowance: Allowance,
    /// The values of these variables of the user's have been put into it.
    pub expanded: Vec<String>,
}

impl ServerEntry {
    /// `words` is a program and its arguments. Relative paths among them start at `workspace`.
    pub fn command(
        name: &str,
        mut words: Vec<String>,
        env: BTreeMap<String, String>,
        workspace: &Path,
    ) -> Result<Self> {
        ensure!(
            words.first().is_some_and(|program| !program.is_empty()),
            wrong_input("the command is empty")
        );
        // The server is started from every workspace, where a relative path would mean another file.
        for (index, word) in words.iter_mut().enumerate() {
            let path = workspace.join(&*word);
            let may_be_path = word.contains('/') || (index > 0 && word.contains('.'));
            if may_be_path && path.exists() {
                *word = std::path::absolute(path)?.to_string_lossy().into_owned();
            }
        }
        let mut allowance = Allowance::default();
        allowance.grants.env = env;
        allowance.grants.read = resolve_granted(workspace, &own_code(&words))?;
        Ok(Self {
            name: plain_name(name),
            address: ServerAddress::Local(words),
            allowance,
            expanded: Vec::new(),
        })
    }

    pub fn url(name: &str, url: &str, headers: BTreeMap<String, String>) -> Result<Self> {
        Ok(Self {
            name: plain_name(name),
            address: remote_address(url, headers).map_err(wrong_input)?,
            allowance: Allowance::default(),
            expanded: Vec::new(),
        })
    }
}

/// What the jail must show for the command to start: its program, and the script that an
/// interpreter is told to run.
fn own_code(words: &[String]) -> Vec<PathBuf> {
    let is_script = |path: &&Path| {
        let ending = path.extension().and_then(|ending| ending.to_str());
        ending.is_some_and(|ending| SCRIPT_ENDINGS.contains(&ending))
    };
    let first_argument = words[1..].iter().find(|word| !word.starts_with('-'));
    let files = [Path::new(&words[0])].into_iter();
    let files = files.chain(first_argument.map(Path::new).filter(is_script));
    let needs_a_grant = |path: &&Path| {
        path.is_absolute() && path.is_file() && !SYSTEM.iter().any(|it| path.starts_with(it))
    };
    files.filter(needs_a_grant).flat_map(installation).collect()
}

/// The `node_modules` that a file lies in, or its `bin` and the `lib` beside it, or else the file.
fn installation(file: &Path) -> Vec<PathBuf> {
    let packages = file.ancestors().filter(|it| it.ends_with("node_modules"));
    let root = file
        .parent()
        .filter(|it| it.ends_with("bin"))
        .and_then(Path::parent);
    match (
        packages.last(),
        root.filter(|root| root.join("lib").is_dir()),
    ) {
        (None, Some(root)) => {
            let parts = ["bin", "lib", "pyvenv.cfg"].map(|part| root.join(part));
            parts.into_iter().filter(|part| part.exists()).collect()
        }
        (packages, _) => vec![packages.unwrap_or(file).to_owned()],
    }
}

fn remote_address(text: &str, headers: BTreeMap<String, String>) -> Result<ServerAddress> {
    let url = Url::parse(text.trim()).ok();
    let mut url = url
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .with_context(|| {
            format!("`{text}` is not an http or https URL; a command goes after `--`")
        })?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a URL cannot hold a user name or a password; use --secret"
    );
    url.set_fragment(None);
    for (name, value) in &headers {
        ensure!(
            HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok(),
            "the header `{name}` has a character that no header can hold"
        );
    }
    Ok(ServerAddress::Remote { url, headers })
}
