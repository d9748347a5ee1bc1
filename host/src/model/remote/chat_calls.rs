//! Joins Chat Completions' tool-call deltas. Neither `index` nor `id` can be relied on: servers
//! leave them out, or give every call the same one.

use serde_json::Value;

use super::protocol::{arguments, text};
use crate::message::ToolCall;
use crate::model::history::is_object;

#[derive(Default)]
pub struct StreamedCalls(Vec<CallDraft>);

struct CallDraft {
    index: Option<u64>,
    call: ToolCall,
    extra_content: Value,
    /// It began like the call before it, so without arguments it is only that call's echo.
    may_be_echo: bool,
}

impl StreamedCalls {
    pub fn take(&mut self, delta: &Value) {
        let index = delta["index"].as_u64();
        let (id, name) = (text(&delta["id"]), text(&delta["function"]["name"]));
        let at_index = |draft: &CallDraft| index.is_none() || draft.index == index;
        let nearest = (self.0.iter())
            .rposition(|draft| at_index(draft) && !id.is_empty() && draft.call.id == id)
            .or_else(|| self.0.iter().rposition(at_index));
        let position = match nearest {
            Some(position) if !self.0[position].is_over(id, name) => position,
            _ => {
                let may_be_echo = nearest.is_some_and(|position| self.0[position].is(id, name));
                self.0.push(CallDraft::new(index, may_be_echo));
                self.0.len() - 1
            }
        };
        let draft = &mut self.0[position];
        for (known, given) in [(&mut draft.call.id, id), (&mut draft.call.name, name)] {
            if known.is_empty() {
                *known = given.into();
            }
        }
        draft.call.arguments += &arguments(&delta["function"]["arguments"]);
        if !delta["extra_content"].is_null() {
            draft.extra_content = delta["extra_content"].clone();
        }
    }

    /// The calls, and each one's `extra_content`.
    pub fn finish(self) -> (Vec<ToolCall>, Vec<Value>) {
        let is_call = |draft: &CallDraft| {
            !draft.call.arguments.is_empty() || !(draft.may_be_echo || draft.call.name.is_empty())
        };
        let drafts = self.0.into_iter().filter(is_call);
        drafts
            .map(|draft| (draft.call, draft.extra_content))
            .unzip()
    }
}

impl CallDraft {
    fn new(index: Option<u64>, may_be_echo: bool) -> Self {
        Self {
            index,
            call: ToolCall {
                id: String::new(),
                name: String::new(),
                arguments: String::new(),
            },
            extra_content: Value::Null,
            may_be_echo,
        }
    }

    fn is(&self, id: &str, name: &str) -> bool {
        self.call.name == name && (id.is_empty() || self.call.id == id)
    }

    /// Whether a delta with this id and name begins another call.
    fn is_over(&self, id: &str, name: &str) -> bool {
        let names_a_call = !name.is_empty() && !self.call.name.is_empty();
        names_a_call && (!self.is(id, name) || is_object(&self.call.arguments))
    }
}
