//! `hotcell acp`.

use std::path::Path;

use anyhow::Result;

use super::flags::GlobalFlags;
use super::session::AgentFlags;
use super::{Exit, interrupt};
use crate::acp::EditorAgent;

/// Be the agent of an editor, over the Agent Client Protocol on stdio
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell acp
  hotcell acp --model ollama/NAME --allow-net docs.rs")]
pub struct Acp {
    #[command(flatten)]
    flags: AgentFlags,
}

impl Acp {
    /// `leading` are the options that stood before the subcommand.
    pub async fn run(self, global: GlobalFlags, leading: AgentFlags) -> Result<Exit> {
        global.refuse_workspace("the editor names each conversation's folder")?;
        interrupt::listen()?;
        let (flags, memory_only) = (self.flags.clone(), self.flags.memory.memory_only);
        let open = move |workspace: &Path| {
            let context = flags
                .model
                .apply(&leading.model.apply(&global.open_in(workspace)?));
            let grants = flags.grants.options(&context)?;
            Ok((context, grants))
        };
        let agent = EditorAgent::new(Box::new(open), memory_only);
        interrupt::serve(async |stop| agent.serve_stdio(stop).await).await
    }
}
