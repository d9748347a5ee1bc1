//! Respells the forms that bashkit gets wrong without a word, as others that mean the same in bash.

use std::borrow::Cow;
use std::ops::Range;

use bashkit::parser::Parser;
use regex::Regex;

use crate::quoting::{Scan, scan};
use crate::utilities::STDIN_OPTION;

/// Far more than any sound script needs for each of its bytes.
const PARSER_STEPS_A_BYTE: usize = 200;
/// Only `read` takes part of a shared stdin and leaves the rest, and only outside a function.
const HEAD_BY_READ: &str = concat!(
    "for ((head_left = COUNT; head_left > 0; head_left--)); do ",
    r#"if IFS= read -r head_line; then printf '%s\n' "$head_line"; "#,
    r#"else printf %s "$head_line"; break; fi; done"#
);

type Edits = Vec<(Range<usize>, String)>;

/// An error says why the script cannot run.
pub fn mend(script: &str) -> Result<Cow<'_, str>, String> {
    // On some syntax errors, such as a `case` arm with no `;;`, the parser never ends by itself.
    let parsed = Parser::with_fuel(
        script,
        (script.len() + 100).saturating_mul(PARSER_STEPS_A_BYTE),
    )
    .parse();
    if parsed.is_err_and(|error| error.to_string().contains("fuel exhausted")) {
        return Err(
            "syntax error near an unexpected token. Does each arm of a `case` end in `;;`?".into(),
        );
    }
    let scan = scan(script);
    // A pattern takes a while to build, so each has a word that must be there first.
    let find = |clue: &str, pattern: &str| -> Vec<Vec<Range<usize>>> {
        let pattern = scan
            .code
            .contains(clue)
            .then(|| Regex::new(pattern).ok())
            .flatten();
        let groups = |found: regex::Captures| {
            found
                .iter()
                .map(|group| group.map_or(0..0, |group| group.range()))
                .collect()
        };
        pattern
            .map(|pattern| pattern.captures_iter(&scan.code).map(groups).collect())
            .unwrap_or_default()
    };
    if !find(">(", r"\bexec\b[^\n;|]*>\s*>\(").is_empty() {
        return Err("`exec > >(COMMAND)` is not supported; write `{ …; } 2>&1 | COMMAND`".into());
    }
    let mut edits = quoting_edits(script, &scan);
    for groups in find("<&", r"\b(read)\b[^\n;|&<]*(<&(\d+))") {
        edits.push((
            groups[1].clone(),
            format!("read -u {}", &script[groups[3].clone()]),
        ));
        edits.push((groups[2].clone(), String::new()));
    }
    for groups in find(
        "head",
        r"(?:\{|(?:^|[^$<])\()\s*(head(?: +-n *| +-)(\d+)) *(?:>\s*/dev/null *)?(?:;|\n|&&)",
    ) {
        edits.push((
            groups[1].clone(),
            HEAD_BY_READ.replace("COUNT", &script[groups[2].clone()]),
        ));
    }
    // bashkit reads the file of a `<` whole, twice. These commands can open it themselves.
    for groups in find(
        "<",
        r"(?:^|[\n;|&(]|\b(?:then|do|else)\s)\s*(?:cut|head|tail|wc) (?:[^\n;|&<()`]* )?(<) *[^\s;|&<>()`]+(?:$|[\s;|&)])",
    ) {
        edits.push((groups[1].clone(), format!("{STDIN_OPTION} ")));
    }
    edits.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    let mut mended = Cow::from(script);
    for (place, text) in edits {
        mended.to_mut().replace_range(place, &text);
    }
    Ok(mended)
}

fn quoting_edits(script: &str, scan: &Scan) -> Edits {
    // In an assignment, bashkit takes `\"` and `\'` for the start of a quotation.
    let is_assignment = |at: usize| {
        let word = scan.code[..at]
            .rsplit([' ', '\t', '\n', ';', '(', '&', '|'])
            .next()
            .unwrap_or_default();
        word.split_once('=').is_some_and(|(name, _)| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_+[]".contains(c))
        })
    };
    let quoted = |at: &usize| {
        (
            *at..at + 2,
            if script[at + 1..].starts_with('"') {
                r#"'"'"#
            } else {
                r#""'""#
            }
            .to_owned(),
        )
    };
    let mut edits: Edits = scan
        .escaped_quotes
        .iter()
        .filter(|at| is_assignment(**at))
        .map(quoted)
        .collect();
    // Within `"${…}"`, it leaves the numeric escapes of a `$'…'` as they are.
    for place in &scan.escapes_in_patterns {
        edits
            .extend(with_numbers_decoded(&script[place.clone()]).map(|text| (place.clone(), text)));
    }
    edits
}

fn with_numbers_decoded(quoted: &str) -> Option<String> {
    let escape = regex::bytes::Regex::new(
        r"\\(?:x([[:xdigit:]]{1,2})|([0-7]{1,3})|u([[:xdigit:]]{1,4})|U([[:xdigit:]]{1,8})|[eE]|.)",
    )
    .ok()?;
    let decode = |found: &regex::bytes::Captures| {
        let number = |group, base| {
            u32::from_str_radix(str::from_utf8(found.get(group)?.as_bytes()).ok()?, base).ok()
        };
        let bytes = match (
            number(1, 16).or(number(2, 8)),
            number(3, 16).or(number(4, 16)).and_then(char::from_u32),
        ) {
            (Some(byte), _) => vec![byte as u8],
            (_, Some(c)) => c.to_string().into_bytes(),
            _ if found[0].eq_ignore_ascii_case(br"\e") => vec![0x1B],
            _ => return found[0].to_vec(),
        };
        if matches!(bytes[..], [b'\'' | b'\\']) {
            vec![b'\\', bytes[0]]
        } else {
            bytes
        }
    };
    String::from_utf8(escape.replace_all(quoted.as_bytes(), decode).into_owned()).ok()
}
