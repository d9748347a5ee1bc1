//! `tool add`: show, ask, then install.

use std::path::PathBuf;

use anyhow::Result;

use super::grants::Given;
use super::show;
use crate::cli::{Context, Exit, GrantFlags, session, terminal};
use crate::tools::audit::{Report, growth};
use crate::wording::audit::joined;

#[derive(clap::Args)]
pub struct AddOptions {
    /// A .wasm file, or REGISTRY/NAME[:TAG][@sha256:DIGEST]
    #[arg(value_name = "FILE-OR-OCI-REF")]
    source: String,
    /// What to call the component; by default, what its file or repository is called
    #[arg(long)]
    name: Option<String>,
    /// The WIT file or folder to take its descriptions from
    #[arg(long, value_name = "PATH")]
    wit: Option<PathBuf>,
    /// Install without asking. It grants nothing that the tool asks for
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    given: Given,
}

pub async fn run(options: AddOptions, context: &Context) -> Result<Exit> {
    let allowance = options.given.allowance(context)?;
    let toolbox = session::toolbox(context, &GrantFlags::default())?;
    let (name, wit) = (options.name.as_deref(), options.wit.as_deref());
    let candidate = toolbox
        .candidate(&options.source, name, wit, allowance)
        .await?;
    let catalog = &toolbox.catalog;
    let mut report = Report::of_component(&candidate.new, catalog, &catalog.always.read()?);
    catalog.add_warnings(std::slice::from_mut(&mut report))?;
    show::print_report(&report);

    let name = &report.name;
    let question = match &candidate.old {
        None => Some(format!("Install {name}?")),
        Some(old) => {
            let changes = growth(&old.description, &report.description);
            for change in &changes {
                show::print_line(
                    "  changed: ",
                    &format!("this version {change}"),
                    &show::caution(),
                );
            }
            (!changes.is_empty()).then(|| format!("Update {name}, and keep its grants?"))
        }
    };
    if let Some(exit) = question.and_then(|question| refusal(name, &question, options.yes)) {
        return Ok(exit);
    }
    let done = if candidate.old.is_some() {
        "Updated"
    } else {
        "Installed"
    };
    toolbox.install(candidate).await?;
    let tools: Vec<&str> = report
        .description
        .exports
        .iter()
        .map(|export| &*export.name)
        .collect();
    terminal::print(format!("\n{done} {name}: {}", tools.join(", ")));
    print_ungranted(&report, context);
    Ok(Exit::Done)
}

/// Asks, unless the yes was given beforehand. Returns how the command ends if there is no yes.
pub fn refusal(name: &str, question: &str, has_yes: bool) -> Option<Exit> {
    if has_yes {
        None
    } else if !terminal::is_interactive() {
        terminal::note(format!(
            "{name} needs a yes, and nobody is there to give one. Read the above, then add --yes."
        ));
        Some(Exit::NeededYes)
    } else if !terminal::confirm(question) {
        terminal::note("Nothing was changed.");
        Some(Exit::Failed)
    } else {
        None
    }
}

fn print_ungranted(report: &Report, context: &Context) {
    let ungranted = report.ungranted(&context.workspace);
    if !ungranted.is_empty() {
        terminal::print(format!(
            "It asks for more than it has. If you agree to that:\n  hotcell tool grant {} {}",
            report.name,
            joined(&ungranted)
        ));
    }
}
