//! `hotcell tool new` and `hotcell tool build`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Exit, terminal};
use crate::tools::authoring::{Language, build, scaffold};

#[derive(clap::Subcommand)]
pub enum AuthoringCommand {
    /// Start a tool of your own, which works as it stands
    #[command(after_help = "Examples:\n  hotcell tool new hello --lang python")]
    New {
        /// The folder to make; the tool is named after it
        #[arg(value_name = "NAME")]
        folder: PathBuf,
        /// rust, python, js, c or go
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build a tool with its language's toolchain, outside the sandbox, and print the file's path
    #[command(
        after_help = "Examples:\n  hotcell tool build hello\n  hotcell tool add \"$(hotcell tool build)\""
    )]
    Build {
        /// The folder that holds tool.toml
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
}

pub async fn run(command: AuthoringCommand, context: &Context) -> Result<Exit> {
    match command {
        AuthoringCommand::New { folder, lang } => {
            let folder = context.workspace.join(folder);
            let name = scaffold(&folder, lang)?;
            let call = match lang {
                Language::Go => format!(r#"{name} '{{"args": ["greet", "world"]}}'"#),
                _ => r#"greet '{"name": "world"}'"#.to_owned(),
            };
            terminal::print(format!(
                "Made {}. In that folder, run:\n  hotcell tool build\n  hotcell call --component {name}.wasm {call}",
                folder.display()
            ));
        }
        AuthoringCommand::Build { folder } => {
            let folder: PathBuf = context.workspace.join(folder).components().collect();
            terminal::print(build(&folder)?.display());
        }
    }
    Ok(Exit::Done)
}
