//! The commands that start with a slash, for chat and for editors.

mod allow;
mod listings;

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{Purpose, Session};
use crate::learning::WorkspaceCommand;
use crate::message::Text;
use crate::wording::{Block, grants, models};

/// Each command's syntax and its line of help.
const COMMANDS: [(&str, &str); 12] = [
    ("/help", "Show this list"),
    (
        "/model [PROVIDER/NAME]",
        "Change the model; with no NAME, list the provider's",
    ),
    ("/tools", "List the tools that the model can call"),
    ("/grants", "Show what each tool can reach"),
    ("/allow KIND VALUE", "Grant more, as the lines below say"),
    ("/diff", "Show this conversation's changes to files"),
    (
        "/undo [--force]",
        "Take back the last turn that changed files",
    ),
    ("/memory [WORDS]", "Show or search what the agent remembers"),
    ("/review", "Approve or drop what was learned and only waits"),
    ("/compact", "Summarise the older messages"),
    ("/new", "Start a new conversation"),
    ("/exit", "Leave; so does Ctrl-D"),
];

/// What is left for the front end to do.
pub enum Obeyed {
    Show(Vec<Block>),
    /// The line is a message for the model. One of the workspace's commands adds its text.
    Send(Option<Text>),
    Help,
    Review,
    New,
    Exit,
}

fn names() -> impl Iterator<Item = &'static str> {
    let usages = COMMANDS.iter();
    usages.filter_map(|(usage, _)| usage.split(' ').next())
}

/// A message may start with a path, as in `/etc/hosts looks wrong`, so a leading slash is not
/// enough.
fn is_command(text: &str) -> bool {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let is_name = word
        .strip_prefix('/')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()));
    let is_near = || names().any(|known| strsim::damerau_levenshtein(known, word) <= 1);
    !text.contains('\n') && is_name && (rest.is_empty() || is_near())
}

impl Session {
    /// Each command's syntax and its line of help, the workspace's own included.
    pub fn commands(&self) -> Result<Vec<(String, String)>> {
        let own = self.workspace_commands()?.into_iter();
        let own = own.map(|command| (command.name, command.description));
        let built_in = COMMANDS.map(|(usage, does)| (usage.into(), does.into()));
        Ok(built_in.into_iter().chain(own).collect())
    }

    /// The rows of `/help`. `more` are those that only this front end has.
    pub fn help(&self, more: &[(&str, &str)]) -> Result<Vec<Vec<String>>> {
        let installed = (
            "hotcell tool grant TOOL FLAG",
            "In a shell: grant more to an installed tool",
        );
        let others = more.iter().chain(&allow::GRANTS).chain([&installed]);
        let others = others.map(|&(usage, does)| vec![usage.into(), does.into()]);
        let commands = self.commands()?.into_iter();
        let commands = commands.map(|(usage, does)| vec![usage, does]);
        Ok(commands.chain(others).collect())
    }

    /// Runs the command that the line holds, if it holds one.
    pub async fn obey(&mut self, line: &str, cancel: CancellationToken) -> Result<Obeyed> {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (rest, is_built_in) = (rest.trim(), names().any(|known| known == name));
        if name.starts_with('/') && !is_built_in {
            let mut own = self.workspace_commands()?.into_iter();
            if let Some(command) = own.find(|command| command.name == name.to_lowercase()) {
                return Ok(Obeyed::Send(Some(command.text(rest)?)));
            }
        }
        if !is_command(line) {
            return Ok(Obeyed::Send(None));
        }
        Ok(Obeyed::Show(match (name, rest) {
            ("/help" | "/", _) => return Ok(Obeyed::Help),
            ("/review", "") if self.is_attended() => return Ok(Obeyed::Review),
            ("/review", "") => bail!("/review works only at a terminal; use `hotcell review`"),
            ("/new", "") => return Ok(Obeyed::New),
            ("/exit" | "/quit", "") => return Ok(Obeyed::Exit),
            ("/model", name) => match cancel.run_until_cancelled(self.choose_model(name)).await {
                Some(blocks) => blocks?,
                None => Vec::new(),
            },
            ("/allow", grant) => self.allow_line(grant)?,
            ("/memory", words) => self.list_memories(words)?,
            ("/tools", "") => self.list_tools()?,
            ("/grants", "") => self.list_grants()?,
            ("/diff", "") => self.list_changes()?,
            ("/undo", "" | "--force") => {
                vec![Block::Text(self.undo(!rest.is_empty())?.to_string())]
            }
            ("/undo", _) => bail!("/undo takes nothing after it but --force"),
            ("/compact", "") => match self.compact(cancel).await? {
                true => Vec::new(),
                false => vec![Block::Text("Nothing was summarised.".into())],
            },
            _ if is_built_in => bail!("{name} takes nothing after it"),
            _ => match names().find(|known| strsim::damerau_levenshtein(known, name) <= 2) {
                Some(near) => bail!("there is no {name}; did you mean {near}?"),
                None => bail!("there is no {name}; /help lists the commands"),
            },
        }))
    }

    /// Otherwise lines are piped in, and may not be the user's.
    fn is_attended(&self) -> bool {
        matches!(self.options.purpose, Purpose::Attended)
    }

    async fn choose_model(&mut self, name: &str) -> Result<Vec<Block>> {
        let provider = name.trim_end_matches('/');
        if !provider.is_empty() && !provider.contains('/') {
            return self.list_models(provider).await;
        }
        if !name.is_empty() {
            ensure!(
                self.is_attended(),
                "the model can be changed only at a terminal; use --model"
            );
            self.set_model(name).await?;
        }
        let (model, used) = (self.model.name(), self.conversation.tokens());
        let window = self.model.context_window();
        let mut blocks = vec![Block::Text(format!(
            "{model}: about {used} of its {window} tokens are in use."
        ))];
        blocks.extend(models::caveat(self.model()));
        let provider = model.split('/').next().unwrap_or_default();
        if name.is_empty() && provider != "local" {
            let listed = self.list_models(provider).await;
            blocks.extend(listed.unwrap_or_else(|error| vec![Block::Aside(format!("{error:#}"))]));
        }
        Ok(blocks)
    }

    fn allow_line(&self, grant: &str) -> Result<Vec<Block>> {
        ensure!(
            self.is_attended(),
            "/allow works only at a terminal, since piped text may not be yours; use a flag"
        );
        let granted = allow::parse(grant, &self.host.context.workspace)?;
        let reach = grants::describe(&granted).join(", and ");
        self.allow(granted);
        let told = format!("Until you leave, the built-in tools can {reach}.");
        Ok(vec![Block::Text(told)])
    }

    /// Those in `.claude/commands`, less any that has the name of a built-in one.
    fn workspace_commands(&self) -> Result<Vec<WorkspaceCommand>> {
        let mut commands = self.host.context.learning().workspace_commands()?;
        commands.retain(|command| names().all(|known| known != command.name));
        Ok(commands)
    }
}
