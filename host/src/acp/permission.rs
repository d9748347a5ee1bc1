//! Puts questions to the user as permission requests. Anything but an offered yes is a no.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    SessionUpdate, ToolCall, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use anyhow::Result;

use super::outbox::Outbox;
use super::{imageless, markdown};
use crate::learning::ChangeState;
use crate::session::Context;
use crate::trusted::policy::{Answer, Question};
use crate::wording::{Block, learned, one_line, question};

pub async fn ask(outbox: &Outbox, asked: &Question, workspace: &Path) -> Answer {
    let answers = question::answers(asked);
    let choices = answers.iter().map(|&(answer, label)| match answer {
        Answer::Once => (label, PermissionOptionKind::AllowOnce),
        Answer::Conversation | Answer::Always => (label, PermissionOptionKind::AllowAlways),
        Answer::No | Answer::Nobody => (label, PermissionOptionKind::RejectOnce),
    });
    let (title, choices) = (question::summary(asked, workspace), Vec::from_iter(choices));
    let details = markdown::fenced("", &question::plain(asked, workspace));
    let chosen = choose(outbox, &title, details, &choices).await;
    let chosen = answers.iter().find(|(_, label)| Some(*label) == chosen);
    chosen.map_or(Answer::No, |(answer, _)| *answer)
}

/// Serves `/review`, and says what came of each draft.
pub async fn review(outbox: &Outbox, context: &Context) -> Result<Vec<Block>> {
    let store = || context.learning().store();
    let (drafts, mut told) = (store()?.drafts()?, Vec::new());
    if drafts.is_empty() {
        told.push(Block::Text(learned::NOTHING_WAITS.into()));
    }
    for draft in drafts {
        let change = learned::change(&store()?, &draft)?.into_iter();
        let blocks = change.chain([Block::Aside(learned::WHAT_A_YES_MEANS.into())]);
        let details = Vec::from_iter(blocks.map(|block| markdown::render(&block))).join("\n\n");
        let choices = [
            ("keep", PermissionOptionKind::AllowOnce),
            ("later", PermissionOptionKind::RejectOnce),
            ("drop", PermissionOptionKind::RejectAlways),
        ];
        let title = learned::trust_question(&draft);
        let outcome = match choose(outbox, &title, details, &choices).await {
            Some("keep") => store()?.approve(draft.id).map(|_| "Kept.")?,
            Some("drop") => {
                (store()?.set_aside(draft.id, ChangeState::Rejected)).map(|()| "Dropped.")?
            }
            _ => learned::ONLY_WAITS,
        };
        told.push(Block::Text(format!("{}: {outcome}", draft.item)));
    }
    Ok(told)
}

/// A question is an entry of its own, so that no later update to its call replaces what was shown.
pub async fn choose(
    outbox: &Outbox,
    title: &str,
    details: String,
    choices: &[(&'static str, PermissionOptionKind)],
) -> Option<&'static str> {
    let id = outbox.next_call();
    let call =
        ToolCall::new(id.clone(), imageless::whole(&one_line(title))).content(vec![details.into()]);
    outbox.send(SessionUpdate::ToolCall(call.clone()));
    let options = choices.iter().map(|&(label, kind)| {
        PermissionOption::new(label, label[..1].to_uppercase() + &label[1..], kind)
    });
    let request =
        RequestPermissionRequest::new(outbox.session.clone(), call.into(), options.collect());
    let response = outbox.editor.send_request(request).block_task().await;
    let chosen = match response.map(|response| response.outcome) {
        Ok(RequestPermissionOutcome::Selected(selected)) => {
            (choices.iter()).find(|(label, _)| *label == &*selected.option_id.0)
        }
        _ => None,
    };
    let status = match chosen {
        Some((_, PermissionOptionKind::AllowOnce | PermissionOptionKind::AllowAlways)) => {
            ToolCallStatus::Completed
        }
        _ => ToolCallStatus::Failed,
    };
    let update = ToolCallUpdate::new(id, ToolCallUpdateFields::new().status(status));
    outbox.send(SessionUpdate::ToolCallUpdate(update));
    chosen.map(|(label, _)| *label)
}
