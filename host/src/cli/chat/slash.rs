//! The commands that start with a slash.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Parser;

use super::Chat;
use crate::cli::{GrantFlags, first_run, interrupt, learning, models, session, terminal};
use crate::conversation::{Conversation, Kind};
use crate::learning::WorkspaceCommand;
use crate::message::Text;
use crate::trusted::policy::{Access, Grants};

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
const KEYS: [(&str, &str); 5] = [
    (
        "!COMMAND",
        "Run a command yourself; the model sees its output",
    ),
    ("@PATH", "Attach a file; Tab completes its path"),
    ("Esc", "Stop the turn; a line entered instead steers it"),
    ("Alt-Enter", "Start another line of the message"),
    ("Ctrl-C", "Stop the turn, or clear the line"),
];
/// Each grant's syntax and its line of help.
const GRANTS: [(&str, &str); 7] = [
    ("/allow read PATH", "Read a file or folder"),
    ("/allow write PATH", "Read and write one"),
    ("/allow net RULE", "Send these requests unasked"),
    (
        "/allow ask-net RULE",
        "Send them, with a yes where data could leak",
    ),
    (
        "/allow ask-command COMMAND",
        "Run a native command, with a yes each time",
    ),
    (
        "/allow secret NAME@HOST",
        "Send a secret to that host, without seeing it",
    ),
    ("/allow env NAME=VALUE", "See a variable"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS
        .iter()
        .filter_map(|(usage, _)| usage.split(' ').next())
}

/// A message may start with a path, as in `/etc/hosts looks wrong`, so a leading slash is not
/// enough.
pub fn is_command(text: &str) -> bool {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let is_name = word
        .strip_prefix('/')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()));
    let is_near = || names().any(|known| strsim::damerau_levenshtein(known, word) <= 1);
    !text.contains('\n') && is_name && (rest.is_empty() || is_near())
}

impl Chat {
    pub(super) async fn run_slash(&mut self, text: &str) -> Result<()> {
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        match (name, rest.trim()) {
            ("/model", name) => self.model(name).await?,
            ("/allow", grant) => self.allow(grant)?,
            ("/memory", words) => learning::show_memory(&self.context, words)?,
            ("/help" | "/", _) => self.help()?,
            ("/review", "") if self.editor.is_some() => learning::go_through(&self.context)?,
            ("/review", "") => bail!("/review works only at a terminal; use `hotcell review`"),
            ("/tools", "") => self.tools()?,
            ("/grants", "") => self.grants()?,
            ("/diff", "") => self.diff()?,
            ("/undo", flag @ ("" | "--force")) => self.undo(!flag.is_empty())?,
            ("/undo", _) => bail!("/undo takes nothing after it but --force"),
            ("/compact", "") => self.compact().await?,
            ("/new", "") => self.start_anew(),
            _ if names().any(|known| known == name) => bail!("{name} takes nothing after it"),
            _ => match names().find(|known| strsim::damerau_levenshtein(known, name) <= 2) {
                Some(near) => bail!("there is no {name}; did you mean {near}?"),
                None => bail!("there is no {name}; /help lists the commands"),
            },
        }
        Ok(())
    }

    async fn model(&mut self, name: &str) -> Result<()> {
        let provider = name.trim_end_matches('/');
        if !provider.is_empty() && !provider.contains('/') {
            return self.list_models(provider).await;
        }
        if !name.is_empty() {
            ensure!(
                self.editor.is_some(),
                "the model can be changed only at a terminal; use --model"
            );
            let set = self
                .session
                .set_model(name, session::model_progress())
                .await;
            terminal::clear_status();
            set?;
        }
        let model = self.session.model();
        let (used, window) = (self.session.conversation().tokens(), model.context_window());
        terminal::print(format!(
            "{}: about {used} of its {window} tokens are in use.",
            model.name()
        ));
        session::warn_if_for_trying_out(model);
        let provider = model.name().split('/').next().unwrap_or_default();
        if name.is_empty()
            && provider != "local"
            && let Err(error) = self.list_models(provider).await
        {
            terminal::aside(format!("{error:#}"));
        }
        Ok(())
    }

    async fn list_models(&self, provider: &str) -> Result<()> {
        let context = self.session.context_for(provider);
        let served = context.served_models(provider).await?;
        models::print_first(&served, provider);
        Ok(())
    }

    fn tools(&self) -> Result<()> {
        let mut tools = Vec::from_iter(self.session.tools()?.into_iter().map(|(tool, _)| tool));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        let rows = tools.into_iter().map(|tool| {
            let summary = tool.description.replace('\n', " ");
            vec![
                tool.name,
                summary
                    .split_inclusive(". ")
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            ]
        });
        terminal::table(&["Tool", "What it does"], rows);
        first_run::mention_python(&self.context);
        Ok(())
    }

    fn grants(&self) -> Result<()> {
        let mut groups: Vec<(Vec<String>, Vec<String>)> = Vec::new();
        for (tool, grants) in self.session.tools()? {
            let reach = describe(&grants);
            match groups.iter_mut().find(|(_, known)| *known == reach) {
                Some((tools, _)) => tools.push(tool.name),
                None => groups.push((vec![tool.name], reach)),
            }
        }
        for (tools, reach) in groups.into_iter().filter(|(_, reach)| !reach.is_empty()) {
            terminal::print_styled(console::style(terminal::one_line(&tools.join(", "))).bold());
            reach
                .iter()
                .for_each(|line| terminal::print(format!("  {}", terminal::one_line(line))));
        }
        Ok(())
    }

