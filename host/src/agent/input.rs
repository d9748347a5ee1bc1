//! How a turn starts, and how a message from outside enters the conversation.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::Setup;
use super::turn::Turn;
use crate::conversation::{CallRecord, Conversation, Record, Shown};
use crate::message::{Envelope, Part, Status, defuse};
use crate::trusted::policy::Marks;

impl Turn<'_> {
    pub fn begin(&mut self, parts: Vec<Part>, marks: Marks) -> Result<()> {
        answer_abandoned_calls(&self.setup, self.conversation)?;
        // Whatever can fail comes first, so that a broken template leaves no half-begun turn.
        let prefix = self.new_prefix()?;
        let (parts, marks) = admit(&self.setup, parts, marks)?;
        self.tell_of_sandbox_change()?;
        self.conversation.append(Record::Turn {
            number: self.shared.id.turn,
            at: Timestamp::now(),
            parts,
            marks: marks | self.conversation.flow().marks(),
        })?;
        prefix.map_or(Ok(()), |prefix| {
            self.conversation.append(Record::Prefix(prefix))
        })
    }
}

/// Clips attached data to half the window, defuses all but the user's own words, and adds the mark
/// that foreign text brings.
pub fn admit(setup: &Setup, parts: Vec<Part>, mut marks: Marks) -> Result<(Vec<Part>, Marks)> {
    let room = setup.window_bytes() / 2;
    let mut admitted = Vec::new();
    for part in parts {
        marks.untrusted |= matches!(part, Part::Pasted(_) | Part::Data(_));
        admitted.push(match part {
            Part::Data(data) if data.text().len() > room => {
                setup.notice(format!(
                    "The text from {} is too long for the model's window, so it gets the start \
                     and the end: {room} of {} bytes.",
                    data.tool(),
                    data.text().len()
                ));
                Part::Data(setup.clip_envelope(&data, room)?)
            }
            Part::Pasted(text) => Part::Pasted(defuse(&text)),
            Part::Host(text) => Part::Host(defuse(&text)),
            part => part,
        });
    }
    Ok((admitted, marks))
}

/// A kill leaves calls without results, and no provider takes such a request.
pub fn answer_abandoned_calls(setup: &Setup, conversation: &mut Conversation) -> Result<()> {
    while let Some(call) = conversation.next_unanswered().cloned() {
        let text = setup.prompts.render("agent/abandoned.md", json!({}))?;
        let result = Envelope::new(&call.name, Status::Trap, &text);
        conversation.append(Record::Call(CallRecord {
            turn: conversation.turn(),
            tool: result.tool().to_owned(),
            arguments: call.arguments,
            status: Status::Trap,
            effects: Vec::new(),
            marks: conversation.flow().marks(),
            millis: 0,
            shown: Some(Shown {
                call_id: call.id,
                result,
            }),
        }))?;
    }
    Ok(())
}
