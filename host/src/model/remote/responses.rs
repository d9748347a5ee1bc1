//! OpenAI's Responses, without state on the server.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::failure::Failure;
use super::protocol::{
    Decoder, Output, Passage, Protocol, Stage, WireContent, Wishes, append, arguments, count,
    data_url, fields, list, merge, text,
};
use crate::message::{Reply, ToolCall, ToolSpec, Usage};
use crate::model::Completion;
use crate::model::history::{HistoryEntry, HistoryText, sendable_arguments, sendable_name};
use crate::trusted::Image;

pub struct Responses;

#[derive(Serialize)]
struct ResponsesBody<'a> {
    #[serde(flatten)]
    options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ResponsesTool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: [Item<'a>; 0],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ResponsesTool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Strict mode has no optional parameters.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: WireContent<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        /// Ties the call to the reasoning before it.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        arguments: Cow<'a, str>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: WireContent<'a>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn options(&self, wishes: &Wishes) -> Map<String, Value> {
        let chosen = wishes.chosen;
        let mut options = Map::from_iter([("store".into(), false.into())]);
        // The GPT-4 family does not reason, and refuses to be asked for it.
        if !chosen.model.starts_with("gpt-4") {
            options.insert("include".into(), json!(["reasoning.encrypted_content"]));
        }
        if let Some(limit) = chosen.settings.max_output_tokens {
            options.insert("max_output_tokens".into(), limit.into());
        }
        let mut options = wishes.over(options);
        // Written for Chat Completions, where `openai/` starts out.
        if let Some(Value::String(effort)) = options.shift_remove("reasoning_effort") {
            merge(&mut options, self.effort(&effort));
        }
        options
    }

    fn effort(&self, level: &str) -> Map<String, Value> {
        fields(json!({"reasoning": {"effort": level}}))
    }

    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>> {
        let tools = tools.iter().map(|tool| ResponsesTool {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.input_schema,
            strict: false,
        });
        serde_json::to_vec(&ResponsesBody {
            options,
            tools: tools.collect(),
            instructions: system,
            input: [],
        })
    }

    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>> {
        let part = |image: &Image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"});
        let content = |text| WireContent::new(text, &passage.images_of(text), "input_text", part);
        let mut input = Vec::new();
        for entry in passage.entries {
            match *entry {
                HistoryEntry::User(text) => input.push(Item::Message {
                    role: "user",
                    content: content(text),
                    phase: None,
                }),
                HistoryEntry::Assistant(reply) => {
                    assistant(reply, list(passage.state_of(reply)), &mut input)
                }
                HistoryEntry::Result { call, text } => input.push(Item::FunctionCallOutput {
                    call_id: &call.id,
                    output: content(text),
                }),
            }
        }
        serde_json::to_vec(&input)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ResponsesDecoder>::default()
    }
}

/// `kept` is empty; or the reply's items as they came, with only the item's id for each call;
/// or, for a reply without reasoning, the text and phase of each message.
fn assistant<'a>(reply: &'a Reply, kept: &'a [Value], input: &mut Vec<Item<'a>>) {
    let item = |call: &'a ToolCall, id| Item::FunctionCall {
        id,
        call_id: &call.id,
        name: sendable_name(call),
        arguments: sendable_arguments(call),
    };
    if kept.is_empty() && !reply.text.is_empty() {
        let content = WireContent::Text(HistoryText::Plain(&reply.text));
        input.push(Item::Message {
            role: "assistant",
            content,
            phase: None,
        });
    }
    let mut calls = reply.calls.iter();
    let has_reasoning = kept.iter().any(is_reasoning);
    input.extend(kept.iter().filter_map(|kept| match kept {
        // Without its id, which the server would take to mean that the reasoning before it is missing.
        Value::Object(_) if !has_reasoning => Some(Item::Message {
            role: "assistant",
            content: WireContent::Text(HistoryText::Plain(text(&kept["text"]))),
            phase: kept["phase"].as_str(),
        }),
        Value::Object(_) => Some(Item::Verbatim(kept)),
        id => calls.next().map(|call| item(call, id.as_str())),
    }));
    input.extend(calls.map(|call| item(call, None)));
}

#[derive(Default)]
struct ResponsesDecoder {
    completion: Completion,
    items: Vec<Value>,
    /// Where the items that have begun and not ended are in `items`.
    open: Vec<usize>,
    stage: Stage,
}

