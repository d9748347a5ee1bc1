//! `hotcell run`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::session::{AgentFlags, ResumeFlags};
use super::terminal::{self, Markdown};
use super::view::{View, ViewMode};
use super::{Context, Exit, first_run, interrupt, stdin};
use crate::agent::TurnEnd;
use crate::config::UsageError;
use crate::conversation::{Conversation, EndReason, Kind};
use crate::message::{Origin, Text, Usage};
use crate::session::Purpose;
use crate::trusted::policy::Action;
use crate::wording::models;

/// Do one task, with no questions asked: the answer on stdout, progress on stderr
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell run 'Which tests cover the parser?' --read-only
  git diff | hotcell run 'Write a commit message for this'
  hotcell run --continue 'Now fix it' --allow-net docs.rs")]
pub struct Run {
    /// What to do; `-` reads it from stdin. Otherwise piped input is attached as untrusted data
    task: String,
    /// Give the model a file, a document or an image, as untrusted data; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub resume: ResumeFlags,
    #[command(flatten)]
    flags: AgentFlags,
}

impl Run {
    pub async fn run(mut self, context: &Context) -> Result<Exit> {
        interrupt::listen()?;
        let mut texts = self.message(context).await?;
        let conversation = self.resume.conversation(context, Kind::Run)?;
        first_run::offer_model(context, &mut self.flags.model).await?;
        let host = self.flags.host(context)?;
        let view = View::new(
            &host,
            if self.json {
                ViewMode::Json
            } else {
                ViewMode::Progress
            },
        );
        let opening = self
            .flags
            .start(host, conversation, Purpose::Unasked, &view);
        let mut session = opening.await?;
        terminal::show(models::caveat(session.model()));

        for file in &self.attach {
            texts.push(
                interrupt::cancellable(async |cancel| session.attach(file, cancel).await).await?,
            );
        }

        let before = session.conversation().usage();
        let turn =
            interrupt::cancellable(async |cancel| session.message(texts, cancel).await).await;
        view.end_turn();
        if self.json {
            print_last_events(&turn, session.conversation(), before)?;
        }
        let turn = turn?;
        if !self.json {
            print_answer(&turn, session.conversation());
        }
        session.learn_from_last_turn();
        if turn
            .effects
            .iter()
            .any(|effect| matches!(effect.action, Action::Interface { .. }))
        {
            terminal::show(context.waiting_for_review("`hotcell review`"));
        }
        Ok(exit(&turn))
    }

    async fn message(&self, context: &Context) -> Result<Vec<Text>> {
        let limits = &context.settings.limits;
        let task = match self.task.as_str() {
            "-" => Text::new(Origin::Piped, stdin::read_all(limits).await?.trim()),
            task => Text::new(Origin::Typed, task),
        };
        if task.to_string().trim().is_empty() {
            bail!(UsageError("the task is empty".to_owned()));
        }
        if self.task != "-" && !std::io::stdin().is_terminal() {
            let piped = stdin::read_data(limits).await?;
            if !piped.trim().is_empty() {
                return Ok(vec![task, Text::data(Origin::Piped, "stdin", &piped)]);
            }
        }
        Ok(vec![task])
    }
}

pub fn exit(turn: &TurnEnd) -> Exit {
    match turn.end {
        EndReason::Done => Exit::for_unanswered(&turn.effects).unwrap_or(Exit::Done),
        EndReason::Stuck => Exit::for_unanswered(&turn.effects).unwrap_or(Exit::Failed),
        EndReason::StepLimit | EndReason::TokenLimit => Exit::Limit,
        EndReason::Interrupted => Exit::Interrupted,
    }
}

fn print_answer(turn: &TurnEnd, conversation: &Conversation) {
    match terminal::width() {
        _ if turn.answer.is_empty() => {}
        Some(width) => terminal::print_styled(Markdown::render(&turn.answer, width)),
        None => terminal::print(&turn.answer),
    }
    let id = conversation.id();
    if turn.end != EndReason::Done {
        terminal::warn(format!(
            "The task is not finished. To go on: hotcell run --resume {id} 'Go on'"
        ));
    }
    terminal::aside(format!("{} · conversation {id}", models::usage(turn.usage)));
}

/// The last line is `done` even after a failure, which has an `error` line before it.
fn print_last_events(
    turn: &Result<TurnEnd>,
    conversation: &Conversation,
    before: Usage,
) -> Result<()> {
    let (answer, end, usage) = match turn {
        Ok(turn) => (turn.answer.as_str(), json!(turn.end), turn.usage),
        Err(error) => {
            terminal::print_json_line(&json!({"type": "error", "message": format!("{error:#}")}))?;
            ("", json!("failed"), conversation.usage().since(before))
        }
    };
    terminal::print_json_line(&json!({
        "type": "done", "answer": answer, "conversation": conversation.id(), "usage": usage, "end": end,
    }))
}
