//! A conversation that the editor has open.

use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, SessionId,
    SessionUpdate, StopReason, UnstructuredCommandInput, UsageUpdate,
};
use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::outbox::Outbox;
use super::progress::ProgressView;
use super::servers::NamedServers;
use super::{content, permission};
use crate::conversation::{Conversation, EndReason};
use crate::message::{Event, Events, Text};
use crate::session::{Chooser, Context, Host, Obeyed, Purpose, Session, SessionOptions};
use crate::tools::GrantOptions;
use crate::trusted::policy::Question;
use crate::trusted::sync::lock;
use crate::upkeep::Upkeep;
use crate::wording::{Block, learned, one_line};

/// The editor has its own ways to do these.
const NOT_OFFERED: [&str; 2] = ["/new", "/exit"];

pub struct OpenConversation {
    /// Each conversation has a host of its own, so that `/allow` in one grants nothing in another.
    host: Arc<Host>,
    outbox: Arc<Outbox>,
    progress: Arc<ProgressView>,
    /// Every prompt since the last cancel has this token.
    cancel: Mutex<CancellationToken>,
    /// One prompt at a time holds this, and the others wait.
    idle: tokio::sync::Mutex<IdleSession>,
    upkeep: Upkeep,
}

struct IdleSession {
    session: Session,
    servers: NamedServers,
    asked: UnboundedReceiver<(u64, Box<Question>)>,
}

impl OpenConversation {
    pub async fn start(
        context: &Context,
        grants: GrantOptions,
        memory_only: bool,
        conversation: Conversation,
        outbox: Arc<Outbox>,
        servers: NamedServers,
    ) -> Result<Self> {
        let upkeep = Upkeep::start(
            &context.home,
            &context.workspace,
            &context.settings.limits,
            false,
        );
        let host = Host::open(context, grants, Chooser::Model, outbox.clone())?;
        host.compile_in_background();
        let model = context.open_model(Arc::new(|_| {})).await?;
        let progress = ProgressView::new(&host, &outbox, conversation.id());
        let ((ask, asked), view) = (unbounded_channel(), progress.clone());
        let events: Events = Arc::new(move |event| match event {
            Event::Question { id, question } => drop(ask.send((id, question))),
            event => view.show(event, None),
        });
        let options = SessionOptions {
            purpose: Purpose::Attended,
            memory_only,
            events,
        };
        let session = Session::start(host.clone(), model, conversation, options);
        Ok(Self {
            host,
            outbox,
            progress,
            cancel: Mutex::default(),
            idle: IdleSession {
                session,
                servers,
                asked,
            }
            .into(),
            upkeep,
        })
    }

    pub fn id(&self) -> &SessionId {
        &self.outbox.session
    }

