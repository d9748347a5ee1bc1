//! `hotcell doctor`.

use std::sync::Arc;

use anyhow::Result;
use console::style;

use super::session::OnTerminal;
use super::{Context, Exit, ModelFlags, terminal};
use crate::session::doctor::{self, Check, Health};

/// Check the config, model, stored data and toolchains, and say what to fix
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell doctor
  hotcell doctor --offline --json")]
pub struct Doctor {
    /// Do not send the model its one short test request
    #[arg(long)]
    offline: bool,
    /// Print a JSON list of checks
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Doctor {
    pub async fn run(self, context: Result<Context>) -> Result<Exit> {
        let context = context.map(|context| self.model.apply(&context));
        terminal::status("Checking");
        let checks = doctor::examine(context, self.offline, Arc::new(OnTerminal)).await;
        if self.json {
            terminal::print_json(&checks)?;
        } else {
            checks.iter().for_each(print);
        }
        let has_failed = checks.iter().any(|check| check.status == Health::Failed);
        Ok(if has_failed { Exit::Failed } else { Exit::Done })
    }
}

fn print(check: &Check) {
    let mark = match check.status {
        Health::Ok => style("✓").green(),
        Health::Missing => style("–").yellow(),
        Health::Failed => style("✗").red(),
    };
    let detail = terminal::clean(check.detail.trim_end()).replace('\n', &format!("\n{:18}", ""));
    terminal::print_styled(format!("{mark} {:15} {detail}", check.name));
}
