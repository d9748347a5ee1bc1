//! `tool connect`: reach an MCP server, show its tools, ask, then store it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use similar::TextDiff;

use super::grants::Given;
use super::sign_in::SignInFlags;
use super::{add, show};
use crate::cli::{Context, Exit, GrantFlags, session, terminal};
use crate::session::{Chooser, Host};
use crate::tools::audit::Report;
use crate::tools::servers::{self, Proposal, ServerEntry};
use crate::tools::{Allowance, Catalog, Component, wrong_input};
use crate::wording::audit::lines_of_export;

#[derive(clap::Args)]
pub struct ConnectOptions {
    /// What to call the server; its tools are called NAME_TOOL. Alone, it looks at that server anew
    #[arg(required_unless_present = "from")]
    name: Option<String>,
    /// Where a remote server speaks Streamable HTTP
    #[arg(conflicts_with_all = ["from", "command"])]
    url: Option<String>,
    /// A local server's program and arguments. It runs in the jail
    #[arg(last = true, conflicts_with = "from")]
    command: Vec<String>,
    /// Connect each server in an `mcpServers` JSON file, or only NAME
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// A header for a remote server. The value may hold {{secret:NAME}}
    #[arg(long, value_name = "NAME: VALUE", value_parser = header, requires = "url")]
    header: Vec<(String, String)>,
    /// Connect without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    sign_in: SignInFlags,
    #[command(flatten)]
    given: Given,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as 'NAME: VALUE'")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

pub async fn run(options: ConnectOptions, context: &Context) -> Result<Exit> {
    let allowance = options.given.allowance(context)?;
    let host = session::host(context, &GrantFlags::default(), Chooser::Model)?;
    let connecting = Connecting { host, options };
    match &connecting.options.from {
        Some(file) => connecting.each_in(file, &allowance).await,
        None => connecting.typed(allowance).await,
    }
}

struct Connecting {
    host: Arc<Host>,
    options: ConnectOptions,
}

impl Connecting {
    fn catalog(&self) -> &Catalog {
        &self.host.toolbox().catalog
    }

    /// The user typed the address, so it is contacted at once, and the yes is for its tools.
    async fn typed(&self, allowance: Allowance) -> Result<Exit> {
        let (options, workspace) = (&self.options, &self.host.context.workspace);
        let name = options.name.as_deref().unwrap_or_default();
        let mut entry = match (&options.url, options.command.clone()) {
            (Some(url), _) => ServerEntry::url(name, url, options.header.iter().cloned().collect()),
            (None, words) if words.is_empty() => self.catalog().entry(name),
            (None, words) => ServerEntry::command(name, words, Default::default(), workspace),
        }?;
        entry.allowance.add(allowance);
        let mut proposal = self.catalog().propose(entry)?;
        let ended = self.show_and_store(&mut proposal).await;
        self.catalog().abandon(&proposal)?;
        ended
    }

    async fn show_and_store(&self, proposal: &mut Proposal) -> Result<Exit> {
        let sign_in = self.options.sign_in.options();
        if let Some(challenge) = proposal.stored.challenge.clone() {
            self.host.sign_in(proposal, &challenge, &sign_in).await?;
        }
        let list = async |it: &mut Proposal, cancel| self.host.list_tools(it, cancel).await;
        self.host.signing_in(proposal, &sign_in, list).await?;
        let (new, name) = (self.catalog().proposed(proposal)?, &proposal.name);
        let question = match proposal.same_server() {
            Some(old) if old.description == new.description => None,
            Some(old) => {
                print_difference(old, &new);
                Some(format!(
                    "Take these changes to {name}, and keep its grants?"
                ))
            }
            None => {
                self.print_audit(&new)?;
                if proposal.old.is_some() {
                    print_description(proposal);
                }
                Some(format!("Connect {name}?"))
            }
        };
        if let Some(exit) = question.and_then(|it| add::refusal(name, &it, self.options.yes)) {
            return Ok(exit);
        }
        print_connected(&self.catalog().connect(proposal)?);
        Ok(Exit::Done)
    }

