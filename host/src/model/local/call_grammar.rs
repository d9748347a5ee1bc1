//! How a local model writes a call. Once it begins one, it may write only what can still become
//! a call to a real tool with that tool's own parameters.

use serde::Serialize;
use serde_json::{Deserializer, Value};

use crate::message::{ToolCall, ToolSpec};
use crate::model::history::{sendable_arguments, sendable_name};

pub const OPENING: &str = "<tool_call>";
const BEFORE_NAME: &str = r#"[{"name": ""#;
const AFTER_NAME: &str = r#"", "arguments": "#;
const CLOSING: &str = "}]</tool_call>";

#[derive(Serialize)]
pub struct Signature {
    pub name: String,
    /// The description's first line.
    summary: String,
    parameters: Vec<Parameter>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    required: bool,
    is_text: bool,
}

#[derive(Debug, PartialEq)]
pub enum NoCall {
    Yet,
    Ever,
}

impl Signature {
    pub fn new(tool: &ToolSpec) -> Self {
        let schema = &tool.input_schema;
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let parameters = properties.map(|(name, property)| Parameter {
            name: name.clone(),
            required: required.iter().any(|required| required == name),
            is_text: property["type"] == "string" || property["type"][0] == "string",
        });
        Self {
            name: tool.name.clone(),
            summary: tool.description.lines().next().unwrap_or_default().into(),
            parameters: parameters.collect(),
        }
    }
}

pub fn spell(call: &ToolCall) -> String {
    let (name, arguments) = (sendable_name(call), sendable_arguments(call));
    format!("{OPENING}{BEFORE_NAME}{name}{AFTER_NAME}{arguments}{CLOSING}")
}

/// `text` is what follows `OPENING`. A call is whole as soon as its arguments are.
pub fn parse(text: &str, tools: &[Signature]) -> Result<ToolCall, NoCall> {
    let rest = literal(text, BEFORE_NAME)?;
    let (index, arguments) = one_of(
        rest,
        tools
            .iter()
            .map(|tool| format!("{}{AFTER_NAME}", tool.name)),
    )?;
    let rest = object(arguments, &tools[index])?;
    Ok(ToolCall {
        id: String::new(),
        name: tools[index].name.clone(),
        arguments: arguments[..arguments.len() - rest.len()].into(),
    })
}

// Each of these gives the text that follows what it matched.

fn object<'t>(text: &'t str, tool: &Signature) -> Result<&'t str, NoCall> {
    let mut unused: Vec<_> = tool.parameters.iter().collect();
    let mut rest = literal(text, "{")?;
    let mut separator = "";
    loop {
        if rest.is_empty() {
            return Err(NoCall::Yet);
        }
        if let Some(rest) = rest.strip_prefix('}')
            && !unused.iter().any(|parameter| parameter.required)
        {
            return Ok(rest);
        }
        let keys = unused
            .iter()
            .map(|parameter| format!("{separator}\"{}\": ", parameter.name));
        let (index, after_key) = one_of(rest, keys)?;
        rest = value(after_key, unused.remove(index))?;
        separator = ", ";
    }
}

fn value<'t>(text: &'t str, parameter: &Parameter) -> Result<&'t str, NoCall> {
    if parameter.is_text {
        literal(text, "\"")?;
    } else if text.starts_with(char::is_whitespace) {
        return Err(NoCall::Ever);
    }
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    match values.next() {
        Some(Ok(_)) => Ok(&text[values.byte_offset()..]),
        Some(Err(error)) if !error.is_eof() => Err(NoCall::Ever),
        _ => Err(NoCall::Yet),
    }
}

fn one_of(text: &str, choices: impl Iterator<Item = String>) -> Result<(usize, &str), NoCall> {
    let mut otherwise = NoCall::Ever;
    for (index, choice) in choices.enumerate() {
        match literal(text, &choice) {
            Ok(rest) => return Ok((index, rest)),
            Err(NoCall::Yet) => otherwise = NoCall::Yet,
            Err(NoCall::Ever) => {}
        }
    }
    Err(otherwise)
}

fn literal<'t>(text: &'t str, expected: &str) -> Result<&'t str, NoCall> {
    let otherwise = if expected.starts_with(text) {
        NoCall::Yet
    } else {
        NoCall::Ever
    };
    text.strip_prefix(expected).ok_or(otherwise)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tools() -> [Signature; 1] {
        [Signature::new(&ToolSpec {
            name: "read_file".into(),
            description: String::new(),
            input_schema: json!({
                "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}},
                "required": ["path"],
            }),
        })]
    }

    #[test]
    fn every_beginning_of_a_good_call_may_go_on() {
        let arguments = r#"{"limit": 12, "path": "é \"q\" \u00e9}.txt"}"#;
        let text = format!("{BEFORE_NAME}read_file{AFTER_NAME}{arguments}");
        for (end, _) in text.char_indices() {
            assert_eq!(
                parse(&text[..end], &tools()),
                Err(NoCall::Yet),
                "{}",
                &text[..end]
            );
        }
        let call = parse(&text, &tools()).unwrap();
        assert_eq!(spell(&call), format!("{OPENING}{text}{CLOSING}"));
    }

    #[test]
    fn a_call_is_stopped_at_its_first_wrong_character() {
        for text in [
            r#"[{"name": "w"#,
            r#"[{"name": "read_file", "arguments": {}"#,
            r#"[{"name": "read_file", "arguments": {"f"#,
            r#"[{"name": "read_file", "arguments": {"path": 1"#,
            r#"[{"name": "read_file", "arguments": {"path": "a", "p"#,
            "[{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\n",
        ] {
            assert_eq!(parse(text, &tools()), Err(NoCall::Ever), "{text}");
            assert_eq!(
                parse(&text[..text.len() - 1], &tools()),
                Err(NoCall::Yet),
                "{text}"
            );
        }
    }
}
