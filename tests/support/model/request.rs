//! A request in any protocol, read into one shape and held to the providers' rules.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Protocol;
use super::http::Incoming;

#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub protocol: Protocol,
    /// Names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body, byte for byte.
    pub raw: String,
    pub body: Value,
    pub system: String,
    /// Everything after the system prompt.
    pub messages: Vec<Said>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Said {
    pub role: Role,
    pub text: String,
    /// The ids of an assistant's calls, or of the call that a tool's message answers.
    pub call_ids: Vec<String>,
}

type Checked<T = ()> = Result<T, String>;

impl ModelRequest {
    pub fn texts(&self, role: Role) -> Vec<&str> {
        let said = self.messages.iter().filter(|said| said.role == role);
        said.map(|said| said.text.as_str()).collect()
    }

    /// Each in its envelope.
    pub fn tool_results(&self) -> Vec<&str> {
        self.texts(Role::Tool)
    }

    pub fn last_result(&self) -> &str {
        self.tool_results()
            .pop()
            .expect("the request holds no tool result")
    }

    pub fn last_user(&self) -> &str {
        self.texts(Role::User)
            .pop()
            .expect("the request holds no user message")
    }

    /// Whether the system prompt or any message holds `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.system.contains(text) || self.messages.iter().any(|said| said.text.contains(text))
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub(super) fn parse(incoming: Incoming) -> Checked<Self> {
        // Azure and Bedrock have the same paths under /openai.
        let protocol = match incoming.path.trim_start_matches("/openai") {
            "/api/chat" => Protocol::Ollama,
            "/v1/chat/completions" => Protocol::Chat,
            "/v1/messages" => Protocol::Anthropic,
            "/v1/responses" => Protocol::Responses,
            path => return Err(format!("nothing is served at {path}")),
        };
        let raw = String::from_utf8(incoming.body).map_err(|error| error.to_string())?;
        let body: Value = serde_json::from_str(&raw).map_err(|error| error.to_string())?;
        string(&body, "model")?;
        require(
            body["stream"] == true,
            "the request does not ask for a stream",
        )?;
        let mut request = Self {
            protocol,
            headers: incoming.headers,
            raw,
            body: Value::Null,
            system: String::new(),
            messages: Vec::new(),
            tools: Vec::new(),
        };
        match protocol {
            Protocol::Chat | Protocol::Ollama => request.read_chat(&body)?,
            Protocol::Anthropic => request.read_anthropic(&body)?,
            Protocol::Responses => request.read_responses(&body)?,
        }
        request.read_tools(&body)?;
        request.check_order()?;
        Ok(Self { body, ..request })
    }

    fn read_chat(&mut self, body: &Value) -> Checked {
        for message in list(&body["messages"]) {
            let text = text_of(&message["content"]);
            match string(message, "role")? {
                "system" if self.messages.is_empty() => self.system = text,
                "user" => self.push(Role::User, text, None),
                "tool" => self.push(Role::Tool, text, Some(string(message, "tool_call_id")?)),
                "assistant" => {
                    let calls = list(&message["tool_calls"]);
                    let absent = message["tool_calls"].is_null();
                    require(absent || !calls.is_empty(), "tool_calls is an empty list")?;
                    require(!absent || !text.is_empty(), "an assistant message is empty")?;
                    self.push(Role::Assistant, text, None);
                    for call in calls {
                        match self.protocol {
                            Protocol::Ollama => {
                                let is_object = call["function"]["arguments"].is_object();
                                require(is_object, "arguments are not an object")?;
                            }
                            _ => check_call(&call["function"])?,
                        }
                        self.push_call(string(call, "id")?);
                    }
                }
                role => return Err(format!("a message with the role {role} is out of place")),
            }
        }
        Ok(())
    }

