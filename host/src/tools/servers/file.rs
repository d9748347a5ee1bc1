//! Reads the `mcpServers` file that other agents and editors keep.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::ServerEntry;
use crate::tools::input::read_text;
use crate::trusted::sandbox::servers::ServerAddress;

/// `${NAME}`, `${env:NAME}` or `${NAME:-DEFAULT}`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}").expect("a valid pattern")
});

#[derive(Deserialize)]
struct ServersFile {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenServer {
    #[serde(rename = "type")]
    transport: String,
    command: Option<String>,
    args: Vec<String>,
    cwd: String,
    /// People also write numbers and booleans here.
    env: BTreeMap<String, Value>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

/// Returns each server that is not disabled, under its name in the file. One that cannot be used
/// does not keep the others from being connected.
pub fn read_entries(path: &Path, workspace: &Path) -> Result<Vec<(String, Result<ServerEntry>)>> {
    let mut text = read_text(path)?;
    // VS Code allows comments and trailing commas.
    let stripped = json_strip_comments::strip(&mut text).map_err(serde_json::Error::io);
    let file: ServersFile = (stripped.and_then(|()| serde_json::from_str(&text)))
        .with_context(|| format!("{} is not JSON with `mcpServers`", path.display()))?;
    let enabled = (file.servers.into_iter()).filter(|(_, written)| written["disabled"] != true);
    let read = |(name, written): (String, Value)| {
        let written = serde_json::from_value(written).map_err(Into::into);
        let entry = written.and_then(|written| entry(&name, written, workspace));
        (name, entry)
    };
    Ok(enabled.map(read).collect())
}

fn entry(name: &str, written: WrittenServer, workspace: &Path) -> Result<ServerEntry> {
    ensure!(
        !written.transport.eq_ignore_ascii_case("sse"),
        "it uses the old HTTP+SSE transport; give the URL of its Streamable HTTP endpoint"
    );
    let mut expander = Expander {
        workspace,
        used: BTreeSet::new(),
    };
    let entry = match (&written.command, &written.url) {
        (Some(program), None) => local(name, program, &written, &mut expander)?,
        (None, Some(url)) => remote(name, url, &written.headers, &mut expander)?,
        _ => bail!("it needs either `command` or `url`"),
    };
    Ok(ServerEntry {
        expanded: expander.used.into_iter().collect(),
        ..entry
    })
}

fn local(
    name: &str,
    program: &str,
    written: &WrittenServer,
    expander: &mut Expander,
) -> Result<ServerEntry> {
    let words = [program]
        .into_iter()
        .chain(written.args.iter().map(String::as_str));
    let words = words
        .map(|word| expander.expand(word))
        .collect::<Result<_>>()?;
    let (mut env, mut passed) = (BTreeMap::new(), Vec::new());
    for (key, value) in &written.env {
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        // Passed on at each start, its value is never stored.
        if [format!("${{{key}}}"), format!("${{env:{key}}}")].contains(&value) {
            expander.used.insert(key.clone());
            passed.push(key.clone());
        } else {
            env.insert(key.clone(), expander.expand(&value)?);
        }
    }
    let folder = expander.workspace.join(expander.expand(&written.cwd)?);
    let mut entry = ServerEntry::command(name, words, env, &folder)?;
    entry.allowance.passed_env = passed;
    Ok(entry)
}

/// A variable in a header or the query becomes a secret for the server's host.
fn remote(
    name: &str,
    url: &str,
    headers: &BTreeMap<String, String>,
    expander: &mut Expander,
) -> Result<ServerEntry> {
    let mut names = Vec::new();
    let mut as_secrets = |text: &str| {
        replace_variables(text, |name, default| match default {
            Some(default) if std::env::var_os(name).is_none() => Ok(default.to_owned()),
            _ => {
                names.push(name.to_owned());
                Ok(format!("{{{{secret:{name}}}}}"))
            }
        })
    };
    let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let url = expander.expand(base)? + &as_secrets(query)?;
    let header = |(name, value): (&String, &String)| Ok((name.clone(), as_secrets(value)?));
    let headers = headers.iter().map(header).collect::<Result<_>>()?;
    let mut entry = ServerEntry::url(name, &url, headers)?;
    if let ServerAddress::Remote { url, .. } = &entry.address {
        names.sort();
        names.dedup();
        let grant = |name| format!("{name}@{}", url.authority()).parse();
        entry.allowance.grants.secrets = names.iter().map(grant).collect::<Result<_>>()?;
    }
    Ok(entry)
}

/// Puts in the values of variables, and notes which it used.
struct Expander<'a> {
    workspace: &'a Path,
    used: BTreeSet<String>,
}

impl Expander<'_> {
    fn expand(&mut self, text: &str) -> Result<String> {
        replace_variables(text, |name, default| match std::env::var(name) {
            _ if name == "workspaceFolder" => Ok(self.workspace.to_string_lossy().into_owned()),
            Ok(value) => {
                self.used.insert(name.to_owned());
                Ok(value)
            }
            Err(_) => (default.map(str::to_owned))
                .with_context(|| format!("it uses ${{{name}}}, which is not set")),
        })
    }
}

fn replace_variables(
    text: &str,
    mut value: impl FnMut(&str, Option<&str>) -> Result<String>,
) -> Result<String> {
    let (mut replaced, mut end) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        replaced += &text[end..found.get_match().start()];
        replaced += &value(&found[1], found.get(2).map(|default| default.as_str()))?;
        end = found.get_match().end();
    }
    Ok(replaced + &text[end..])
}
