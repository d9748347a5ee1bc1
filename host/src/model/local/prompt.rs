//! A request as plain turns. Small models cannot follow JSON schemas, so they get one line a tool
//! and a few worked exchanges.

use anyhow::Result;
use serde_json::json;

use super::call_grammar::{self, Signature};
use crate::config::Prompts;
use crate::message::Reply;
use crate::model::Request;
use crate::model::history::{self, HistoryEntry, Notes};

pub struct PromptTurn {
    pub role: &'static str,
    pub text: String,
}

pub struct Prompt {
    /// The same in every conversation.
    pub preamble: Vec<PromptTurn>,
    pub conversation: Vec<PromptTurn>,
    pub tools: Vec<Signature>,
}

impl Prompt {
    pub fn new(request: Request, prompts: &Prompts) -> Result<Self> {
        let tools: Vec<_> = request.tools.iter().map(Signature::new).collect();
        let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
        let system = json!({"system": request.system.trim(), "tools": tools});
        let system = prompts.render("model/local-system.md", system)?;
        let examples = prompts.render("model/local-examples.md", json!({"tools": names}))?;
        let examples = examples
            .split("\n---\n")
            .map(str::trim)
            .filter(|text| !text.is_empty());
        let roles = ["user", "assistant"].into_iter().cycle();
        let preamble = [("system", system.trim())]
            .into_iter()
            .chain(roles.zip(examples));
        let preamble = preamble
            .map(|(role, text)| PromptTurn {
                role,
                text: text.into(),
            })
            .collect();

        let notes = Notes::new(prompts)?;
        let mut conversation: Vec<PromptTurn> = Vec::new();
        for entry in history::entries(request.messages, &notes, false) {
            let (role, text) = match entry {
                HistoryEntry::User(text) | HistoryEntry::Result { text, .. } => {
                    ("user", text.to_string())
                }
                HistoryEntry::Assistant(reply) => ("assistant", spell(reply)),
            };
            match conversation.last_mut() {
                Some(last) if last.role == role => last.text += &format!("\n\n{text}"),
                _ => conversation.push(PromptTurn { role, text }),
            }
        }
        Ok(Self {
            preamble,
            conversation,
            tools,
        })
    }
}

fn spell(reply: &Reply) -> String {
    let calls = reply.calls.iter().map(call_grammar::spell);
    [reply.text.clone()].into_iter().chain(calls).collect()
}
