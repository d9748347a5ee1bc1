//! The chat loop, which reads a message and runs its turn.

mod complete;
mod editor;
mod mentions;
mod native;
mod recap;
mod slash;
mod typing;

use std::collections::VecDeque;
use std::io::{BufRead, stdin};
use std::time::Instant;

use anyhow::{Result, bail};
use console::style;
use tokio_util::sync::CancellationToken;

use super::learning::{self, Offers};
use super::session::{self, AgentFlags, ResumeFlags};
use super::view::{self, View, ViewMode};
use super::{Context, Exit, first_run, interrupt, run, terminal, unattended};
use crate::agent::TurnEnd;
use crate::config::Settings;
use crate::conversation::{EndReason, Kind};
use crate::message::{Origin, Part, Text};
use crate::session::{Purpose, Session};
use complete::Completions;
use editor::{Editor, Entered, TypedLine};
use typing::Typing;

const DIFF_LINES_AFTER_A_TURN: usize = 40;

struct Chat {
    context: Context,
    session: Session,
    offers: Offers,
    view: View,
    /// There is no editor when lines are piped in. Such lines may not be the user's, and nobody can
    /// be asked.
    editor: Option<Editor>,
    /// Lines that were entered during a turn and are still to be obeyed.
    entered: VecDeque<TypedLine>,
    /// What the next prompt starts with.
    unfinished: TypedLine,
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
    let view = View::new(&host, ViewMode::Chat);
    let history = context.home.workspace_data(&context.workspace);
    let editor = terminal::is_interactive()
        .then(|| Editor::new(history.join("typed-history"), completions(&context)));
    let purpose = match editor {
        Some(_) => Purpose::Attended,
        None => Purpose::Unasked,
    };
    let session = flags.start(host, conversation, purpose, &view).await?;
    view.answer_at_terminal(session.questions());
    let mut chat = Chat {
        entered: VecDeque::new(),
        unfinished: TypedLine::default(),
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

fn completions(context: &Context) -> Completions {
    // /help names the cause when the workspace's commands cannot be read.
    let own = context.learning().workspace_commands().unwrap_or_default();
    let own = own.into_iter().map(|command| command.name);
    Completions {
        workspace: context.workspace.clone(),
        commands: slash::names().map(str::to_owned).chain(own).collect(),
    }
}

/// Whether chat must do something for this line before a model can have it.
fn is_for_chat(line: &str) -> bool {
    line.starts_with(['/', '!']) || line.split_whitespace().any(|word| word.starts_with('@'))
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
        terminal::aside("/help lists the commands. Esc stops a turn, and Ctrl-D leaves.");
        session::warn_if_for_trying_out(model);
        if let Some(notice) = unattended::open_actions_notice(&self.context) {
            terminal::warn(notice);
        }
        learning::mention_waiting(&self.context, "/review");
        let conversation = self.session.conversation();
        if conversation.turn() > 0
            && let Err(error) = recap::show(conversation, &self.context)
        {
            super::report(&error);
        }
    }

    /// Only piped lines report a failure in the exit status, since a user at a terminal has seen it
    /// already.
    async fn converse(&mut self) -> Result<Exit> {
        let mut first_failure = None;
        while !interrupt::is_terminated() {
            let (text, parts) = match self.read()? {
                Entered::Line { text, parts } if !parts.is_empty() => (text, parts),
                Entered::Line { .. } | Entered::Cancelled => continue,
                Entered::End => return Ok(first_failure.unwrap_or(Exit::Done)),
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

    fn read(&mut self) -> Result<Entered> {
        let Some(editor) = &mut self.editor else {
            let Some(text) = stdin().lock().lines().next().transpose()? else {
                return Ok(Entered::End);
            };
            let parts =
                Vec::from_iter((!text.trim().is_empty()).then(|| Text::new(Origin::Piped, &text)));
            return Ok(Entered::Line { text, parts });
        };
        if let Err(error) = self
            .session
            .report_learning()
            .and_then(|()| self.offers.make())
        {
            super::report(&error);
        }
        match self.entered.pop_front() {
            Some(line) => Ok(Entered::Line {
                parts: line.texts(),
                text: line.text,
            }),
            None => editor.read(std::mem::take(&mut self.unfinished)),
        }
    }

    async fn obey(&mut self, text: &str, mut parts: Vec<Text>) -> Result<Exit> {
        if let Some(message) = self.workspace_command(text)? {
            parts.push(message);
            return self.turn(parts).await;
        }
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
        let _mode = self
            .editor
            .as_ref()
            .map(|_| terminal::KeyboardMode::type_ahead());
        let (started, turns_before) = (Instant::now(), self.session.conversation().turn());
        let turn = interrupt::cancellable(async |cancel| self.steered(parts, cancel).await).await;
        self.view.end_turn();
        if self.editor.is_some() && self.session.conversation().turn() > turns_before {
            self.show_changes()?;
        }
        let turn = turn?;
        if turn.end == EndReason::Interrupted {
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

    /// Runs a turn while the user types. If it does not end well, nothing typed is sent unseen.
    async fn steered(&mut self, parts: Vec<Text>, cancel: CancellationToken) -> Result<TurnEnd> {
        if self.editor.is_none() {
            return self.session.message(parts, cancel).await;
        }
        let (line, steering) = (
            std::mem::take(&mut self.unfinished),
            self.session.steering(),
        );
        let typing = Typing::start(line, steering, cancel.clone(), is_for_chat);
        let turn = self.session.message(parts, cancel).await;
        let unread = typing.finish();
        self.entered.extend(unread.entered);
        self.unfinished = unread.unfinished;
        if !turn
            .as_ref()
            .is_ok_and(|turn| turn.end != EndReason::Interrupted)
        {
            let unfinished = std::mem::take(&mut self.unfinished);
            self.unfinished = TypedLine::join(self.entered.drain(..).chain([unfinished]));
        }
        turn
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
