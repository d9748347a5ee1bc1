//! Shows a turn's events as they happen.

use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::sync::{Arc, Mutex, MutexGuard};

use console::{style, truncate_str};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::ask::Person;
use super::terminal::{self, Markdown, one_line};
use crate::message::{Event, Events, Status};
use crate::session::{Host, Questions};
use crate::trusted::policy::{Effect, Question};
use crate::trusted::sandbox::Approver;
use crate::trusted::sync::lock;
use crate::wording::refusals::Remedy;
use crate::wording::{call, models};

#[derive(Clone, Copy, PartialEq)]
pub enum ViewMode {
    /// The reply streams to stdout.
    Chat,
    /// Only progress is shown, on stderr. The caller prints the answer.
    Progress,
    /// Every event goes to stdout, and refusals go to stderr too.
    Json,
}

#[derive(Clone)]
pub struct View(Arc<Mutex<ViewState>>);

struct ViewState {
    mode: ViewMode,
    host: Arc<Host>,
    /// Where questions go, if a person is there to answer them.
    questions: Option<UnboundedSender<(u64, Box<Question>)>>,
    markdown: Option<Markdown>,
    /// Reply text that is not being streamed.
    unshown: String,
    /// The subjects of calls that have not ended, by child and ID.
    running: HashMap<(Option<u32>, String), String>,
}

impl View {
    pub fn new(host: &Arc<Host>, mode: ViewMode) -> Self {
        Self(Arc::new(Mutex::new(ViewState {
            mode,
            host: host.clone(),
            questions: None,
            markdown: None,
            unshown: String::new(),
            running: HashMap::new(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, ViewState> {
        lock(&self.0)
    }

    pub fn events(&self) -> Events {
        let view = self.clone();
        Arc::new(move |event| view.state().take(event))
    }

    /// Puts each question to the person at the terminal, and gives `questions` the answer.
    pub fn answer_at_terminal(&self, questions: Arc<Questions>) {
        let (sender, mut asked) = unbounded_channel();
        let person = Person(self.state().host.context.workspace.clone());
        self.state().questions = Some(sender);
        tokio::spawn(async move {
            while let Some((id, question)) = asked.recv().await {
                questions.answer(id, person.ask(&question).await);
            }
        });
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn end_turn(&self) {
        self.state().end_reply();
        terminal::clear_status();
    }
}

impl ViewState {
    fn take(&mut self, event: Event) {
        if self.mode == ViewMode::Json
            && !matches!(event, Event::WritingCall | Event::Output { .. })
        {
            // An event holds nothing that JSON cannot.
            let _ = terminal::print_json_line(&event);
        }
        self.show(event, None);
    }

    fn show(&mut self, event: Event, child: Option<u32>) {
        match event {
            Event::Child { child, event } => self.show(*event, Some(child)),
            Event::ToolResult { tool, effects, .. } if self.mode == ViewMode::Json => {
                self.show_refusals(&tool, &effects)
            }
            _ if self.mode == ViewMode::Json => {}
            Event::ToolCall {
                id,
                tool,
                arguments,
            } => {
                self.show_remark();
                let subject = call::subject(&arguments);
                terminal::status(&format!("{tool} {subject}"));
                self.running.insert((child, id), subject);
            }
            Event::ToolResult {
                id,
                tool,
                status,
                output,
                effects,
                millis,
            } => {
                let subject = self.running.remove(&(child, id)).unwrap_or_default();
                let workspace = &self.host.context.workspace;
                let details =
                    call::ended((&tool, &subject), (status, &output), &effects, workspace);
                terminal::note_styled(call_line(child, &tool, status, &details, millis));
                self.show_refusals(&tool, &effects);
                if !self.running.is_empty() {
                    terminal::status("Running tools");
                }
            }
            Event::Output { lines } => terminal::above_status(&lines),
            Event::Question { id, question } => {
                let _ = (self.questions.as_ref()).map(|questions| questions.send((id, question)));
            }
            Event::Notice { text } => {
                self.end_reply();
                terminal::warn(text);
            }
            _ if child.is_some() => {}
            Event::Step { .. } => {
                self.end_reply();
                terminal::status("Waiting for the model");
            }
            Event::Reasoning { .. } if self.markdown.is_none() => terminal::status("Thinking"),
            Event::Reasoning { .. } | Event::Usage(_) => {}
            Event::WritingCall => {
                self.show_remark();
                terminal::status("The model is writing a tool call");
            }
            Event::Text { text } => self.show_text(&text),
            Event::Retry { .. } => {
                self.end_reply();
                terminal::show(models::remark(&event));
                terminal::status("Waiting for the model");
            }
            Event::Compacting => terminal::status("Summarising the older messages"),
            Event::Compacted { .. } => terminal::show(models::remark(&event)),
        }
    }

    fn show_text(&mut self, text: &str) {
        let Some(width) = terminal::width().filter(|_| self.mode == ViewMode::Chat) else {
            return self.unshown.push_str(text);
        };
        let ready = self
            .markdown
            .get_or_insert_with(|| Markdown::new(width))
            .push(text);
        if !ready.is_empty() {
            terminal::write_stdout(&ready);
        }
    }

    /// What the model said on its way to a tool call is progress, and not the answer.
    fn show_remark(&mut self) {
        if self.mode == ViewMode::Progress && !self.unshown.trim().is_empty() {
            terminal::aside(self.unshown.trim());
        }
        self.end_reply();
    }

    fn end_reply(&mut self) {
        if let Some(markdown) = self.markdown.take() {
            terminal::write_stdout(&markdown.finish());
        }
        let unshown = std::mem::take(&mut self.unshown);
        if self.mode == ViewMode::Chat && !unshown.is_empty() {
            terminal::print(unshown);
        }
    }

    fn show_refusals(&self, tool: &str, effects: &[Effect]) {
        let remedy = match self.mode {
            ViewMode::Chat => Remedy::SlashCommand,
            ViewMode::Progress | ViewMode::Json => Remedy::Flag,
        };
        terminal::show(self.host.refusals(tool, effects, remedy));
    }
}

/// Styles a finished call for stderr. At a terminal it is cut to one row.
fn call_line(child: Option<u32>, tool: &str, status: Status, details: &str, millis: u64) -> String {
    let margin = child.map_or(String::new(), |child| format!("  {child}: "));
    let mark = match status {
        Status::Ok => style("✓").green(),
        _ => style("✗").red(),
    };
    let tool = style(one_line(tool)).bold().for_stderr();
    let text = format!("{} {tool} {details}", mark.for_stderr());
    let time = match millis {
        ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", millis as f64 / 1000.0),
    };
    let room = match stderr().is_terminal() {
        true => (terminal::error_width().saturating_sub(margin.len() + time.len() + 2)).max(8),
        false => usize::MAX,
    };
    let text = truncate_str(text.trim_end(), room, "…");
    format!("{margin}{text} {}", style(time).dim().for_stderr())
}