    fn read_anthropic(&mut self, body: &Value) -> Checked {
        require(
            self.headers.contains_key("anthropic-version"),
            "no anthropic-version",
        )?;
        require(body["max_tokens"].is_u64(), "no max_tokens")?;
        let marks = self.raw.matches(r#""cache_control":{"#).count();
        require(marks <= 4, "more than four cache marks")?;
        self.system = text_of(&body["system"]);
        for message in list(&body["messages"]) {
            let role = match string(message, "role")? {
                "user" => Role::User,
                "assistant" => Role::Assistant,
                role => return Err(format!("unknown role {role}")),
            };
            let blocks = list(&message["content"]);
            require(!blocks.is_empty(), "a message has no content")?;
            for block in blocks {
                match (role, string(block, "type")?) {
                    (_, "text") => {
                        let text = string(block, "text")?;
                        require(!text.trim().is_empty(), "a text block is blank")?;
                        self.push(role, text.into(), None);
                    }
                    (Role::User, "tool_result") => {
                        let id = string(block, "tool_use_id")?;
                        self.push(Role::Tool, text_of(&block["content"]), Some(id));
                    }
                    (Role::Assistant, "tool_use") => {
                        check_name(string(block, "name")?)?;
                        check_name(string(block, "id")?)?;
                        require(block["input"].is_object(), "input is not an object")?;
                        self.push_call(string(block, "id")?);
                    }
                    (Role::User, "image") => string(&block["source"], "data").map(drop)?,
                    (Role::Assistant, "thinking") => string(block, "signature").map(drop)?,
                    (Role::Assistant, "redacted_thinking") => string(block, "data").map(drop)?,
                    (_, kind) => return Err(format!("a {kind} block is out of place")),
                }
            }
        }
        Ok(())
    }

    fn read_responses(&mut self, body: &Value) -> Checked {
        self.system = text_of(&body["instructions"]);
        for item in list(&body["input"]) {
            match item["type"].as_str().unwrap_or("message") {
                "message" => match string(item, "role")? {
                    "user" => self.push(Role::User, text_of(&item["content"]), None),
                    "assistant" => self.push(Role::Assistant, text_of(&item["content"]), None),
                    role => return Err(format!("unknown role {role}")),
                },
                "function_call" => {
                    check_call(item)?;
                    self.push_call(string(item, "call_id")?);
                }
                "function_call_output" => {
                    let id = string(item, "call_id")?;
                    self.push(Role::Tool, text_of(&item["output"]), Some(id));
                }
                "reasoning" => require(item["summary"].is_array(), "reasoning has no summary")?,
                kind => return Err(format!("unknown item {kind}")),
            }
        }
        Ok(())
    }

    fn read_tools(&mut self, body: &Value) -> Checked {
        let tools = list(&body["tools"]);
        require(
            body["tools"].is_null() || !tools.is_empty(),
            "tools is an empty list",
        )?;
        for tool in tools {
            let (tool, schema) = match self.protocol {
                Protocol::Chat | Protocol::Ollama => (&tool["function"], "parameters"),
                Protocol::Anthropic => (tool, "input_schema"),
                Protocol::Responses => (tool, "parameters"),
            };
            let name = string(tool, "name")?;
            check_name(name)?;
            require(!self.offers(name), &format!("two tools are named {name}"))?;
            require(
                tool[schema]["type"] == "object",
                &format!("{name} takes no object"),
            )?;
            self.tools.push(name.into());
        }
        Ok(())
    }

    /// Every call has an id of its own, and its result comes before anything else is said.
    fn check_order(&self) -> Checked {
        let role = |said: Option<&Said>| said.map(|said| said.role);
        require(
            role(self.messages.first()) == Some(Role::User),
            "the user does not speak first",
        )?;
        require(
            role(self.messages.last()) != Some(Role::Assistant),
            "the assistant speaks last",
        )?;
        let mut seen = BTreeSet::new();
        let mut open = BTreeSet::new();
        for said in &self.messages {
            let answered = said.role == Role::Tool || open.is_empty();
            require(answered, &format!("no result for {open:?}"))?;
            for id in &said.call_ids {
                if said.role == Role::Tool {
                    require(open.remove(id), &format!("the result for {id} has no call"))?;
                } else {
                    require(seen.insert(id), &format!("two calls have the id {id}"))?;
                    open.insert(id);
                }
            }
        }
        require(open.is_empty(), &format!("no result for {open:?}"))
    }

    fn push(&mut self, role: Role, text: String, call_id: Option<&str>) {
        let call_ids = call_id.map(String::from).into_iter().collect();
        self.messages.push(Said {
            role,
            text,
            call_ids,
        });
    }

    fn push_call(&mut self, id: &str) {
        match self.messages.last_mut() {
            Some(said) if said.role == Role::Assistant => said.call_ids.push(id.into()),
            _ => self.push(Role::Assistant, String::new(), Some(id)),
        }
    }
}

fn check_call(call: &Value) -> Checked {
    check_name(string(call, "name")?)?;
    let arguments = serde_json::from_str::<Value>(string(call, "arguments")?);
    require(
        arguments.is_ok_and(|value| value.is_object()),
        "arguments are not a JSON object",
    )
}

fn check_name(name: &str) -> Checked {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    require(
        name.len() <= 64 && name.chars().all(allowed),
        &format!("{name:?} is not a valid name"),
    )
}

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn string<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    let text = object[field].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("{field} is missing or empty"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a string or a list of text blocks.
fn text_of(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.into(),
        None => list(content)
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect(),
    }
}
