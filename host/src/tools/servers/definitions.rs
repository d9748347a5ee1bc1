//! A server's list of tools, turned into a description like a component's.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tools::describe::{Description, Export, Import, ImportKind, Skipped};
use crate::trusted::sandbox::servers::ServerAddress;

const MOST_TOOLS: usize = 1000;
const LARGEST_DEFINITION_KIB: usize = 64;
/// Some providers refuse a whole request if a tool has one of these at the top of its schema. The
/// server still checks the arguments against them.
const REFUSED_AT_THE_TOP: [&str; 6] = ["$schema", "allOf", "anyOf", "enum", "not", "oneOf"];

/// All that a model is told of a tool. The server's hints are not read, so they decide nothing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    name: String,
    description: Option<String>,
    input_schema: serde_json::Map<String, Value>,
}

/// Reads a list. Each export is named as if no other tool had its name.
pub fn read(server: &str, listed: &str) -> Result<Vec<Export>> {
    let mut definitions: Vec<Definition> =
        serde_json::from_str(listed).context("the server's list of tools cannot be read")?;
    ensure!(
        definitions.len() <= MOST_TOOLS,
        "the server has {} tools, over the limit of {MOST_TOOLS}",
        definitions.len()
    );
    // Names that clash are told apart by their order, which the server must not choose.
    definitions.sort_by(|a, b| a.name.cmp(&b.name));
    definitions.dedup_by(|a, b| a.name == b.name);
    let export = |definition: Definition| {
        let mut schema = definition.input_schema;
        schema.retain(|key, value| match key.as_str() {
            "properties" => value.is_object(),
            "required" => value.is_array(),
            key => !REFUSED_AT_THE_TOP.contains(&key),
        });
        schema.insert("type".to_owned(), json!("object"));
        schema.entry("properties").or_insert(json!({}));
        Export {
            name: format!("{server}_{}", snake_case(&definition.name)),
            comment: definition.description.unwrap_or_default(),
            interface: None,
            function: definition.name,
            parameters: Vec::new(),
            schema: Some(schema.into()),
        }
    };
    Ok(definitions.into_iter().map(export).collect())
}

pub fn describe(address: &ServerAddress, exports: Vec<Export>) -> Description {
    let (exports, large): (_, Vec<Export>) = exports
        .into_iter()
        .partition(|export| size(export) <= LARGEST_DEFINITION_KIB << 10);
    let skip = |export: Export| Skipped {
        name: export.function,
        reason: format!("its definition is over the limit of {LARGEST_DEFINITION_KIB} KiB"),
    };
    // An audit sets grants against imports, so these say what a server of this kind can use.
    let (interface, kinds): (_, &[_]) = match address {
        ServerAddress::Remote { .. } => ("its URL", &[ImportKind::Network]),
        ServerAddress::Local(_) => ("the jail", &[ImportKind::Files, ImportKind::Network]),
    };
    let import = |&kind| Import {
        interface: interface.to_owned(),
        kind,
    };
    let kinds = kinds.iter().chain(&[ImportKind::Environment]);
    Description {
        exports,
        skipped: large.into_iter().map(skip).collect(),
        imports: kinds.map(import).collect(),
        ..Description::default()
    }
}

/// The bytes that a tool adds to a request.
pub fn size(export: &Export) -> usize {
    let schema = export.schema.as_ref().map(Value::to_string);
    export.function.len() + export.comment.len() + schema.unwrap_or_default().len()
}

/// Whether a model is told the same of both.
pub fn is_same(old: &Export, new: &Export) -> bool {
    (&old.function, &old.comment, &old.schema) == (&new.function, &new.comment, &new.schema)
}

/// `getSum`, `get-sum` and `get.sum` all become `get_sum`.
pub fn snake_case(name: &str) -> String {
    let (mut snake, mut last) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_ascii_uppercase() && last.is_ascii_lowercase() {
            snake.push('_');
        }
        snake.push(match c.is_ascii_alphanumeric() {
            true => c.to_ascii_lowercase(),
            false => '_',
        });
        last = c;
    }
    snake
}
