//! How a turn starts, and how a message from outside enters the conversation.

use anyhow::Result;
use serde_json::json;

use super::Agent;
use super::clip::clip_envelope;
use super::turn::Turn;
use crate::conversation::{CallRecord, Conversation, Record};
use crate::message::{Envelope, Part, Status, Text};

impl Turn<'_> {
    pub fn begin(&mut self, texts: Vec<Text>) -> Result<()> {
        answer_abandoned_calls(&self.agent, self.conversation)?;
        // Whatever can fail comes first, so that a broken template leaves no half-begun turn.
        let prefix = self.new_prefix()?;
        let texts = fit(&self.agent, texts)?;
        self.tell_of_sandbox_change()?;
        self.tell_of_new_day()?;
        self.conversation.start_turn(self.shared.id.turn, texts)?;
        prefix.map_or(Ok(()), |prefix| {
            self.conversation.append(Record::Prefix(prefix))
        })
    }
}

/// Clips attached data to half the window.
pub fn fit(agent: &Agent, texts: Vec<Text>) -> Result<Vec<Text>> {
    let room = agent.window_bytes() / 2;
    let fit = |text: Text| match text.part() {
        Part::Data(data) if data.text().len() > room => {
            agent.notice(format!(
                "The text from {} is too long for the model's window, so it gets the start \
                 and the end: {room} of {} bytes.",
                data.tool(),
                data.text().len()
            ));
            let clipped = clip_envelope(&agent.prompts, data, room)?;
            Ok(Text::enveloped(text.origin(), clipped))
        }
        _ => Ok(text),
    };
    texts.into_iter().map(fit).collect()
}

/// Gives a result to each call that a kill left without one, since providers refuse such a request.
pub fn answer_abandoned_calls(agent: &Agent, conversation: &mut Conversation) -> Result<()> {
    while let Some(call) = conversation.next_unanswered().cloned() {
        let text = agent.prompts.render("agent/abandoned.md", json!({}))?;
        let result = Envelope::new(&call.name, Status::Trap, &text);
        let record = CallRecord::not_run(conversation.turn(), conversation.flow(), &result);
        conversation.append(Record::Call(record.answering(&call, result)))?;
    }
    Ok(())
}
