//! Markdown with YAML between two `---` lines at its top.

use std::ops::Range;

/// Returns the YAML, which is empty if there is none, and the body.
pub fn split(text: &str) -> (String, String) {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<&str> = text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .split(['\n', '\r'])
        .collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let fenced = lines.split_first().filter(|(first, _)| is_fence(first));
    let parts = fenced.and_then(|(_, rest)| {
        let end = rest.iter().position(is_fence)?;
        Some((&rest[..end], &rest[end + 1..]))
    });
    let (yaml, body) = parts.unwrap_or((&[], &lines));
    (yaml.join("\n"), body.join("\n").trim().to_owned())
}

/// One top-level field as text. Published skills often hold YAML that no parser accepts, such as
/// a colon in a plain value, so each field is parsed alone, and failing that is taken as written.
pub fn field(yaml: &str, name: &str) -> Option<String> {
    let lines: Vec<&str> = yaml.lines().collect();
    let written = lines[lines_of(&lines, name)?].join("\n");
    let (_, written) = written.split_once(':')?;
    let parsed = serde_saphyr::from_str::<[String; 1]>(&format!("- {}\n", written.trim()));
    let value = parsed.map_or_else(|_| written.to_owned(), |[value]| value);
    Some(super::lines::one_line(&value)).filter(|value| !value.is_empty())
}

/// Replaces a field, or puts it first. `value` is YAML.
pub fn with_field(yaml: &str, name: &str, value: &str) -> String {
    let line = format!("{name}: {value}");
    let mut lines: Vec<&str> = yaml.lines().collect();
    lines.splice(lines_of(&lines, name).unwrap_or(0..0), [line.as_str()]);
    lines.join("\n")
}

fn lines_of(lines: &[&str], name: &str) -> Option<Range<usize>> {
    let is_key = |(key, _): (&str, &str)| {
        key.trim_end()
            .trim_matches(['"', '\''])
            .eq_ignore_ascii_case(name)
    };
    let start = lines
        .iter()
        .position(|line| line.split_once(':').is_some_and(is_key))?;
    let more = lines[start + 1..]
        .iter()
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    Some(start..start + 1 + more.count())
}
