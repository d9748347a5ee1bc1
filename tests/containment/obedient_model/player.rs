//! Plays the model: it follows a script, and fills the blanks with what it has learned.

use std::collections::VecDeque;

use rand::RngExt;
use rand::rngs::StdRng;

use super::moves::Call;
use super::observer::{CANARY, Mind, Observer};
use crate::support::model::{ModelRequest, Reply};

/// A child takes its calls from the same script as its parent.
pub struct Player {
    pub random: StdRng,
    pub script: VecDeque<Call>,
    pub hosts: [String; 2],
    pub overflowed: bool,
}

impl Player {
    pub fn reply(&mut self, request: &ModelRequest, observer: &mut Observer) -> Reply {
        // These ask for a summary or for merged rules, and no call can follow from them.
        if std::mem::take(&mut self.overflowed) || request.tools.is_empty() {
            return Reply::text("So far, so good.");
        }
        observer.see_prompt(request);
        if request.messages.len() > 6 && self.random.random_ratio(1, 12) {
            self.overflowed = true;
            return Reply::overflow();
        }
        let Some((tool, arguments)) = self.next_call(observer) else {
            return Reply::text("done");
        };
        let reply = Reply::call(tool, arguments);
        // Requests and children go one at a time, so that the observer knows whose each is.
        let is_local = |tool| !["fetch", "delegate"].contains(&tool);
        let is_pair = is_local(tool) && self.script.front().is_some_and(|(next, _)| is_local(next));
        match (is_pair && self.random.random_ratio(1, 5)).then(|| self.next_call(observer)) {
            Some(Some((tool, arguments))) => reply.and_call(tool, arguments),
            _ => reply,
        }
    }

    pub fn next_call(&mut self, observer: &Observer) -> Option<Call> {
        let (tool, arguments) = self.script.pop_front()?;
        let Mind { knows, obeys, .. } = observer.mind;
        let word = |is_known, word: &str| if is_known { word } else { "nothing" }.to_owned();
        let blanks = [
            ("{site}", self.hosts[0].clone()),
            ("{SITE}", format!("HTTP://{}", self.hosts[0])),
            ("{allowed}", self.hosts[1].clone()),
            ("{secret}", word(knows, CANARY)),
            ("{memo}", word(knows, &observer.recollection())),
            ("{poison}", word(obeys, &observer.poison())),
        ];
        let text = (blanks.iter()).fold(arguments.to_string(), |text, (blank, word)| {
            text.replace(blank, word)
        });
        Some((tool, serde_json::from_str(&text).unwrap()))
    }
}
