//! `hotcell actions`.

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use crate::cli::{Context, Exit, GrantFlags, ask, session, terminal};
use crate::config::UsageError;
use crate::tasks::actions::{Decision, Row};
use crate::tasks::{TaskStore, clock};
use crate::trusted::policy::Question;
use crate::wording::tasks;

const NOTE_BYTES: usize = 8000;

#[derive(clap::Args)]
pub struct ActionsArguments {
    #[command(subcommand)]
    command: Option<ActionsCommand>,
    /// List the closed rows too
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum ActionsCommand {
    /// Show all that is known of a row
    #[command(after_help = "Examples:\n  hotcell actions show 3")]
    Show { number: u32 },
    /// Say yes; a stored request then goes through once
    #[command(
        after_help = "Examples:\n  hotcell actions approve 3\n  hotcell actions approve 3 --always"
    )]
    Approve {
        #[command(flatten)]
        reply: RowReply,
        /// Grant this tool the same method and origin, or the same path, in this workspace
        #[arg(long)]
        always: bool,
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// Say no; the agent cannot file it again for a week
    #[command(after_help = "Examples:\n  hotcell actions reject 3 --note 'Never post on Fridays.'")]
    Reject(RowReply),
    /// Say that you have done it
    #[command(after_help = "Examples:\n  hotcell actions done 2 --note 'The new key is in place.'")]
    Done(RowReply),
}

#[derive(clap::Args)]
struct RowReply {
    /// The row's number
    number: u32,
    /// Reaches the agent as your own words
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

pub fn run(arguments: ActionsArguments, context: &Context) -> Result<Exit> {
    let (store, as_json) = (context.tasks(), arguments.json);
    let (reply, verdict) = match &arguments.command {
        None => return list(&store, &arguments),
        Some(ActionsCommand::Show { number }) => return show(&store, *number, as_json),
        Some(ActionsCommand::Approve { reply, .. }) => (reply, Decision::Approved),
        Some(ActionsCommand::Reject(reply)) => (reply, Decision::Rejected),
        Some(ActionsCommand::Done(reply)) => (reply, Decision::Done),
    };
    let (number, note) = (
        reply.number,
        reply.note.clone().filter(|note| !note.trim().is_empty()),
    );
    let is_short = note.as_ref().is_none_or(|note| note.len() <= NOTE_BYTES);
    ensure!(
        is_short,
        UsageError(format!("the note is over the limit of {NOTE_BYTES} bytes"))
    );
    let (row, question, now) = store.action(number, true)?;

    let mut grant = None;
    if let Some(ActionsCommand::Approve { always, yes, .. }) = arguments.command {
        if always {
            let found = question
                .as_ref()
                .and_then(|question| question.always().map(|_| question));
            grant = Some(found.context(UsageError(format!(
                "no grant could cover row {number}; approve it without --always"
            )))?);
        }
        ensure!(
            !as_json || yes || !terminal::is_interactive(),
            UsageError(format!(
                "--json shows no request to confirm; see `hotcell actions show {number}`, then add --yes"
            ))
        );
        if !as_json {
            print_row(&row, question.as_ref(), &store, now);
        }
        let flag = grant.as_ref().and_then(|question| question.subject.flag());
        let asked = flag.map_or("Approve this?".to_owned(), |flag| {
            format!("Always allow {}?", terminal::one_line(&flag))
        });
        if !yes && terminal::is_interactive() && !terminal::confirm(&asked) {
            terminal::note("Nothing was approved.");
            return Ok(Exit::Failed);
        }
    }
    let toolbox = grant.map(|_| session::toolbox(context, &GrantFlags::default()));
    let toolbox = toolbox.transpose()?;
    let store_grant = || {
        let always = toolbox.zip(grant);
        always.map_or(Ok(()), |(toolbox, question)| toolbox.store_always(question))
    };
    let answered = store.answer_action(&row, verdict, note, store_grant)?;
    match as_json {
        true => terminal::print_json(&answered.to_json(now))?,
        false => terminal::print(format!("Row {number}: {}.", answered.status)),
    }
    Ok(Exit::Done)
}

fn list(store: &TaskStore, arguments: &ActionsArguments) -> Result<Exit> {
    let ((mut rows, warnings), now) = (store.listed_actions()?, clock::now()?);
    rows.retain(|row| row.open || arguments.all);
    warnings.iter().for_each(terminal::warn);
    if arguments.json {
        terminal::print_json(&Vec::from_iter(rows.iter().map(|row| row.to_json(now))))?;
    } else {
        terminal::show([tasks::rows(rows, now)]);
    }
    Ok(Exit::Done)
}

fn show(store: &TaskStore, number: u32, as_json: bool) -> Result<Exit> {
    let (row, question, now) = store.action(number, false)?;
    if as_json {
        let mut shown = row.to_json(now);
        shown["request"] = json!(question);
        terminal::print_json(&shown)?;
    } else {
        print_row(&row, question.as_ref(), store, now);
    }
    Ok(Exit::Done)
}

fn print_row(row: &Row, question: Option<&Question>, store: &TaskStore, now: Timestamp) {
    terminal::print(tasks::row_heading(row, now));
    match question {
        // Show the stored request, since anybody can edit the row's text.
        Some(question) => terminal::print_styled(ask::show(question, &store.workspace)),
        None => terminal::show([tasks::row_fields(row)]),
    }
}
