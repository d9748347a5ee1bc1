//! Wassette's policy YAML. What would not be enforced here is refused by name, never dropped.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use url::Url;

use super::Requests;
use super::input::read_text;
use crate::trusted::policy::{Allowance, Grants, NetRule};
use crate::trusted::sandbox::resolve_granted;

#[derive(Debug, Default)]
pub struct Policy {
    /// Paths are kept as they were written.
    pub allows: Requests,
    pub memory_mib: Option<u64>,
}

pub fn read(path: &Path) -> Result<Policy> {
    let text = read_text(path)?;
    parse(&text).with_context(|| format!("the policy {}", path.display()))
}

fn parse(text: &str) -> Result<Policy> {
    let document: Value = serde_saphyr::from_str(text)?;
    let version = match &document["version"] {
        Value::String(version) => version.clone(),
        Value::Number(version) => version.to_string(),
        _ => bail!("it has no `version`"),
    };
    ensure!(
        version == "1" || version.starts_with("1."),
        "its `version` is {version}, and only 1.x is known"
    );
    let mut policy = Policy::default();
    let mut refusals = Vec::new();
    policy.take("", &document, &mut refusals);
    ensure!(
        refusals.is_empty(),
        "hotcell would not enforce all of it:\n  {}",
        refusals.join("\n  ")
    );
    Ok(policy)
}

impl Policy {
    /// Relative paths start at `workspace`.
    pub fn allowance(self, workspace: &Path) -> Result<Allowance> {
        Ok(Allowance {
            grants: Grants {
                read: resolve_granted(workspace, &self.allows.read)?,
                write: resolve_granted(workspace, &self.allows.write)?,
                allow_net: self.allows.net,
                ..Grants::default()
            },
            passed_env: self.allows.env,
            memory_mib: self.memory_mib,
        })
    }

    /// Walks down to each entry. An empty table or list asks for nothing, whatever its name.
    fn take(&mut self, key: &str, value: &Value, refusals: &mut Vec<String>) {
        let taken = match (key, value) {
            ("version" | "description" | "$schema", _) | (_, Value::Null) => Ok(()),
            ("permissions.resources.limits.memory" | "permissions.resources.memory", _) => {
                mebibytes(value)
                    .map(|mib| self.memory_mib = Some(self.memory_mib.unwrap_or(mib).min(mib)))
            }
            (_, Value::Object(table)) => {
                for (name, value) in table {
                    self.take(
                        format!("{key}.{name}").trim_start_matches('.'),
                        value,
                        refusals,
                    );
                }
                Ok(())
            }
            (_, Value::Array(entries)) => {
                for (index, entry) in entries.iter().enumerate() {
                    if let Err(reason) = self.take_entry(key, entry) {
                        refusals.push(format!("{key}[{index}] {entry}: {reason:#}"));
                    }
                }
                Ok(())
            }
            _ => Err(anyhow::anyhow!("hotcell has no such setting")),
        };
        if let Err(reason) = taken {
            refusals.push(format!("{key}: {reason:#}"));
        }
    }

    fn take_entry(&mut self, list: &str, entry: &Value) -> Result<()> {
        match list {
            "permissions.storage.allow" => {
                let path = storage_path(text_of(entry, "uri", &["access"])?)?;
                let access: Vec<String> = serde_json::from_value(entry["access"].clone())
                    .context("`access` is a list of read and write")?;
                let has = |wanted: &str| access.iter().any(|word| word == wanted);
                ensure!(
                    access.iter().all(|word| word == "read" || word == "write"),
                    "`access` is a list of read and write"
                );
                ensure!(
                    has("read"),
                    "`access` must hold read, since writing includes reading here"
                );
                match has("write") {
                    true => self.allows.write.push(path),
                    false => self.allows.read.push(path),
                }
            }
            "permissions.network.allow" => {
                self.allows
                    .net
                    .push(net_rule(text_of(entry, "host", &[])?)?)
            }
            "permissions.environment.allow" => {
                let name = text_of(entry, "key", &[])?;
                ensure!(
                    !name.is_empty() && !name.contains(['*', '=', '\0']),
                    "`key` is one variable's name"
                );
                self.allows.env.push(name.to_owned());
            }
            _ if list.ends_with(".deny") => bail!("there are no deny rules; allow less instead"),
            _ => bail!("hotcell has no such setting"),
        }
        Ok(())
    }
}

/// Returns an entry's text under `key`. The entry may have no keys but `key` and `others`.
fn text_of<'a>(entry: &'a Value, key: &str, others: &[&str]) -> Result<&'a str> {
    let mut names = entry.as_object().into_iter().flat_map(|table| table.keys());
    if let Some(name) = names.find(|name| *name != key && !others.contains(&name.as_str())) {
        bail!("hotcell has no `{name}` rules");
    }
    entry[key]
        .as_str()
        .with_context(|| format!("it needs a `{key}`, as text; quote a word such as NO"))
}

fn storage_path(uri: &str) -> Result<PathBuf> {
    let path = uri
        .strip_prefix("fs://")
        .context("`uri` must start with fs://")?;
    let path = path
        .strip_suffix("**")
        .filter(|folder| folder.ends_with('/'))
        .unwrap_or(path);
    ensure!(!path.is_empty(), "`uri` names no path");
    ensure!(
        !path.contains('*'),
        "a grant is a whole folder or file, not a pattern"
    );
    Ok(Path::new(path).components().collect())
}

/// Wassette allows every method and port of a host. A scheme or a port, where one is written, narrows that.
fn net_rule(host: &str) -> Result<NetRule> {
    if !host.contains("://") {
        let host = host.trim_end_matches('/');
        ensure!(
            !host.contains(['/', ' ']),
            "`host` is a host's name, with no path"
        );
        let has_port = host
            .rsplit_once(':')
            .is_some_and(|(_, port)| !port.ends_with(']'));
        return format!(
            "* {host}{}",
            if has_port || host == "*" { "" } else { ":*" }
        )
        .parse();
    }
    let url = Url::parse(host)?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "tools have only HTTP"
    );
    ensure!(
        url.path() == "/" && url.query().is_none(),
        "`host` is a host's name, with no path"
    );
    let (host, port) = url
        .host_str()
        .zip(url.port_or_known_default())
        .context("it names no host")?;
    format!("* {host}:{port}").parse()
}

/// A number is mebibytes; text is bytes, or has one of Kubernetes' binary suffixes.
fn mebibytes(value: &Value) -> Result<u64> {
    let of_text = |text: &str| {
        let suffixes = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("", 0)];
        let (count, shift) = suffixes
            .iter()
            .find_map(|(suffix, shift)| Some((text.strip_suffix(suffix)?, shift)))?;
        Some(count.parse::<u64>().ok()?.checked_mul(1 << shift)? >> 20)
    };
    let mib = value.as_u64().or_else(|| value.as_str().and_then(of_text));
    mib.filter(|mib| *mib > 0)
        .with_context(|| format!("{value} is not a size of 1Mi or more, such as \"512Mi\""))
}
