//! Chat: a prompt, a turn, and again.

mod editor;
mod native;
mod slash;

use std::io::{BufRead, stdin};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use console::style;

use super::ask::Person;
use super::session::{self, AgentFlags, ResumeFlags, Session};
use super::view::{self, Mode, View};
use super::{Context, Exit, first_run, interrupt, run, terminal, unattended};
use crate::agent::Agent;
use crate::config::Settings;
use crate::conversation::{End, Kind};
use crate::message::{Message, Part};
use crate::trusted::policy::Marks;
use editor::{Editor, Entry};

const DIFF_LINES_AFTER_A_TURN: usize = 40;

struct Chat {
    context: Context,
    session: Session,
    agent: Agent,
    view: View,
    /// Absent when the lines are piped in. Then they may not be the user's, and nobody can be asked.
    editor: Option<Editor>,
}

pub async fn run(
    mut context: Context,
    mut flags: AgentFlags,
    resume: &ResumeFlags,
) -> Result<Exit> {
    interrupt::listen()?;
    let conversation = resume.conversation(&context, Kind::Chat)?;
    first_run::offer_model(&context, &mut flags.model).await?;
    let has_model = session::model_choice(&context, &flags.model)
        .name(&context.settings)
        .is_some();
    if has_model && first_run::welcome(&context)? {
        context.settings.grants = Settings::load(&context.home)?.grants;
    }
    let view = View::new(&context, Mode::Chat);
    let mut session = Session::open(&context, &flags, view.events()).await?;
    let toolbox = session.setup.toolbox.clone();
    view.know_tools(toolbox.clone());
    let mut editor = None;
    if terminal::is_interactive() {
        session.setup.approver = Arc::new(Person {
            toolbox,
            workspace: context.workspace.clone(),
        });
        editor = Some(Editor::new(
            context
                .home
                .workspace_data(&context.workspace)
                .join("typed-history"),
        )?);
    }
    let agent = session.agent(conversation);
    let mut chat = Chat {
        context,
        session,
        agent,
        view,
        editor,
    };
    chat.greet();
    let exit = chat.converse().await;
    chat.leave_conversation();
    exit
}

impl Chat {
    fn greet(&self) {
        let model = &*self.session.setup.model;
        let place = terminal::one_line(&format!(
            "{} in {}",
            model.name(),
            self.context.workspace.display()
        ));
        terminal::note_styled(format!(
            "{} · {place}",
            style("hotcell").bold().for_stderr()
        ));
        terminal::aside("/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.");
        session::warn_if_for_trying_out(model);
        if let Some(notice) = unattended::open_actions_notice(&self.context) {
            terminal::warn(notice);
        }
        let conversation = self.agent.conversation();
        let last_reply = conversation
            .messages()
            .iter()
            .rev()
            .find_map(|message| match message {
                Message::Assistant(reply) => {
                    reply.text.lines().find(|line| !line.trim().is_empty())
                }
                _ => None,
            });
        if conversation.turn() > 0 {
            terminal::note(format!(
                "Going on with {} after turn {}.",
                conversation.id(),
                conversation.turn()
            ));
            terminal::aside(console::truncate_str(
                &terminal::one_line(last_reply.unwrap_or_default()),
                200,
                "…",
            ));
        }
    }

    /// At a terminal the user has seen every failure, so only piped lines give one as the exit status.
    async fn converse(&mut self) -> Result<Exit> {
        let mut first_failure = None;
        while !interrupt::is_terminated() {
            let (text, parts) = match self.read()? {
                Entry::Line { text, parts } if !parts.is_empty() => (text, parts),
                Entry::Line { .. } | Entry::Cancelled => continue,
                Entry::End => return Ok(first_failure.unwrap_or(Exit::Done)),
            };
            if matches!(text.trim(), "/exit" | "/quit") {
                return Ok(first_failure.unwrap_or(Exit::Done));
            }
            let exit = self
                .obey(text.trim(), parts)
                .await
                .unwrap_or_else(|error| super::report(&error));
            match exit {
                _ if self.editor.is_some() => terminal::write_stderr("\n"),
                Exit::Done => {}
                Exit::Interrupted => break,
                failure => first_failure = first_failure.or(Some(failure)),
            }
        }
        Ok(Exit::Interrupted)
    }

    fn read(&mut self) -> Result<Entry> {
        let Some(editor) = &mut self.editor else {
            let Some(text) = stdin().lock().lines().next().transpose()? else {
                return Ok(Entry::End);
            };
            let parts =
                Vec::from_iter((!text.trim().is_empty()).then(|| Part::Pasted(text.clone())));
            return Ok(Entry::Line { text, parts });
        };
        if let Err(error) = self.session.learning.before_prompt() {
            super::report(&error);
        }
        editor.read()
    }

    async fn obey(&mut self, text: &str, parts: Vec<Part>) -> Result<Exit> {
        let is_pasted = matches!(parts[0], Part::Pasted(_));
        match text.strip_prefix('!') {
            Some(_) if self.editor.is_none() => {
                bail!("`!COMMAND` works only at a terminal, since piped text may not be yours")
            }
            Some(command) if !is_pasted => self.run_native(command.trim()).await?,
            Some(_) if !text.contains('\n') => {
                bail!("a `!COMMAND` is not run from a paste; type the `!` yourself, on a new line")
            }
            _ if slash::is_command(text) => self.run_slash(text).await?,
            _ => return self.turn(parts).await,
        }
        Ok(Exit::Done)
    }

    async fn turn(&mut self, parts: Vec<Part>) -> Result<Exit> {
        let marks = if self.editor.is_some() {
            Marks::NONE
        } else {
            Marks::BOTH
        };
        let _mode = self.editor.as_ref().map(|_| terminal::Mode::type_ahead());
        let (started, turns_before) = (Instant::now(), self.agent.conversation().turn());
        let turn = interrupt::cancellable(async |cancel| {
            self.session
                .turn(&mut self.agent, parts, marks, cancel)
                .await
        })
        .await;
        self.view.end_turn();
        if self.editor.is_some() && self.agent.conversation().turn() > turns_before {
            self.show_changes()?;
        }
        let turn = turn?;
        if turn.end == End::Interrupted {
            terminal::warn("Interrupted. The conversation can go on.");
        }
        terminal::aside(format!(
            "{} · {:.1} s",
            view::usage(turn.usage),
            started.elapsed().as_secs_f64()
        ));
        self.session.after_turn(&self.agent);
        Ok(run::exit(&turn))
    }

    fn show_changes(&self) -> Result<()> {
        let conversation = self.agent.conversation();
        let diff = self
            .session
            .setup
            .journals
            .diff(conversation.id(), Some(conversation.turn()))?;
        if diff.is_empty() {
            return Ok(());
        }
        let width = terminal::error_width();
        let mut lines = diff.lines();
        terminal::write_stdout("\n");
        for line in lines.by_ref().take(DIFF_LINES_AFTER_A_TURN) {
            let shown = terminal::clean(line);
            terminal::print_styled(terminal::diff_style(line).apply_to(console::truncate_str(
                &shown,
                width * 2,
                "…",
            )));
        }
        match lines.count() {
            0 => terminal::aside("/undo takes this back."),
            more => terminal::aside(format!(
                "… and {more} more lines. /diff shows all, and /undo takes it back."
            )),
        }
        Ok(())
    }

    fn leave_conversation(&self) {
        let conversation = self.agent.conversation();
        if conversation.turn() > 0 {
            self.session.end(&self.agent);
            terminal::aside(format!(
                "To come back to this conversation: hotcell --resume {}",
                conversation.id()
            ));
        }
    }
}
