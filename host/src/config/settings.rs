//! config.toml.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml_edit::{Array, DocumentMut, table, value};

use super::learning::LearningSettings;
use super::models::ModelSettings;
use super::network::NetworkSettings;
use super::search::SearchSettings;
use super::unattended::HeartbeatSettings;
use super::{Home, Limits, SecretSources, UsageError, write_atomically};
use crate::trusted::policy::Grants;

const VERSION: i64 = 1;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The version is checked before the rest is read, because a newer file may have other keys.
    #[serde(rename = "version")]
    _version: Option<i64>,
    pub model: ModelSettings,
    pub limits: Limits,
    /// These go to the built-in tools, in every workspace.
    pub grants: Grants,
    pub secrets: SecretSources,
    pub network: NetworkSettings,
    pub search: SearchSettings,
    pub learning: LearningSettings,
    pub heartbeat: HeartbeatSettings,
}

impl Settings {
    pub fn path(home: &Home) -> PathBuf {
        home.config.join("config.toml")
    }

    /// Returns the defaults when there is no file.
    pub fn load(home: &Home) -> Result<Self> {
        read(home)
            .and_then(|text| Self::parse(&text))
            .map_err(|error| unusable(home, &error))
    }

    pub fn store_model(home: &Home, name: &str) -> Result<()> {
        Self::edit(home, |config| {
            config["model"].or_insert(table())["name"] = value(name)
        })
    }

    /// Adds each of the hosts to `allow_net`, on a line of its own.
    pub fn allow_hosts(home: &Home, hosts: &[&str]) -> Result<()> {
        Self::edit(home, |config| {
            let rules = &mut config["grants"].or_insert(table())["allow_net"];
            let Some(rules) = rules.or_insert(value(Array::new())).as_array_mut() else {
                return;
            };
            for &host in hosts {
                if !rules.iter().any(|rule| rule.as_str() == Some(host)) {
                    rules.push_formatted(toml_edit::Value::from(host).decorated("\n    ", ""));
                }
            }
            rules.set_trailing_comma(true);
            rules.set_trailing("\n");
        })
    }

    /// Changes the file, and keeps its comments and layout.
    pub fn edit(home: &Home, change: impl FnOnce(&mut DocumentMut)) -> Result<()> {
        let edited = || -> Result<String> {
            let mut document: DocumentMut = read(home)?.parse()?;
            change(&mut document);
            let text = document.to_string();
            Self::parse(&text)?;
            Ok(text)
        };
        let text = edited().map_err(|error| unusable(home, &error))?;
        // The file may be a link into the user's dotfiles.
        let path = Self::path(home);
        write_atomically(&path.canonicalize().unwrap_or(path), text.as_bytes())
    }

    fn parse(text: &str) -> Result<Self> {
        let table: toml::Table = from_toml(text)?;
        let version = table.get("version").and_then(toml::Value::as_integer);
        if let Some(newer) = version.filter(|&version| version > VERSION) {
            return Err(anyhow!(
                "it is version {newer}, and this hotcell reads version {VERSION}"
            ));
        }
        let settings: Self = from_toml(text)?;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        self.limits.check()?;
        ensure!(!self.grants.write_only, "[grants] has no key `write_only`");
        ensure!(
            self.grants.interfaces.is_empty(),
            "[grants] has no key `interfaces`; give an installed tool one with `hotcell tool grant`"
        );
        for command in &self.grants.commands {
            super::grants::command(command).context("under [grants]")?;
        }
        for path in self.grants.read.iter().chain(&self.grants.write) {
            ensure!(
                path.is_absolute() || path.starts_with("~"),
                "`{}` under [grants] must start with / or ~/, since it applies in every workspace",
                path.display()
            );
        }
        Ok(())
    }
}

/// The TOML library's error quotes the line at fault. When the file may hold a key, the error gives
/// only the line's number.
fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|mut error| {
        if !text.contains("headers") && !text.contains("proxy") {
            return error.into();
        }
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().matches('\n').count() + 1;
        error.set_input(None);
        anyhow!(
            "line {line}: {}",
            error.to_string().trim().replace('\n', " ")
        )
    })
}

fn read(home: &Home) -> Result<String> {
    match std::fs::read(Settings::path(home)) {
        Ok(bytes) => String::from_utf8(bytes).context("it is not UTF-8 text"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error.into()),
    }
}

fn unusable(home: &Home, error: &anyhow::Error) -> anyhow::Error {
    UsageError(format!("{}: {error:#}", Settings::path(home).display())).into()
}
