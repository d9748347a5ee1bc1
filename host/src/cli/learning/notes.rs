//! `hotcell rules`, and what it shares with the two memory files.

use std::io::Write;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{history, say_changed};
use crate::cli::terminal;
use crate::learning::{Learning, Note};
use crate::wording::learned::cells;

#[derive(clap::Subcommand)]
pub enum RulesCommand {
    /// List the rules, each with its source
    #[command(after_help = "Examples:\n  hotcell rules list --json")]
    List,
    /// Add a rule, word for word
    #[command(after_help = "Examples:\n  hotcell rules add 'Answer in British English'")]
    Add { text: String },
    /// Remove the one rule that holds these words
    #[command(
        alias = "forget",
        after_help = "Examples:\n  hotcell rules remove British"
    )]
    Remove { words: String },
    /// Open behaviour.md in $EDITOR
    #[command(after_help = "Examples:\n  EDITOR=nano hotcell rules edit")]
    Edit,
    #[command(flatten)]
    Past(history::HistoryCommand),
}

pub fn run_rules(command: Option<RulesCommand>, learning: &Learning, json: bool) -> Result<()> {
    let store = learning.store()?;
    match command.unwrap_or(RulesCommand::List) {
        RulesCommand::List if json => terminal::print_json(&store.lines(Note::Rules)?),
        RulesCommand::List => {
            let lines = store.lines(Note::Rules)?;
            let rows = lines.iter().map(|line| cells(line).into());
            terminal::table(&["DATE", "SOURCE", "RULE"], rows);
            Ok(())
        }
        RulesCommand::Add { text } => say_changed(
            json,
            learning.change_line(Note::Rules, None, Some(&text), &store.by_user())?,
        ),
        RulesCommand::Remove { words } => {
            say_changed(json, learning.remove_line(Note::Rules, &words)?)
        }
        RulesCommand::Edit => edit(learning, Note::Rules, json),
        RulesCommand::Past(command) => history::run(command, &store, &[Note::Rules.file()], json),
    }
}

pub fn edit(learning: &Learning, note: Note, json: bool) -> Result<()> {
    let before = learning.store()?.note(note)?;
    let change = in_editor(&before, |after| learning.save_note(note, &before, after))?;
    say_changed(json, change)
}

/// The user edits a copy, so that saving it is a change that can be rolled back.
pub fn in_editor<T>(text: &str, save: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let mut copy = tempfile::Builder::new()
        .prefix("hotcell-")
        .suffix(".md")
        .tempfile()?;
    copy.write_all(text.as_bytes())?;
    let editor = ["VISUAL", "EDITOR"]
        .iter()
        .filter_map(|name| env::var(name).ok())
        .find(|name| !name.is_empty());
    let editor = editor.unwrap_or_else(|| "vi".to_owned());
    // The editor's variable may hold arguments too, so a shell runs it.
    let status = Command::new("/bin/sh")
        .args(["-c", &format!("{editor} \"$0\"")])
        .arg(copy.path())
        .status()?;
    ensure!(
        status.success(),
        "{editor} failed ({status}), so nothing changed"
    );
    let saved = fs::read_to_string(copy.path())
        .map_err(Into::into)
        .and_then(|text| save(&text));
    copy.disable_cleanup(saved.is_err());
    saved.with_context(|| format!("your edit is kept in {}", copy.path().display()))
}
