//! The chat loop, which reads a message and runs its turn.

mod complete;
mod editor;
mod native;
mod typing;

use std::collections::VecDeque;
use std::io::{BufRead, stdin};
use std::time::Instant;

use anyhow::{Result, bail};
use console::style;
use tokio_util::sync::CancellationToken;

use super::session::{self, AgentFlags, ResumeFlags};
use super::view::{View, ViewMode};
use super::{Context, Exit, first_run, interrupt, learning, run, terminal};
use crate::agent::TurnEnd;
use crate::conversation::{Conversation, EndReason, Kind};
use crate::message::{Origin, Part, Text};
use crate::session::{Obeyed, Purpose, Session};
use crate::wording::conversations::recap;
use crate::wording::models;
use complete::Completions;
use editor::{Editor, Entered, TypedLine};
use typing::Typing;

const DIFF_LINES_AFTER_A_TURN: usize = 40;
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

struct Chat {
    context: Context,
    session: Session,
    view: View,
    has_left: bool,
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
    if has_model {
        first_run::welcome(&mut context)?;
    }
    if has_model && let Err(error) = learning::offer_recall(&mut context).await {
        super::report(&error);
    }
    let host = flags.host(&context)?;
    host.compile_in_background();
    let view = View::new(&host, ViewMode::Chat);
    let is_attended = terminal::is_interactive();
    let purpose = match is_attended {
        true => Purpose::Attended,
        false => Purpose::Unasked,
    };
    let session = flags.start(host, conversation, purpose, &view).await?;
    view.answer_at_terminal(session.questions());
    let editor = is_attended.then(|| line_editor(&context, &session));
    let mut chat = Chat {
        has_left: false,
        entered: VecDeque::new(),
        unfinished: TypedLine::default(),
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

fn line_editor(context: &Context, session: &Session) -> Result<Editor> {
    // /help names the cause when the workspace's commands cannot be read.
    let commands = session.commands().unwrap_or_default();
    let names = commands
        .iter()
        .filter_map(|(usage, _)| usage.split(' ').next());
    let completions = Completions {
        workspace: context.workspace.clone(),
        commands: names.map(str::to_owned).collect(),
    };
    let data = context.home.workspace_data(&context.workspace);
    Editor::new(data.join("typed-history"), completions)
}

fn offer_what_was_learned(session: &mut Session, context: &Context) -> Result<()> {
    session.report_learning()?;
    for draft in session.new_drafts()? {
        learning::decide(&context.learning().store()?, &draft)?;
    }
    Ok(())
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
        terminal::show(self.session.greeting());
        let conversation = self.session.conversation();
        if conversation.turn() > 0 {
            match self.context.journals().changed(conversation.id()) {
                Ok(changed) => {
                    terminal::show(recap(conversation, &changed, &self.context.workspace))
                }
                Err(error) => {
                    super::report(&error);
                }
            }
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
            if self.editor.is_some() {
                interrupt::excuse_a_late_ctrl_c();
            }
            let exit = self
                .obey(text.trim(), parts)
                .await
                .unwrap_or_else(|error| super::report(&error));
            match exit {
                _ if self.has_left => return Ok(first_failure.unwrap_or(Exit::Done)),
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
        if let Err(error) = offer_what_was_learned(&mut self.session, &self.context) {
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
            _ if text.starts_with('/') => return self.slash(text, parts).await,
            _ => return self.turn(parts).await,
        }
        Ok(Exit::Done)
    }

    async fn slash(&mut self, text: &str, mut parts: Vec<Text>) -> Result<Exit> {
        let mode = self.type_ahead();
        let obeyed =
            interrupt::cancellable(async |cancel| self.session.obey(text, cancel).await).await;
        self.view.end_turn();
        drop(mode);
        match obeyed? {
            Obeyed::Show(blocks) => terminal::show(blocks),
            Obeyed::Send(text) => {
                parts.extend(text);
                return self.turn(parts).await;
            }
            Obeyed::Help => {
                terminal::table(&["Command", "What it does"], self.session.help(&KEYS)?)
            }
            Obeyed::Review => learning::go_through(&self.context)?,
            Obeyed::New => {
                self.leave_conversation();
                let (home, workspace) = (&self.context.home, &self.context.workspace);
                (self.session).switch_to(Conversation::create(home, workspace, Kind::Chat));
                terminal::print("This is a new conversation.");
            }
            Obeyed::Exit => self.has_left = true,
        }
        Ok(Exit::Done)
    }

    /// Keeps what is typed from now on off the screen, and pastes apart from it.
    fn type_ahead(&self) -> Option<terminal::KeyboardMode> {
        let mode = self
            .editor
            .as_ref()
            .map(|_| terminal::KeyboardMode::type_ahead());
        mode?.ok()
    }

    async fn turn(&mut self, mut parts: Vec<Text>) -> Result<Exit> {
        let _mode = self.type_ahead();
        interrupt::cancellable(async |cancel| {
            self.session.attach_mentioned(&mut parts, cancel).await
        })
        .await?;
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
            models::usage(turn.usage),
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
