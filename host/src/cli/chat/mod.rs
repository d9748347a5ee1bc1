//! The chat loop, which reads a message and runs its turn.

mod editor;
mod mentions;
mod native;
mod slash;

use std::io::{BufRead, stdin};
use std::time::Instant;

use anyhow::{Result, bail};
use console::style;

use super::learning::Offers;
use super::session::{self, AgentFlags, ResumeFlags};
use super::view::{self, Mode, View};
use super::{Context, Exit, first_run, interrupt, run, terminal, unattended};
use crate::config::Settings;
use crate::conversation::{End, Kind};
use crate::message::{Message, Origin, Part, Text};
use crate::session::{Purpose, Session};
use editor::{Editor, Entry};

const DIFF_LINES_AFTER_A_TURN: usize = 40;

struct Chat {
    context: Context,
    session: Session,
    offers: Offers,
    view: View,
    /// There is no editor when lines are piped in. Such lines may not be the user's, and nobody can
    /// be asked.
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
    let host = flags.host(&context)?;
    let view = View::new(&host, Mode::Chat);
    let history = context.home.workspace_data(&context.workspace);
    let editor = terminal::is_interactive().then(|| Editor::new(history.join("typed-history")));
    let purpose = match editor {
        Some(_) => Purpose::Attended,
        None => Purpose::Unasked,
    };
    let session = flags.start(host, conversation, purpose, &view).await?;
    view.answer_at_terminal(session.questions());
    let mut chat = Chat {
        offers: Offers::new(&context),
        editor: editor.transpose()?,
        context,
        session,
        view,
    };
    chat.greet();
    let exit = chat.converse().await;
    chat.leave_conversation();
    exit
}

impl Chat {
    fn greet(&self) {
        let model = self.session.model();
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
        let conversation = self.session.conversation();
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

    /// Only piped lines report a failure in the exit status, since a user at a terminal has seen it
    /// already.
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
                Vec::from_iter((!text.trim().is_empty()).then(|| Text::new(Origin::Piped, &text)));
            return Ok(Entry::Line { text, parts });
        };
        if let Err(error) = self
            .session
            .report_learning()
            .and_then(|()| self.offers.make())
        {
            super::report(&error);
        }
        editor.read()
    }

    async fn obey(&mut self, text: &str, parts: Vec<Text>) -> Result<Exit> {
        let is_pasted = matches!(parts[0].part(), Part::Pasted(_));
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

    async fn turn(&mut self, mut parts: Vec<Text>) -> Result<Exit> {
        for file in mentions::files(&parts, &self.context.workspace) {
            parts.push(
                interrupt::cancellable(async |cancel| self.session.attach(&file, cancel).await)
                    .await?,
            );
            terminal::aside(terminal::one_line(&format!("Attached {}.", file.display())));
        }
        let _mode = self.editor.as_ref().map(|_| terminal::Mode::type_ahead());
        let (started, turns_before) = (Instant::now(), self.session.conversation().turn());
        let turn =
            interrupt::cancellable(async |cancel| self.session.message(parts, cancel).await).await;
        self.view.end_turn();
        if self.editor.is_some() && self.session.conversation().turn() > turns_before {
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
        self.session.learn_from_turn();
        Ok(run::exit(&turn))
    }

    fn show_changes(&self) -> Result<()> {
        let conversation = self.session.conversation();
        let diff = self
            .context
            .journals()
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
        let conversation = self.session.conversation();
        if conversation.turn() > 0 {
            self.session.end();
            terminal::aside(format!(
                "To come back to this conversation: hotcell --resume {}",
                conversation.id()
            ));
        }
    }
}