    fn allow(&self, grant: &str) -> Result<()> {
        ensure!(
            self.editor.is_some(),
            "/allow works only at a terminal, since piped text may not be yours; use a flag"
        );
        let grants = parse_grant(grant)?.grants(&self.context)?;
        terminal::print(format!(
            "Until you leave, the built-in tools can {}.",
            describe(&grants).join(", and ")
        ));
        self.session.allow(grants);
        Ok(())
    }

    fn diff(&self) -> Result<()> {
        match self
            .context
            .journals()
            .diff(self.session.conversation().id(), None)?
        {
            diff if diff.is_empty() => terminal::print("This conversation has changed no file."),
            diff => terminal::print_styled(terminal::coloured_diff(&diff)),
        }
        Ok(())
    }

    fn undo(&mut self, force: bool) -> Result<()> {
        terminal::print(self.session.undo(force)?);
        Ok(())
    }

    async fn compact(&mut self) -> Result<()> {
        let _mode = self
            .editor
            .as_ref()
            .map(|_| terminal::KeyboardMode::type_ahead());
        let compacted =
            interrupt::cancellable(async |cancel| self.session.compact(cancel).await).await;
        self.view.end_turn();
        if !compacted? {
            terminal::print("Nothing was summarised.");
        }
        Ok(())
    }

    fn start_anew(&mut self) {
        self.leave_conversation();
        let conversation =
            Conversation::create(&self.context.home, &self.context.workspace, Kind::Chat);
        self.session.switch_to(conversation);
        terminal::print("This is a new conversation.");
    }

    fn help(&self) -> Result<()> {
        let rows = COMMANDS.iter().chain(&KEYS).chain(&GRANTS);
        let rows = rows.map(|&(usage, does)| vec![usage.into(), does.into()]);
        let own = self.workspace_commands()?.into_iter();
        let own = own.map(|command| vec![command.name, command.description]);
        terminal::table(&["Command", "What it does"], rows.chain(own));
        Ok(())
    }

    /// Those in `.claude/commands`, less any that has the name of one of chat's.
    fn workspace_commands(&self) -> Result<Vec<WorkspaceCommand>> {
        let mut commands = self.context.learning().workspace_commands()?;
        commands.retain(|command| names().all(|known| known != command.name));
        Ok(commands)
    }

    /// The message that a line stands for, if it starts with one of the workspace's commands.
    pub(super) fn workspace_command(&self, line: &str) -> Result<Option<Text>> {
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if !name.starts_with('/') || names().any(|known| known == name) {
            return Ok(None);
        }
        let mut commands = self.workspace_commands()?.into_iter();
        let command = commands.find(|command| command.name == name.to_lowercase());
        Ok(command.map(|command| command.text(arguments.trim())))
    }
}

fn allow_usage() -> anyhow::Error {
    anyhow!(
        "write one of: {}",
        GRANTS.map(|(usage, _)| usage).join(", ")
    )
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Allow {
    #[command(flatten)]
    flags: GrantFlags,
}

/// The value may be bare, spaces and all, or quoted as a refusal prints it.
fn parse_grant(text: &str) -> Result<GrantFlags> {
    let (kind, value) = text.split_once(' ').ok_or_else(allow_usage)?;
    let flag = match kind {
        "read" | "write" | "net" => format!("allow-{kind}"),
        "ask-net" | "ask-command" | "secret" | "env" => kind.to_owned(),
        _ => return Err(allow_usage()),
    };
    let value = match shlex::split(value).as_deref() {
        Some([word]) => word.clone(),
        _ => value.trim().to_owned(),
    };
    let parsed = Allow::try_parse_from([format!("--{flag}={value}")]);
    parsed
        .map(|allow| allow.flags)
        .map_err(|error| match std::error::Error::source(&error) {
            Some(cause) => anyhow!("{cause}"),
            None => allow_usage(),
        })
}

fn describe(grants: &Grants) -> Vec<String> {
    fn listed(verb: &str, items: impl IntoIterator<Item = impl Display>) -> Option<String> {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        (!items.is_empty()).then(|| format!("{verb} {}", items.join(", ")))
    }
    let paths = |paths: &[PathBuf], access| {
        let workspace = (grants.workspace == Some(access)).then(|| "the workspace".to_owned());
        Vec::from_iter(
            workspace
                .into_iter()
                .chain(paths.iter().map(|path| path.display().to_string())),
        )
    };
    let lines = [
        listed("read", paths(&grants.read, Access::Read)),
        listed("read and write", paths(&grants.write, Access::Write)),
        listed("reach, unasked:", &grants.allow_net),
        listed("reach, with a yes where data could leak:", &grants.ask_net),
        listed("run outside the sandbox, with a yes:", &grants.commands),
        listed("see the variables", grants.env.keys()),
        listed("use the secrets", &grants.secrets),
        listed("use the host's", &grants.interfaces),
    ];
    lines.into_iter().flatten().collect()
}
