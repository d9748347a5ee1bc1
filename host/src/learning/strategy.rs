//! Strategies: each is a prompt file that says what to keep from a conversation.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::store::CONVERSATIONS;
use super::{Learning, front_matter, mistake};
use crate::tools::canonical_name;
use crate::trusted::embedded::PROMPTS;

const FOLDER: &str = "learning/strategies/";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Strategy {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub prompt: String,
    pub reads: Reads,
    pub keeps: Keeps,
    pub scope: MemoryScope,
    /// An entry is recalled only if it shares enough of a message's terms. A lower value asks for
    /// fewer.
    pub relevance: Option<f64>,
    /// In a turn that recalls one of its entries, only these tools run.
    pub tools: Option<BTreeSet<String>>,
    disabled: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reads {
    #[default]
    Conversation,
    /// The strategy reads only what the user typed, so what it finds is trusted.
    Typed,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeps {
    #[default]
    Entries,
    /// The strategy keeps one entry for each conversation, and rewrites it as the conversation goes
    /// on.
    Summary,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    #[default]
    Workspace,
    User,
}

impl Learning {
    /// Loads the built-in strategies and the user's, in order of name.
    pub fn strategies(&self) -> Result<Vec<Strategy>> {
        let built_in = PROMPTS
            .iter()
            .filter_map(|(path, _)| path.strip_prefix(FOLDER));
        let folder = self.home.config.join("prompts").join(FOLDER);
        let own = fs::read_dir(folder).into_iter().flatten().flatten();
        let own = own.filter_map(|file| file.file_name().into_string().ok());
        let files: BTreeSet<String> = built_in.map(str::to_owned).chain(own).collect();
        let names = files.iter().filter_map(|file| file.strip_suffix(".md"));
        let mut strategies = Vec::new();
        for name in names.filter(|name| !name.starts_with('.')) {
            strategies.push(self.strategy(name)?);
        }
        strategies.retain(|strategy| !strategy.disabled);
        Ok(strategies)
    }

    fn strategy(&self, name: &str) -> Result<Strategy> {
        let broken = |cause: String| {
            mistake(format!(
                "the strategy prompts/{FOLDER}{name}.md is broken: {cause}"
            ))
        };
        if name == CONVERSATIONS {
            return Err(broken("that name is taken by past conversations".into()));
        }
        let (yaml, prompt) =
            front_matter::split(&self.render(&format!("strategies/{name}"), json!({}))?);
        let strategy: Option<Strategy> =
            serde_saphyr::from_str(&yaml).map_err(|error| broken(error.to_string()))?;
        let strategy = strategy.unwrap_or_default();
        let tools = strategy
            .tools
            .as_ref()
            .map(|tools| tools.iter().map(|tool| canonical_name(tool)).collect());
        Ok(Strategy {
            name: name.to_owned(),
            prompt,
            tools,
            ..strategy
        })
    }
}
