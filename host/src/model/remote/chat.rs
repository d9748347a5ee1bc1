//! OpenAI's Chat Completions, which most other servers speak too.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chat_calls::Calls;
use super::failure::Failure;
use super::protocol::{Decoder, Passage, Protocol, Stage, announce, append, count, list, text};
use crate::message::{Reply, ToolSpec, Usage};
use crate::model::choice::Chosen;
use crate::model::history::{Entry, Text, sendable_arguments, sendable_name};
use crate::model::{Completion, Delta, OnDelta};

pub struct Chat;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: &'a Value,
    },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Text<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        reasoning: Option<&'a Map<String, Value>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Text<'a>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: Cow<'a, str>,
}

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn options(&self, chosen: &Chosen) -> Map<String, Value> {
        let mut options = Map::new();
        options.insert("stream_options".into(), json!({"include_usage": true}));
        if let Some(limit) = chosen.settings.max_output_tokens {
            // OpenAI's reasoning models refuse the old name, and Ollama knows no other.
            let field = match chosen.provider.as_str() {
                "openai" => "max_completion_tokens",
                _ => "max_tokens",
            };
            options.insert(field.into(), limit.into());
        }
        options
    }

    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        let tools = tools.iter().map(|tool| Tool::Function {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.input_schema,
        });
        let system = (!system.is_empty()).then_some(Message::System { content: system });
        serde_json::to_vec(&Body {
            options,
            tools: tools.collect(),
            messages: system.into_iter().collect(),
        })
    }

    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>> {
        let messages = passage.entries.iter().map(|entry| match *entry {
            Entry::User(content) => Message::User { content },
            Entry::Assistant(reply) => assistant(reply, passage.state_of(reply)),
            Entry::Result { call_id, text } => Message::Tool {
                tool_call_id: call_id,
                content: text,
            },
        });
        serde_json::to_vec(&messages.collect::<Vec<_>>())
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChatDecoder>::default()
    }
}

fn assistant<'a>(reply: &'a Reply, state: &'a Value) -> Message<'a> {
    let calls = reply.calls.iter().enumerate().map(|(index, call)| Call {
        id: &call.id,
        function: Function {
            name: sendable_name(call),
            arguments: sendable_arguments(call),
        },
        extra_content: &state["extra_content"][index],
    });
    Message::Assistant {
        content: Some(reply.text.as_str()).filter(|text| !text.is_empty()),
        tool_calls: calls.collect(),
        reasoning: state["reasoning"].as_object(),
    }
}

#[derive(Default)]
struct ChatDecoder {
    completion: Completion,
    calls: Calls,
    /// Reasoning text, under the field that this server uses for it.
    reasoning: Map<String, Value>,
    /// OpenRouter's signed reasoning.
    details: Vec<Map<String, Value>>,
    stage: Stage,
}

impl Decoder for ChatDecoder {
    fn take(&mut self, event: &Value, on_delta: &OnDelta) -> Result<(), Failure> {
        if let usage @ Value::Object(_) = &event["usage"] {
            self.completion.usage = Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
            };
        }
        let choice = &event["choices"][0];
        self.take_delta(choice.get("delta").unwrap_or(&choice["message"]), on_delta);
        match text(&choice["finish_reason"]) {
            "" => return Ok(()),
            "error" => return Err(Failure::from_event(&choice["error"])),
            "content_filter" => return Err(Failure::filtered()),
            reason => self.completion.truncated |= reason == "length",
        }
        self.stage = Stage::Written;
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn finish(mut self: Box<Self>) -> Completion {
        let (calls, extra_content) = self.calls.finish();
        if !self.details.is_empty() {
            self.reasoning
                .insert("reasoning_details".into(), self.details.into());
        }
        let reply = &mut self.completion.reply;
        reply.calls = calls;
        if !self.reasoning.is_empty() || !extra_content.iter().all(Value::is_null) {
            let state = json!({"reasoning": self.reasoning, "extra_content": extra_content});
            reply.provider_state = Some(state);
        }
        self.completion
    }
}

impl ChatDecoder {
    fn take_delta(&mut self, delta: &Value, on_delta: &OnDelta) {
        let mut fields = ["reasoning_content", "reasoning"].into_iter();
        if let Some(field) = fields.find(|field| !text(&delta[field]).is_empty()) {
            let more = text(&delta[field]);
            append(self.reasoning.entry(field).or_insert(Value::Null), more);
            announce(on_delta, Delta::Reasoning, more);
        }
        for fragment in list(&delta["reasoning_details"])
            .iter()
            .filter_map(Value::as_object)
        {
            self.take_detail(fragment);
        }
        let parts = list(&delta["content"]).iter().map(|part| &part["text"]);
        for more in parts
            .chain([&delta["content"], &delta["refusal"]])
            .map(text)
        {
            self.completion.reply.text += more;
            announce(on_delta, Delta::Text, more);
        }
        for call in list(&delta["tool_calls"]) {
            self.calls.take(call);
            on_delta(Delta::Call);
        }
    }

    /// A signature holds for a whole block, so a block's fragments are joined.
    fn take_detail(&mut self, fragment: &Map<String, Value>) {
        let continues = |block: &&mut Map<String, Value>| {
            let same = |field| block.get(field) == fragment.get(field);
            same("type") && same("index") && !fragment.contains_key("data")
        };
        let Some(block) = self.details.last_mut().filter(continues) else {
            return self.details.push(fragment.clone());
        };
        for (field, value) in fragment {
            let known = block.entry(field).or_insert(Value::Null);
            if field == "text" || field == "summary" {
                append(known, text(value));
            } else if !value.is_null() && value != "" {
                *known = value.clone();
            }
        }
    }
}
