//! Turns an MCP server's result into text and images, so that a stranger's content is decoded in
//! the sandbox.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use hotcell::host::server;
use hotcell::parse::{documents, images};
use serde_json::Value;

/// This is more of a document than a model is shown.
const DOCUMENT_BYTES: u32 = 1 << 20;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/parse", "../../wit/bridge"],
    world: "hotcell:bridge/bridge",
    generate_all,
});

struct Bridge;
export!(Bridge);

impl Guest for Bridge {
    fn list_tools() -> Result<String, String> {
        server::list_tools()
    }

    fn call_tool(tool: String, arguments: String) -> Result<String, String> {
        let result: Value = serde_json::from_str(&server::call_tool(&tool, &arguments)?)
            .map_err(|error| format!("the server's result cannot be read: {error}"))?;
        let blocks = result["content"].as_array().into_iter().flatten();
        let mut parts: Vec<String> = blocks.map(text_of).collect();
        let structured = &result["structuredContent"];
        if !structured.is_null() && !parts.iter().any(|part| repeats(part, structured)) {
            parts.push(structured.to_string());
        }
        match result["isError"] == true {
            true => Err(parts.join("\n")),
            false => Ok(parts.join("\n")),
        }
    }
}

/// Most servers give a structured result as text too: whole, or as the value of its only field.
fn repeats(text: &str, structured: &Value) -> bool {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let is_same = |value: &Value| value == text || Some(value) == parsed.as_ref();
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    is_same(structured) || only_field.is_some_and(|fields| fields.values().all(is_same))
}

fn text_of(block: &Value) -> String {
    let field = |value: &Value, name: &str| value[name].as_str().unwrap_or_default().to_owned();
    match block["type"].as_str() {
        Some("text") => field(block, "text"),
        Some("image" | "audio") => binary(&field(block, "mimeType"), &field(block, "data")),
        Some("resource") => {
            let resource = &block["resource"];
            let content = match resource["blob"].as_str() {
                Some(blob) => binary(&field(resource, "mimeType"), blob),
                None => field(resource, "text"),
            };
            format!("[{}]\n{content}", field(resource, "uri"))
        }
        _ => block.to_string(),
    }
}

fn binary(media_type: &str, base64: &str) -> String {
    let digits = base64.replace(|c: char| c.is_ascii_whitespace() || c == '=', "");
    let decoded = STANDARD_NO_PAD.decode(digits);
    let shown = decoded
        .map_err(|error| error.to_string())
        .and_then(|bytes| {
            if media_type.starts_with("image/") && !media_type.contains("svg") {
                images::show(&bytes).map(|description| description.trim_end().to_owned())
            } else if media_type == "application/pdf" || media_type.contains("officedocument") {
                documents::text(&bytes, 0, DOCUMENT_BYTES)
            } else {
                let not_text = format!("its {} bytes are not text", bytes.len());
                let text = String::from_utf8(bytes).ok();
                text.filter(|text| !text.contains('\0')).ok_or(not_text)
            }
        });
    shown.unwrap_or_else(|cause| format!("[Content of type {media_type} is left out: {cause}.]"))
}
