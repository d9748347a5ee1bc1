//! A component's tools, as a model reads them.

use serde_json::Value;

use super::or;
use crate::tools::Export;
use crate::tools::audit::Report;

/// Lists every word about the tools that reaches a model, and the exports that are not tools.
pub fn export_lines(report: &Report) -> Vec<String> {
    let exports = report.description.exports.iter();
    let mut lines = Vec::from_iter(exports.flat_map(lines_of_export));
    let skipped = report.description.skipped.iter();
    lines.extend(skipped.map(|it| format!("{} is skipped: {}", it.name, it.reason)));
    or(lines, "nothing")
}

pub fn lines_of_export(export: &Export) -> Vec<String> {
    let mut lines = vec![export.name.clone()];
    match export.comment.as_str() {
        "" => lines.push("  (no description)".to_owned()),
        text => quote(text, "  ", &mut lines),
    }
    let Some(Value::Object(schema)) = &export.schema else {
        outline_members(&export.spec().input_schema, "  ", &mut lines);
        return lines;
    };
    // A server's schema can hold words under any key, so all of it is shown.
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("type", _) => {}
            ("properties", Value::Object(members)) => {
                lines.extend(members.iter().map(|(name, it)| format!("  · {name}: {it}")));
            }
            _ => lines.push(format!("  · ({key}: {value})")),
        }
    }
    lines
}

/// Puts text behind a bar, so that a description cannot pass for the audit's own words.
fn quote(text: &str, indent: &str, lines: &mut Vec<String>) {
    lines.extend(text.lines().map(|line| format!("{indent}│ {line}")));
}

fn outline_members(schema: &Value, indent: &str, lines: &mut Vec<String>) {
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = list(&schema["required"])
            .iter()
            .any(|required| required == name);
        lines.push(format!(
            "{indent}{name}{}: {}",
            if is_required { "" } else { "?" },
            type_name(member)
        ));
        outline_inside(member, &format!("{indent}  "), lines);
    }
}

fn outline_inside(schema: &Value, indent: &str, lines: &mut Vec<String>) {
    quote(
        schema["description"].as_str().unwrap_or_default(),
        indent,
        lines,
    );
    outline_members(schema, indent, lines);
    for inner in list(&schema["anyOf"])
        .iter()
        .chain(list(&schema["prefixItems"]))
        .chain(schema.get("items"))
    {
        outline_inside(inner, indent, lines);
    }
}

fn type_name(schema: &Value) -> String {
    let names = |key: &str, name: fn(&Value) -> String| {
        list(&schema[key]).iter().map(name).collect::<Vec<_>>()
    };
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => names("enum", Value::to_string).join(" | "),
        _ if schema["prefixItems"].is_array() => {
            format!("[{}]", names("prefixItems", type_name).join(", "))
        }
        Some("array") => format!("list of {}", type_name(&schema["items"])),
        Some(name) => name.to_owned(),
        None => names("anyOf", type_name).join(" | "),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