    async fn each_in(&self, file: &Path, allowance: &Allowance) -> Result<Exit> {
        let workspace = &self.host.context.workspace;
        let mut entries =
            servers::read_entries(&workspace.join(file), workspace).map_err(wrong_input)?;
        entries.retain(|(name, _)| self.options.name.as_ref().is_none_or(|only| only == name));
        if entries.is_empty() {
            let file = file.display();
            bail!(wrong_input(format!("{file} has no such server")));
        }
        if entries.len() > 1 && !allowance.grants.tools.is_empty() {
            bail!(wrong_input("--allow-tool is for one server; give its NAME"));
        }
        let mut worst = Exit::Done;
        for (name, entry) in entries {
            let ended = async { self.written(entry?, allowance.clone()).await }.await;
            match ended {
                Ok(Exit::Done) => {}
                Ok(exit) => worst = exit,
                Err(error) => {
                    terminal::warn(format!("{}: {error:#}", terminal::one_line(&name)));
                    worst = Exit::Failed;
                }
            }
        }
        Ok(worst)
    }

    /// Someone else may have written the file, so nothing is started or contacted before the yes.
    async fn written(&self, mut entry: ServerEntry, mut allowance: Allowance) -> Result<Exit> {
        for grant in allowance.permits() {
            if !servers::can_use(&entry.address, &grant) {
                allowance.remove(&grant);
            }
        }
        entry.allowance.add(allowance);
        let mut proposal = self.catalog().propose(entry)?;
        let name = proposal.name.clone();
        if proposal.is_connected() {
            terminal::print(format!("{name} is connected already."));
            return Ok(Exit::Done);
        }
        print_description(&proposal);
        if let Some(exit) = add::refusal(&name, &format!("Connect {name}?"), self.options.yes) {
            return Ok(exit);
        }
        let connect = async |it: &mut Proposal, cancel| self.host.connect(it, cancel).await;
        let sign_in = self.options.sign_in.options();
        let connected = self.host.signing_in(&mut proposal, &sign_in, connect).await;
        self.catalog().abandon(&proposal)?;
        let connected = connected?;
        self.print_audit(&connected)?;
        print_connected(&connected);
        Ok(Exit::Done)
    }

    fn print_audit(&self, server: &Component) -> Result<()> {
        let mut report = Report::of_component(server, self.catalog(), &Default::default());
        (self.catalog()).add_warnings(std::slice::from_mut(&mut report))?;
        show::print_report(&report);
        Ok(())
    }
}

fn print_description(proposal: &Proposal) {
    terminal::print(format!("\n{}", proposal.name));
    for line in proposal.describe() {
        show::print_line("  ", &line, &console::Style::new());
    }
}

/// Shows the whole of each tool that differs, with the lines that changed marked.
fn print_difference(old: &Component, new: &Component) {
    let lines = |server: &Component, name: &str| {
        let export = server.description.export(name);
        export.map(lines_of_export).unwrap_or_default()
    };
    let exports = old
        .description
        .exports
        .iter()
        .chain(&new.description.exports);
    for name in std::collections::BTreeSet::from_iter(exports.map(|export| &export.name)) {
        let (before, after) = (lines(old, name), lines(new, name));
        if before == after {
            continue;
        }
        let [before, after] =
            [&before, &after].map(|it| Vec::from_iter(it.iter().map(|line| &**line)));
        for change in TextDiff::from_slices(&before, &after).iter_all_changes() {
            let sign = format!("{} ", change.tag());
            show::print_line(&sign, change.value(), &terminal::diff_style(&sign));
        }
    }
}

fn print_connected(server: &Component) {
    let tools = Vec::from_iter(server.description.exports.iter().map(|it| &*it.name));
    terminal::print(format!("\nConnected {}: {}", server.name, tools.join(", ")));
}
