//! Ollama's own `/api/chat`. Its Chat Completions cannot set the window, and silently drop what does not fit.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chat::ChatBody;
use super::failure::Failure;
use super::protocol::{
    Decoder, Framing, Output, Passage, Protocol, Stage, Wishes, arguments, count, fields, list,
    merge, text,
};
use crate::message::{Reply, ToolCall, ToolSpec};
use crate::model::Completion;
use crate::model::history::{HistoryEntry, HistoryText, sendable_arguments, sendable_name};

/// Fields of `[model.request]` as Chat Completions names them, and their names under `options`.
const OPTIONS: [(&str, &str); 7] = [
    ("frequency_penalty", "frequency_penalty"),
    ("max_tokens", "num_predict"),
    ("presence_penalty", "presence_penalty"),
    ("seed", "seed"),
    ("stop", "stop"),
    ("temperature", "temperature"),
    ("top_p", "top_p"),
];

pub struct Ollama;

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum OllamaMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: HistoryText<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<&'a str>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        thinking: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
    },
    Tool {
        tool_call_id: &'a str,
        tool_name: &'a str,
        content: HistoryText<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<&'a str>,
    },
}

impl Protocol for Ollama {
    fn path(&self) -> &'static str {
        "/api/chat"
    }

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn options(&self, wishes: &Wishes) -> Map<String, Value> {
        let settings = &wishes.chosen.settings;
        let mut request = settings.request.clone();
        let mut options = Map::new();
        if let Some(limit) = settings.max_output_tokens {
            options.insert("num_predict".into(), limit.into());
        }
        for (field, option) in OPTIONS {
            let value = match request.shift_remove(field) {
                Some(word @ Value::String(_)) if field == "stop" => json!([word]),
                Some(value) => value,
                None => continue,
            };
            options.insert(option.into(), value);
        }
        let mut body = fields(json!({"options": options}));
        if let Some(Value::String(effort)) = request.shift_remove("reasoning_effort") {
            merge(&mut body, self.effort(&effort));
        }
        merge(&mut body, request);
        // With these, what does not fit is refused, which leads to a compaction.
        let window = wishes.context_window;
        let whole = json!({"options": {"num_ctx": window}, "truncate": false, "shift": false});
        merge(&mut body, fields(whole));
        body
    }

    fn effort(&self, level: &str) -> Map<String, Value> {
        match level {
            "none" => fields(json!({"think": false})),
            level => fields(json!({"think": level})),
        }
    }

    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        let system = (!system.is_empty()).then_some(OllamaMessage::System { content: system });
        ChatBody::head(options, system, tools)
    }

    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>> {
        let images = |text| {
            Vec::from_iter(
                passage
                    .images_of(text)
                    .into_iter()
                    .map(|image| &*image.base64),
            )
        };
        let messages = passage.entries.iter().map(|entry| match *entry {
            HistoryEntry::User(content) => OllamaMessage::User {
                content,
                images: images(content),
            },
            HistoryEntry::Assistant(reply) => assistant(reply, passage.state_of(reply)),
            HistoryEntry::Result { call, text } => OllamaMessage::Tool {
                tool_call_id: &call.id,
                tool_name: sendable_name(call),
                content: text,
                images: images(text),
            },
        });
        serde_json::to_vec(&messages.collect::<Vec<_>>())
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<OllamaDecoder>::default()
    }
}

fn assistant<'a>(reply: &'a Reply, state: &'a Value) -> OllamaMessage<'a> {
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        let arguments: Map<_, _> =
            serde_json::from_str(&sendable_arguments(call)).unwrap_or_default();
        let function = json!({"index": index, "name": sendable_name(call), "arguments": arguments});
        json!({"id": call.id, "function": function})
    });
    OllamaMessage::Assistant {
        content: &reply.text,
        thinking: text(&state["thinking"]),
        tool_calls: calls.collect(),
    }
}

#[derive(Default)]
struct OllamaDecoder {
    completion: Completion,
    thinking: String,
    stage: Stage,
}

impl Decoder for OllamaDecoder {
    fn take(&mut self, event: &Value, output: &mut Output) -> Result<(), Failure> {
        let (message, reply) = (&event["message"], &mut self.completion.reply);
        self.thinking += text(&message["thinking"]);
        output.reasoning(text(&message["thinking"]));
        reply.text += text(&message["content"]);
        output.text(text(&message["content"]));
        for call in list(&message["tool_calls"]) {
            let call = ToolCall {
                id: text(&call["id"]).into(),
                name: text(&call["function"]["name"]).into(),
                arguments: arguments(&call["function"]["arguments"]),
            };
            output.call(call.name.len() + call.arguments.len());
            reply.calls.push(call);
        }
        if event["done"] == true {
            self.completion.truncated = match text(&event["done_reason"]) {
                "stop" => false,
                "length" => true,
                reason => return Err(Failure::unknown_end(reason)),
            };
            self.completion.usage.input_tokens = count(&event["prompt_eval_count"]);
            self.completion.usage.output_tokens = count(&event["eval_count"]);
            self.stage = Stage::Closed;
        }
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn finish(mut self: Box<Self>) -> Completion {
        if !self.thinking.is_empty() {
            self.completion.reply.provider_state = Some(json!({"thinking": self.thinking}));
        }
        self.completion
    }
}
