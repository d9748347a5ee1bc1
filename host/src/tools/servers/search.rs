//! `find_tools`. When the servers' tools would crowd a request, the model looks them up instead.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::definitions::{size, snake_case};
use crate::config::Prompts;
use crate::tools::{Catalog, Component, Export, Toolbox, arguments};
use crate::trusted::sandbox::{HostCall, HostInterface};

pub const FIND_TOOLS: &str = "find_tools";
pub const TOOL_SEARCH: &str = "find-tools";

/// Up to these, every tool is listed in every request.
const MOST_LISTED: usize = 20;
const MOST_LISTED_BYTES: usize = 16 << 10;

const MOST_FOUND: usize = 5;
const MOST_NAMED: usize = 100;
const SUMMARY_CHARS: usize = 200;
/// The names of servers take at most this much of the description of `find_tools`.
const SERVER_NAMES_BYTES: usize = 600;

impl Catalog {
    /// Returns the connected servers if their tools are too many to list, and otherwise none.
    pub fn unlisted_servers(&self) -> Result<Vec<Component>> {
        let index = self.store.index()?;
        let servers = index
            .components
            .iter()
            .filter(|(_, it)| it.server.is_some());
        // `components` names one that is damaged.
        let servers = servers.filter_map(|(name, installed)| self.installed(name, installed).ok());
        let servers = Vec::from_iter(servers);
        let tools = || servers.iter().flat_map(|it| &it.description.exports);
        let are_many =
            tools().count() > MOST_LISTED || tools().map(size).sum::<usize>() > MOST_LISTED_BYTES;
        Ok(if are_many { servers } else { Vec::new() })
    }
}

impl Toolbox {
    pub fn search_interface(self: &Arc<Self>, prompts: &Prompts) -> Arc<dyn HostInterface> {
        Arc::new(ToolSearch(self.clone(), prompts.clone()))
    }

    /// Tells a model which servers there are, so that it knows when to look.
    pub fn describe_unlisted(&self, prompts: &Prompts) -> Result<String> {
        let (servers, mut bytes) = (self.catalog.unlisted_servers()?, 0);
        let fits = |server: &&Component| {
            bytes += server.name.len() + ", (1000)".len();
            bytes <= SERVER_NAMES_BYTES
        };
        let named = servers.iter().take_while(fits);
        let named = Vec::from_iter(named.map(|it| (&it.name, it.offered().count())));
        let values = json!({ "more": servers.len() - named.len(), "servers": named });
        prompts.render("tools/servers.md", values)
    }
}

struct ToolSearch(Arc<Toolbox>, Prompts);

#[derive(Deserialize)]
struct ToolQuery {
    query: String,
}

impl ToolSearch {
    fn find(&self, query: &str) -> Result<String> {
        let servers = self.0.catalog.unlisted_servers()?;
        let tools: Vec<&Export> = servers.iter().flat_map(Component::offered).collect();
        let (matches, found) = ranked(&tools, query);
        let summary = |tool: &&Export| {
            let words = Vec::from_iter(tool.comment.split_whitespace()).join(" ");
            let summary = String::from_iter(words.chars().take(SUMMARY_CHARS));
            (tool.name.clone(), summary)
        };
        let others = if found == 0 {
            &tools
        } else {
            &matches[found..]
        };
        let values = json!({
            "found": Vec::from_iter(matches[..found].iter().map(summary)),
            "others": Vec::from_iter(others.iter().take(MOST_NAMED).map(|tool| &tool.name)),
            "more": others.len().saturating_sub(MOST_NAMED),
        });
        self.1.render("tools/found.md", values)
    }
}

/// Returns the tools that match, best first, and how many of them are to be handed over. Tools
/// that are named are all that is handed over. Otherwise a rare word counts for more than a common
/// one, and a word in a name for more than one in a description.
fn ranked<'a>(tools: &[&'a Export], query: &str) -> (Vec<&'a Export>, usize) {
    let is_named = |tool: &&Export| query.split([' ', ',']).any(|word| word == tool.name);
    let named: Vec<&Export> = tools.iter().copied().filter(is_named).collect();
    if !named.is_empty() {
        let found = named.len().min(MOST_LISTED);
        return (named, found);
    }
    let words = |text: &str| -> Vec<String> {
        let spaced = text.split(|c: char| !c.is_alphanumeric());
        let parts = spaced.map(|word| match word.is_ascii() {
            true => snake_case(word),
            false => word.to_lowercase(),
        });
        let joined = Vec::from_iter(parts).join("_");
        let stem = |word: &str| word.strip_suffix('s').unwrap_or(word).to_owned();
        joined
            .split('_')
            .map(stem)
            .filter(|it| !it.is_empty())
            .collect()
    };
    let texts = Vec::from_iter(tools.iter().map(|it| (words(&it.name), words(&it.comment))));
    let mut scores = vec![0.0; tools.len()];
    for word in words(query).iter().take(MOST_NAMED) {
        let weight = |(name, comment): &(Vec<String>, Vec<String>)| {
            3.0 * f64::from(name.contains(word)) + f64::from(comment.contains(word))
        };
        let weights: Vec<f64> = texts.iter().map(weight).collect();
        let holders = weights.iter().filter(|&&weight| weight > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / holders.max(1) as f64).ln();
        for (score, weight) in scores.iter_mut().zip(weights) {
            *score += weight * rarity;
        }
    }
    let mut scored = Vec::from_iter(scores.into_iter().zip(tools).filter(|it| it.0 > 0.0));
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let found = scored.len().min(MOST_FOUND);
    (scored.into_iter().map(|(_, &tool)| tool).collect(), found)
}

#[async_trait]
impl HostInterface for ToolSearch {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let ToolQuery { query } = arguments(&call)?;
        self.find(&query).map_err(|error| format!("{error:#}"))
    }
}
