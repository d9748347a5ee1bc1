//! `hotcell skill`.

use anyhow::Result;
use serde_json::json;

use super::{history, notes, say, say_changed};
use crate::cli::{Context, ModelFlags, session, terminal};
use crate::learning::{Learning, Operation};
use crate::wording::learned;

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    /// List the skills of the user and of this workspace
    #[command(after_help = "Examples:\n  hotcell skill list --json")]
    List,
    /// Print a skill, or one of its files
    #[command(
        alias = "view",
        after_help = "Examples:\n  hotcell skill show deploy\n  hotcell skill show deploy references/api.md"
    )]
    Show { name: String, file: Option<String> },
    /// Open a skill, or a new one, in $EDITOR
    #[command(alias = "new", after_help = "Examples:\n  hotcell skill edit deploy")]
    Edit { name: String },
    /// Remove a skill; `rollback` brings it back
    #[command(
        alias = "delete",
        after_help = "Examples:\n  hotcell skill remove deploy"
    )]
    Remove { name: String },
    /// Keep the curator away from a skill
    #[command(after_help = "Examples:\n  hotcell skill pin deploy")]
    Pin { name: String },
    /// Let the curator merge or archive a skill again
    #[command(after_help = "Examples:\n  hotcell skill unpin deploy")]
    Unpin { name: String },
    /// Move a skill to the archive
    #[command(after_help = "Examples:\n  hotcell skill archive deploy")]
    Archive { name: String },
    /// Bring a skill back from the archive
    #[command(after_help = "Examples:\n  hotcell skill restore deploy")]
    Restore { name: String },
    /// Merge the agent's narrow skills, and archive its unused ones
    #[command(after_help = "Examples:\n  hotcell skill curate --dry-run")]
    Curate {
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        model: ModelFlags,
    },
    #[command(flatten)]
    Past(history::HistoryCommand),
}

pub async fn run(
    command: Option<SkillCommand>,
    learning: &Learning,
    context: &Context,
    json: bool,
) -> Result<()> {
    let store = learning.store()?;
    let catalog = learning.skills(&store)?;
    let named = |name: &str| {
        let (trusted, unreviewed) = catalog.named(name)?;
        anyhow::Ok(trusted.into_iter().chain(unreviewed).collect::<Vec<_>>()[0])
    };
    let change =
        |name: &str, operation: Operation| learning.change_skill(name, operation, &store.by_user());
    let pin = |name: &str, is_pinned: bool| {
        store.set_pinned(named(name)?, is_pinned)?;
        let done = if is_pinned { "Pinned" } else { "Unpinned" };
        say(
            json,
            json!({"name": name, "pinned": is_pinned}),
            format!("{done} {name}."),
        )
    };
    match command.unwrap_or(SkillCommand::List) {
        SkillCommand::List => {
            catalog.problems.iter().for_each(terminal::warn);
            let listed = catalog.listing(&store)?;
            if json {
                return terminal::print_json(&listed);
            }
            terminal::show([learned::skills(&listed, &store)]);
            Ok(())
        }
        SkillCommand::Show { name, file } => {
            let skill = named(&name)?;
            let text = learning.skill_file(&store, skill, file.as_deref().unwrap_or("SKILL.md"))?;
            let files = learning.skill_files(&store, skill)?;
            say(
                json,
                json!({"skill": skill, "text": text, "files": files}),
                &text,
            )
        }
        SkillCommand::Edit { name } => {
            let skill = named(&name).ok();
            let before = learning.skill_to_edit(&name, skill)?;
            let save = |content: &str| learning.save_skill(&name, skill, content);
            say_changed(json, notes::in_editor(&before, save)?)
        }
        SkillCommand::Remove { name } => say_changed(json, change(&name, Operation::Delete)?),
        SkillCommand::Archive { name } => say_changed(json, change(&name, Operation::Archive)?),
        SkillCommand::Pin { name } => pin(&name, true),
        SkillCommand::Unpin { name } => pin(&name, false),
        SkillCommand::Restore { name } => {
            let done = learning.restore_skill(&store, &name)?;
            say(json, json!({"message": done}), &done)
        }
        SkillCommand::Curate { dry_run, model } => {
            curate(learning, context, &model, dry_run, json).await
        }
        SkillCommand::Past(command) => history::run(command, &store, &["skills/*"], json),
    }
}

async fn curate(
    learning: &Learning,
    context: &Context,
    flags: &ModelFlags,
    dry_run: bool,
    json: bool,
) -> Result<()> {
    let main = match session::model_choice(context, flags).name(&context.settings) {
        Some(_) => Some(session::open_model(context, flags).await?),
        None => None,
    };
    let model = learning.utility_model(main.as_ref()).await?;
    if model.is_none() {
        terminal::aside(
            "There is no model that can merge skills, so unused ones are only archived.",
        );
    }
    let steps = learning.curate(model.as_deref(), dry_run).await?;
    let text = match (steps.is_empty(), dry_run) {
        (true, _) => "Nothing to do.".to_owned(),
        (false, true) => format!("The curator would:\n  {}", steps.join("\n  ")),
        (false, false) => format!("Done:\n  {}", steps.join("\n  ")),
    };
    say(json, json!({"dry_run": dry_run, "steps": steps}), text)
}
