//! Anthropic's Messages.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::failure::Failure;
use super::protocol::{
    Decoder, Output, Passage, Protocol, Stage, WireContent, Wishes, append, arguments, count,
    fields, list, text,
};
use crate::message::{Reply, Status, ToolCall, ToolSpec, Usage};
use crate::model::Completion;
use crate::model::history::{HistoryEntry, HistoryText, sendable_arguments, sendable_name};
use crate::trusted::Image;

/// The protocol has no default for it. This is for a server that does not tell its limit.
const MAX_OUTPUT_TOKENS: u64 = 16_384;

pub struct Anthropic;

#[derive(Serialize)]
struct MessagesBody<'a> {
    #[serde(flatten)]
    options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<AnthropicTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Marked<'a>; 1]>,
    messages: [AnthropicMessage<'a>; 0],
}

#[derive(Serialize)]
struct AnthropicTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct AnthropicMessage<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: AnthropicBlock<'a>,
    /// Asks for everything up to here to be cached.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AnthropicBlock<'a> {
    Text {
        text: HistoryText<'a>,
    },
    Image {
        source: Value,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Map<String, Value>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: WireContent<'a>,
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

impl Protocol for Anthropic {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn options(&self, wishes: &Wishes) -> Map<String, Value> {
        // Some models refuse a limit that might not fit, and compaction leaves a fifth of the window free.
        let room = (wishes.context_window / 5).max(MAX_OUTPUT_TOKENS);
        let limit = (wishes.chosen.settings.max_output_tokens)
            .or(wishes.longest_output.map(|longest| longest.min(room)))
            .unwrap_or(MAX_OUTPUT_TOKENS);
        wishes.over(fields(json!({"max_tokens": limit})))
    }

    fn effort(&self, level: &str) -> Map<String, Value> {
        fields(json!({"output_config": {"effort": level}}))
    }

    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        let tools = tools.iter().map(|tool| AnthropicTool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.input_schema,
        });
        let marked = Marked {
            block: AnthropicBlock::Text {
                text: HistoryText::Plain(system),
            },
            cache_control: Some(Ephemeral {}),
        };
        let system = (!system.trim().is_empty()).then_some([marked]);
        serde_json::to_vec(&MessagesBody {
            options,
            tools: tools.collect(),
            system,
            messages: [],
        })
    }

    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>> {
        let mut messages = messages(passage);
        if passage.is_last {
            mark_for_cache(&mut messages);
        }
        serde_json::to_vec(&messages)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<AnthropicDecoder>::default()
    }
}

fn messages<'a>(passage: &Passage<'a>) -> Vec<AnthropicMessage<'a>> {
    let mut messages: Vec<AnthropicMessage> = Vec::with_capacity(passage.entries.len());
    let mut push = |role, block| {
        let block = Marked {
            block,
            cache_control: None,
        };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => messages.push(AnthropicMessage {
                role,
                content: vec![block],
            }),
        }
    };
    for entry in passage.entries {
        match *entry {
            HistoryEntry::User(text) => {
                push("user", AnthropicBlock::Text { text });
                for source in passage.images_of(text).into_iter().map(source) {
                    push("user", AnthropicBlock::Image { source });
                }
            }
            HistoryEntry::Assistant(reply) => {
                for block in assistant(reply, list(passage.state_of(reply))) {
                    push("assistant", block);
                }
            }
            HistoryEntry::Result { call, text } => {
                let is_ok =
                    matches!(text, HistoryText::Enveloped(result) if result.status() == Status::Ok);
                let block = AnthropicBlock::ToolResult {
                    tool_use_id: &call.id,
                    content: WireContent::new(
                        text,
                        &passage.images_of(text),
                        "text",
                        |image| json!({"type": "image", "source": source(image)}),
                    ),
                    is_error: !is_ok,
                };
                push("user", block);
            }
        }
    }
    messages
}

fn source(image: &Image) -> Value {
    json!({"type": "base64", "media_type": image.media_type, "data": image.base64})
}

/// The earlier mark is where the last request ended. The cache looks back only 20 blocks from a
/// mark, which a step with many calls exceeds.
fn mark_for_cache(messages: &mut [AnthropicMessage]) {
    let from_user = messages
        .iter_mut()
        .rev()
        .filter(|message| message.role == "user");
    for block in from_user
        .take(2)
        .filter_map(|message| message.content.last_mut())
    {
        block.cache_control = Some(Ephemeral {});
    }
}

