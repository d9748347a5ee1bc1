//! tool.toml: a tool's name, its language and what it asks for.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::tools::Requests;
use crate::tools::input::read_text;

pub const FILE: &str = "tool.toml";
pub const VERSION: u32 = 1;
const LONGEST_NAME: usize = 64;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Language {
    Rust,
    Python,
    Js,
    C,
    Go,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::C => "c",
            Self::Go => "go",
        }
    }
}

impl FromStr for Language {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match &*text.to_ascii_lowercase() {
            "rust" => Self::Rust,
            "python" => Self::Python,
            "js" | "javascript" => Self::Js,
            "c" => Self::C,
            "go" => Self::Go,
            _ => bail!("the language must be rust, python, js, c or go"),
        })
    }
}

impl TryFrom<String> for Language {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    #[serde(rename = "version")]
    _version: u32,
    pub name: String,
    pub language: Language,
    #[serde(default)]
    pub requests: Requests,
}

/// The version is read first, so that a newer file is refused for its version and not for a key.
#[derive(Deserialize)]
struct ProjectVersion {
    version: u32,
}

impl Project {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        ensure!(
            path.exists(),
            "there is no {FILE} in {}; name a tool's folder, or make one with `hotcell tool new`",
            folder.display()
        );
        Self::parse(&read_text(&path)?).with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let ProjectVersion { version } = toml::from_str(text)?;
        ensure!(
            version <= VERSION,
            "its format is version {version}, and this hotcell reads only version {VERSION}; update hotcell"
        );
        let project: Self = toml::from_str(text)?;
        check_name(&project.name)?;
        Ok(project)
    }
}

/// The name must be fit for a file and for a command.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
            && name.len() <= LONGEST_NAME,
        "`{name}` cannot be a tool's name: use a letter, then letters, digits, `-` or `_`, {LONGEST_NAME} at most"
    );
    Ok(())
}
