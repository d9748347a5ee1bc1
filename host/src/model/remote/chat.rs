//! OpenAI's Chat Completions, which most other servers speak too.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chat_calls::StreamedCalls;
use super::failure::Failure;
use super::protocol::{
    Decoder, Output, Passage, Protocol, Stage, WireContent, Wishes, append, arguments, count,
    data_url, fields, list, text,
};
use crate::message::{Reply, ToolSpec, Usage};
use crate::model::Completion;
use crate::model::history::{HistoryEntry, HistoryText, sendable_arguments, sendable_name};
use crate::trusted::Image;

/// The ways in which servers say that a reply is whole, that it was cut off, and that it was blocked.
const WHOLE: [&str; 9] = [
    "stop",
    "tool_calls",
    "function_call",
    "end_turn",
    "eos",
    "eos_token",
    "stop_sequence",
    "tool_call",
    "tool_use",
];
const CUT_OFF: [&str; 3] = ["length", "max_tokens", "model_length"];
const FILTERED: [&str; 4] = ["content_filter", "recitation", "safety", "sensitive"];

pub struct ChatCompletions {
    /// A message of the model's that has no reasoning is sent with an empty one.
    always_reasons: bool,
}

impl ChatCompletions {
    pub const PLAIN: Self = Self {
        always_reasons: false,
    };
    pub const WITH_REASONING: Self = Self {
        always_reasons: true,
    };
}

/// Ollama's own protocol has the same body, with messages of another form.
#[derive(Serialize)]
pub struct ChatBody<'a, M> {
    #[serde(flatten)]
    options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ChatTool<'a>>,
    messages: Vec<M>,
}

impl<'a, M: Serialize> ChatBody<'a, M> {
    pub fn head(
        options: &'a Map<String, Value>,
        system: Option<M>,
        tools: &'a [ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Self {
            options,
            tools: tools.iter().map(ChatTool::from).collect(),
            messages: system.into_iter().collect(),
        })
    }
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum ChatTool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: &'a Value,
    },
}

impl<'a> From<&'a ToolSpec> for ChatTool<'a> {
    fn from(tool: &'a ToolSpec) -> Self {
        Self::Function {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.input_schema,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: WireContent<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ChatCall<'a>>,
        #[serde(flatten)]
        reasoning: Option<&'a Map<String, Value>>,
        #[serde(rename = "reasoning_content", skip_serializing_if = "Option::is_none")]
        empty_reasoning: Option<&'static str>,
    },
    Tool {
        tool_call_id: &'a str,
        content: HistoryText<'a>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatCall<'a> {
    id: &'a str,
    function: ChatFunction<'a>,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

#[derive(Serialize)]
struct ChatFunction<'a> {
    name: &'a str,
    arguments: Cow<'a, str>,
}

impl Protocol for ChatCompletions {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn options(&self, wishes: &Wishes) -> Map<String, Value> {
        let chosen = wishes.chosen;
        let mut options = Map::new();
        options.insert("stream_options".into(), json!({"include_usage": true}));
        if let Some(limit) = chosen.settings.max_output_tokens {
            // OpenAI's reasoning models refuse the old name, and some servers know no other.
            let field = match chosen.provider.as_str() {
                "openai" => "max_completion_tokens",
                _ => "max_tokens",
            };
            options.insert(field.into(), limit.into());
        }
        // Other models are cached unasked.
        if chosen.provider == "openrouter" && chosen.model.contains("anthropic/") {
            options.insert("cache_control".into(), json!({"type": "ephemeral"}));
        }
        wishes.over(options)
    }

    fn effort(&self, level: &str) -> Map<String, Value> {
        fields(json!({"reasoning_effort": level}))
    }

    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        let system = (!system.is_empty()).then_some(ChatMessage::System { content: system });
        ChatBody::head(options, system, tools)
    }

    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>> {
        let mut messages = Vec::with_capacity(passage.entries.len());
        // A tool's message holds only text, so its images follow the step's last result.
        let mut images = Vec::new();
        for (index, entry) in passage.entries.iter().enumerate() {
            messages.push(match *entry {
                HistoryEntry::User(text) => user(text, &passage.images_of(text)),
                HistoryEntry::Assistant(reply) => {
                    assistant(reply, passage.state_of(reply), self.always_reasons)
                }
                HistoryEntry::Result { call, text } => {
                    images.extend(passage.images_of(text));
                    ChatMessage::Tool {
                        tool_call_id: &call.id,
                        content: text,
                    }
                }
            });
            let next = passage.entries.get(index + 1);
            if !images.is_empty() && !matches!(next, Some(HistoryEntry::Result { .. })) {
                let caption = HistoryText::Plain(&passage.notes.images_follow);
                messages.push(user(caption, &std::mem::take(&mut images)));
            }
        }
        serde_json::to_vec(&messages)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChatDecoder>::default()
    }
}

fn user<'a>(text: HistoryText<'a>, images: &[&Image]) -> ChatMessage<'a> {
    let part = |image: &Image| json!({"type": "image_url", "image_url": {"url": data_url(image)}});
    ChatMessage::User {
        content: WireContent::new(text, images, "text", part),
    }
}