/// `kept` is empty, or the reply's blocks as they came, with a null in the place of each call.
fn assistant<'a>(reply: &'a Reply, kept: &'a [Value]) -> Vec<AnthropicBlock<'a>> {
    let mut calls = reply.calls.iter().map(|call| AnthropicBlock::ToolUse {
        id: &call.id,
        name: sendable_name(call),
        input: serde_json::from_str(&sendable_arguments(call)).unwrap_or_default(),
    });
    let mut blocks = Vec::new();
    if kept.is_empty() && !reply.text.trim().is_empty() {
        let text = HistoryText::Plain(&reply.text);
        blocks.push(AnthropicBlock::Text { text });
    }
    blocks.extend(kept.iter().filter_map(|block| match block {
        Value::Null => calls.next(),
        block => Some(AnthropicBlock::Verbatim(block)),
    }));
    blocks.extend(calls);
    blocks
}

#[derive(Default)]
struct AnthropicDecoder {
    /// Each block's index, and the block so far.
    blocks: Vec<(Value, Value)>,
    /// Later events repeat or add counts.
    usage: Map<String, Value>,
    truncated: bool,
    stage: Stage,
}

impl Decoder for AnthropicDecoder {
    fn take(&mut self, event: &Value, output: &mut Output) -> Result<(), Failure> {
        let usage = event.get("usage").unwrap_or(&event["message"]["usage"]);
        let counts = usage.as_object().into_iter().flatten();
        let counts = counts.filter(|(_, tokens)| count(tokens) > 0);
        self.usage
            .extend(counts.map(|(name, tokens)| (name.clone(), tokens.clone())));
        match text(&event["type"]) {
            "content_block_start" if event["content_block"].is_object() => {
                let block = &event["content_block"];
                output.text(text(&block["text"]));
                if block["type"] == "tool_use" {
                    output.call(text(&block["name"]).len() + arguments(&block["input"]).len());
                }
                self.blocks.push((event["index"].clone(), block.clone()));
            }
            "content_block_delta" => self.take_delta(&event["index"], &event["delta"], output),
            "message_delta" => match text(&event["delta"]["stop_reason"]) {
                "" => {}
                "refusal" => return Err(Failure::filtered()),
                "end_turn" | "tool_use" | "stop_sequence" => self.stage = Stage::Written,
                "max_tokens" | "model_context_window_exceeded" => {
                    self.truncated = true;
                    self.stage = Stage::Written;
                }
                reason => return Err(Failure::unknown_end(reason)),
            },
            "message_stop" => self.stage = Stage::Closed,
            _ => {}
        }
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn is_thinking(&self) -> bool {
        let is_open =
            |block: &Value| block["type"] == "thinking" && text(&block["signature"]).is_empty();
        self.stage == Stage::Writing && self.blocks.last().is_some_and(|(_, block)| is_open(block))
    }

    fn finish(self: Box<Self>) -> Completion {
        let mut reply = Reply::default();
        let mut kept = Vec::new();
        let mut has_reasoning = false;
        for (_, block) in self.blocks {
            match text(&block["type"]) {
                "text" => {
                    reply.text += text(&block["text"]);
                    kept.extend((!text(&block["text"]).trim().is_empty()).then_some(block));
                }
                "tool_use" => {
                    reply.calls.push(call(&block));
                    kept.push(Value::Null);
                }
                // Thinking that was cut off has no signature, and would be refused.
                "thinking" if self.truncated && text(&block["signature"]).is_empty() => {}
                "thinking" | "redacted_thinking" => {
                    has_reasoning = true;
                    kept.push(block);
                }
                _ => {}
            }
        }
        reply.provider_state = has_reasoning.then(|| kept.into());
        let tokens = |name: &str| self.usage.get(name).map_or(0, count);
        let cached_tokens = tokens("cache_read_input_tokens");
        let uncached = tokens("input_tokens").saturating_add(tokens("cache_creation_input_tokens"));
        Completion {
            reply,
            usage: Usage {
                input_tokens: uncached.saturating_add(cached_tokens),
                cached_tokens,
                output_tokens: tokens("output_tokens"),
                cost: None,
            },
            truncated: self.truncated,
        }
    }
}

impl AnthropicDecoder {
    fn take_delta(&mut self, index: &Value, delta: &Value, output: &mut Output) {
        let Some((_, block)) = self.blocks.iter_mut().rfind(|(known, _)| known == index) else {
            return;
        };
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[field].as_str() {
                append(&mut block[field], more);
            }
        }
        output.text(text(&delta["text"]));
        output.reasoning(text(&delta["thinking"]));
        if delta["type"] == "input_json_delta" {
            output.call(text(&delta["partial_json"]).len());
        }
    }
}

fn call(block: &Value) -> ToolCall {
    ToolCall {
        id: text(&block["id"]).into(),
        name: text(&block["name"]).into(),
        arguments: match text(&block["partial_json"]) {
            "" => arguments(&block["input"]),
            streamed => streamed.into(),
        },
    }
}
