//! The grants that the user gave by answering "always". Each holds for one tool in one workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::stored;
use crate::config::Home;
use crate::trusted::policy::Grants;

/// Grants are keyed by the name that a model calls the tool.
pub type ToolGrants = BTreeMap<String, Grants>;

#[derive(Default, Serialize, Deserialize)]
struct File {
    workspaces: BTreeMap<PathBuf, ToolGrants>,
}

pub struct Always {
    file: PathBuf,
    workspace: PathBuf,
}

impl Always {
    pub fn new(home: &Home, workspace: &Path) -> Self {
        Self {
            file: home.data.join("tools/always.json"),
            workspace: workspace.to_owned(),
        }
    }

    pub fn read(&self) -> Result<ToolGrants> {
        let mut file: File = stored::read_or_start_anew(&self.file)?;
        Ok(file.workspaces.remove(&self.workspace).unwrap_or_default())
    }

    pub(super) fn set_aside_if_damaged(&self) -> Result<Option<String>> {
        stored::set_aside_if_damaged::<File>(&self.file)
    }

    pub fn add(&self, tool: &str, grants: Grants) -> Result<()> {
        self.change(|tools| tools.entry(tool.to_owned()).or_default().add(grants))
    }

    pub fn change(&self, change: impl FnOnce(&mut ToolGrants)) -> Result<()> {
        stored::change(&self.file, |file: &mut File| {
            let tools = file.workspaces.entry(self.workspace.clone()).or_default();
            change(tools);
            tools.retain(|_, grants| *grants != Grants::default());
            file.workspaces.retain(|_, tools| !tools.is_empty());
            Ok(())
        })
    }

    /// Forgets the tools' grants in every workspace, so that a later tool of the same name inherits
    /// nothing.
    pub fn forget(&self, tools: &[String]) -> Result<()> {
        stored::change(&self.file, |file: &mut File| {
            for grants in file.workspaces.values_mut() {
                grants.retain(|tool, _| !tools.contains(tool));
            }
            Ok(())
        })
    }
}