fn assistant<'a>(reply: &'a Reply, state: &'a Value, always_reasons: bool) -> ChatMessage<'a> {
    let calls = reply
        .calls
        .iter()
        .enumerate()
        .map(|(index, call)| ChatCall {
            id: &call.id,
            function: ChatFunction {
                name: sendable_name(call),
                arguments: sendable_arguments(call),
            },
            extra_content: &state["extra_content"][index],
        });
    let lacks_reasoning = always_reasons && state["reasoning"].get("reasoning_content").is_none();
    ChatMessage::Assistant {
        content: Some(reply.text.as_str()).filter(|text| !text.is_empty()),
        tool_calls: calls.collect(),
        reasoning: state["reasoning"].as_object(),
        empty_reasoning: lacks_reasoning.then_some(""),
    }
}

#[derive(Default)]
struct ChatDecoder {
    completion: Completion,
    calls: StreamedCalls,
    /// Reasoning text, under the field that this server uses for it.
    reasoning: Map<String, Value>,
    /// OpenRouter's signed reasoning.
    details: Vec<Map<String, Value>>,
    stage: Stage,
}

impl Decoder for ChatDecoder {
    fn take(&mut self, event: &Value, output: &mut Output) -> Result<(), Failure> {
        if let usage @ Value::Object(_) = &event["usage"] {
            self.completion.usage = Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
                cost: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
            };
        }
        let choice = &event["choices"][0];
        self.take_delta(choice.get("delta").unwrap_or(&choice["message"]), output);
        let given = text(&choice["finish_reason"]);
        match given.to_lowercase().as_str() {
            "" => return Ok(()),
            "error" if !choice["error"].is_null() => {
                return Err(Failure::from_event(&choice["error"]));
            }
            reason if WHOLE.contains(&reason) => {}
            reason if CUT_OFF.contains(&reason) => self.completion.truncated = true,
            reason if FILTERED.iter().any(|word| reason.starts_with(word)) => {
                return Err(Failure::filtered());
            }
            _ => return Err(Failure::unknown_end(given)),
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
    fn take_delta(&mut self, delta: &Value, output: &mut Output) {
        // DeepSeek wants it back even when it is empty.
        if delta["reasoning_content"] == "" {
            self.reasoning
                .entry("reasoning_content")
                .or_insert("".into());
        }
        let mut names = ["reasoning_content", "reasoning"].into_iter();
        if let Some(field) = names.find(|field| !text(&delta[field]).is_empty()) {
            let more = text(&delta[field]);
            append(self.reasoning.entry(field).or_insert(Value::Null), more);
            output.reasoning(more);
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
            output.text(more);
        }
        for call in list(&delta["tool_calls"]) {
            self.calls.take(call);
            let function = &call["function"];
            output.call(text(&function["name"]).len() + arguments(&function["arguments"]).len());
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