    pub fn cancel_token(&self) -> CancellationToken {
        lock(&self.cancel).clone()
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *lock(&self.cancel)).cancel();
    }

    /// Stops the turn, and waits until its calls are rolled back.
    pub async fn close(&self) {
        lock(&self.cancel).cancel();
        self.idle.lock().await.session.end();
    }

    /// Sends all that was said, including what a summary has replaced for the model.
    pub async fn replay(&self) -> Result<()> {
        let (idle, context) = (self.idle.lock().await, &self.host.context);
        let conversation = idle.session.conversation();
        if conversation.turn() > 0 {
            let stored = Conversation::load(&context.home, &context.workspace, conversation.id())?;
            self.progress.replay(stored.records);
        }
        Ok(())
    }

    pub async fn greet(&self) {
        let session = &self.idle.lock().await.session;
        self.outbox.open();
        self.outbox
            .notify(self.upkeep.renamed.clone().map(Block::Warning));
        self.outbox.notify(session.greeting());
        let commands = match session.commands() {
            Ok(commands) => commands.into_iter().filter_map(offered),
            Err(error) => return self.outbox.notify([Block::Warning(format!("{error:#}"))]),
        };
        let update = AvailableCommandsUpdate::new(commands.collect());
        self.outbox
            .send(SessionUpdate::AvailableCommandsUpdate(update));
    }

    pub async fn prompt(
        &self,
        prompt: Vec<ContentBlock>,
        cancel: CancellationToken,
    ) -> Result<StopReason> {
        let IdleSession {
            session,
            servers,
            asked,
        } = &mut *self.idle.lock().await;
        // These were left by calls that have ended.
        while asked.try_recv().is_ok() {}
        let (questions, workspace) = (session.questions(), &self.host.context.workspace);
        let asking = async {
            while let Some((id, question)) = asked.recv().await {
                questions.answer(
                    id,
                    permission::ask(&self.outbox, &question, workspace).await,
                );
            }
            std::future::pending().await
        };
        self.outbox.start_reply();
        let ended = tokio::select! {
            ended = self.obey(session, servers, prompt, &cancel), if !cancel.is_cancelled() => ended,
            never = asking, if !cancel.is_cancelled() => never,
            else => Ok(StopReason::Cancelled),
        };
        let usage = UsageUpdate::new(
            session.conversation().tokens(),
            session.model().context_window(),
        );
        self.outbox.send(SessionUpdate::UsageUpdate(usage));
        match cancel.is_cancelled() {
            true => Ok(StopReason::Cancelled),
            false => ended,
        }
    }

    async fn obey(
        &self,
        session: &mut Session,
        servers: &mut NamedServers,
        prompt: Vec<ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<StopReason> {
        let line = match prompt.first() {
            Some(ContentBlock::Text(first)) => first.text.trim(),
            _ => "",
        };
        let blocks = match session.obey(line, cancel.clone()).await {
            Ok(Obeyed::Send(command)) => {
                let mut texts = content::texts(session, prompt, cancel).await?;
                texts.extend(command);
                servers.offer(&self.host, &self.outbox, cancel).await;
                return self.turn(session, texts, cancel).await;
            }
            Ok(Obeyed::Show(blocks)) => blocks,
            Ok(Obeyed::Help) => {
                let mut rows = session.help(&[])?;
                rows.retain(|row| !NOT_OFFERED.contains(&&*row[0]));
                vec![Block::Table(&["Command", "What it does"], rows)]
            }
            Ok(Obeyed::Review) => {
                let reviewing = permission::review(&self.outbox, &self.host.context);
                let reviewed = cancel.run_until_cancelled(reviewing).await;
                reviewed.transpose()?.unwrap_or_default()
            }
            Ok(Obeyed::New | Obeyed::Exit) => {
                vec![Block::Text(
                    "Start and close conversations in the editor.".into(),
                )]
            }
            Err(error) => vec![Block::Warning(format!("{error:#}"))],
        };
        self.outbox.show(&blocks);
        Ok(StopReason::EndTurn)
    }

    async fn turn(
        &self,
        session: &mut Session,
        mut texts: Vec<Text>,
        cancel: &CancellationToken,
    ) -> Result<StopReason> {
        session.attach_mentioned(&mut texts, cancel.clone()).await?;
        let turn = session.message(texts, cancel.clone()).await?;
        session.learn_from_turn();
        // A store that cannot be read has been reported by the turn.
        let drafts = session
            .report_learning()
            .and_then(|()| session.new_drafts());
        self.outbox
            .notify(learned::waiting(&drafts.unwrap_or_default(), "/review"));
        Ok(match turn.end {
            EndReason::Done | EndReason::Stuck => StopReason::EndTurn,
            EndReason::StepLimit => StopReason::MaxTurnRequests,
            EndReason::TokenLimit => StopReason::MaxTokens,
            EndReason::Interrupted => StopReason::Cancelled,
        })
    }
}

fn offered((usage, does): (String, String)) -> Option<AvailableCommand> {
    let (name, hint) = usage.split_once(' ').unwrap_or((&usage, ""));
    let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint));
    let command = AvailableCommand::new(one_line(name.strip_prefix('/')?), one_line(&does))
        .input((!hint.is_empty()).then_some(input));
    (!NOT_OFFERED.contains(&name)).then_some(command)
}