impl Decoder for ResponsesDecoder {
    fn take(&mut self, event: &Value, output: &mut Output) -> Result<(), Failure> {
        let (item, delta) = (&event["item"], text(&event["delta"]));
        if item["type"] == "function_call" {
            output.call(text(&item["name"]).len());
        }
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.completion.reply.text += delta;
                output.text(delta);
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                output.reasoning(delta);
            }
            "response.output_item.added" if item.is_object() => {
                self.open.push(self.items.len());
                self.items.push(item.clone());
            }
            "response.function_call_arguments.delta" => {
                output.call(delta.len());
                let named = self.find_open(&event["item_id"]);
                if let Some(position) = named.or(self.open.last().copied()) {
                    append(&mut self.items[position]["arguments"], delta);
                }
            }
            "response.output_item.done" if item.is_object() => self.close(item),
            "response.completed" | "response.incomplete" | "response.failed" => {
                return self.take_end(&event["response"], output);
            }
            _ => {}
        }
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn is_thinking(&self) -> bool {
        self.open
            .last()
            .and_then(|&position| self.items.get(position))
            .is_some_and(is_reasoning)
    }

    fn finish(mut self: Box<Self>) -> Completion {
        let reply = &mut self.completion.reply;
        let mut kept = Vec::new();
        for item in self.items {
            match text(&item["type"]) {
                "function_call" => {
                    reply.calls.push(ToolCall {
                        id: text(&item["call_id"]).into(),
                        name: text(&item["name"]).into(),
                        arguments: arguments(&item["arguments"]),
                    });
                    kept.push(item["id"].as_str().into());
                }
                "message" => kept.push(item),
                // The server stores nothing, so it cannot look up reasoning by its id alone.
                "reasoning"
                    if item["encrypted_content"].is_string()
                        || !list(&item["content"]).is_empty() =>
                {
                    kept.push(item);
                }
                _ => {}
            }
        }
        // Reasoning is refused without the item that it led to.
        while kept.pop_if(|item| is_reasoning(item)).is_some() {}
        if kept.iter().any(is_reasoning) {
            reply.provider_state = Some(kept.into());
        } else if kept.iter().any(|item| item["phase"].is_string()) {
            let messages = kept.iter().filter(|item| !text_of(item).is_empty());
            let phases =
                messages.map(|item| json!({"text": text_of(item), "phase": item["phase"]}));
            reply.provider_state = Some(phases.collect());
        }
        self.completion
    }
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

fn text_of(message: &Value) -> String {
    let parts = list(&message["content"]).iter();
    parts.map(|part| text(&part["text"])).collect()
}

impl ResponsesDecoder {
    /// llama.cpp sends no `output_index`, and names a call by its `call_id`.
    fn find_open(&self, id: &Value) -> Option<usize> {
        let is_named = |item: &Value| item["id"] == *id || item["call_id"] == *id;
        let mut open = self.open.iter().copied();
        open.find(|&position| id.is_string() && is_named(&self.items[position]))
    }

    fn close(&mut self, item: &Value) {
        let mut open = self.open.iter().copied();
        let position = (self.find_open(&item["id"]))
            .or_else(|| self.find_open(&item["call_id"]))
            .or_else(|| open.find(|&position| self.items[position]["type"] == item["type"]));
        match position {
            Some(position) => {
                self.open.retain(|&open| open != position);
                self.items[position] = item.clone();
            }
            None => self.items.push(item.clone()),
        }
    }

    fn take_end(&mut self, response: &Value, output: &mut Output) -> Result<(), Failure> {
        if response["status"] == "failed" || response["error"].is_object() {
            return Err(Failure::from_event(&response["error"]));
        }
        let reason = text(&response["incomplete_details"]["reason"]);
        self.completion.truncated = match (text(&response["status"]), reason) {
            (_, "content_filter") => return Err(Failure::filtered()),
            (_, "max_output_tokens" | "max_tokens") => true,
            ("completed" | "", "") => false,
            (reason, "") | (_, reason) => return Err(Failure::unknown_end(reason)),
        };
        if let items @ [_, ..] = list(&response["output"]) {
            self.items = items.to_vec();
        }
        let Completion { reply, usage, .. } = &mut self.completion;
        if reply.text.is_empty() {
            let messages = self.items.iter().filter(|item| item["type"] == "message");
            reply.text = messages.map(text_of).collect();
            output.text(&reply.text);
        }
        let tokens = &response["usage"];
        *usage = Usage {
            input_tokens: count(&tokens["input_tokens"]),
            cached_tokens: count(&tokens["input_tokens_details"]["cached_tokens"]),
            output_tokens: count(&tokens["output_tokens"]),
            cost: tokens["cost"].as_f64().filter(|cost| *cost >= 0.0),
        };
        self.stage = Stage::Closed;
        Ok(())
    }
}
