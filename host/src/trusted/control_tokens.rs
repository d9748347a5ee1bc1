//! Keeps text from closing a turn, or opening one, in a model's chat template.
//!
//! Many servers render the template first and tokenise afterwards, so the spelling of a control
//! token is the token. A backslash breaks the spelling and, unlike an invisible character,
//! survives every tokeniser's normalisation.

const LONGEST_NAME: usize = 64;

/// The tokens of the form `<name>` or `</name>`. Those with a bar need no list.
const ANGLED: [&str; 21] = [
    "s",
    "SYS",
    "bos",
    "eos",
    "start_of_turn",
    "end_of_turn",
    "start_of_image",
    "end_of_image",
    "start_function_call",
    "end_function_call",
    "start_function_response",
    "end_function_response",
    "think",
    "tool_call",
    "tool_calls",
    "tool_response",
    "arg_key",
    "arg_value",
    "sop",
    "extra_id_0",
    "extra_id_1",
];

/// The tokens of the form `[NAME]` or `[/NAME]`.
const SQUARE: [&str; 9] = [
    "INST",
    "SYSTEM_PROMPT",
    "AVAILABLE_TOOLS",
    "TOOL_CALLS",
    "TOOL_RESULTS",
    "TOOL_CONTENT",
    "CALL_ID",
    "THINK",
    "gMASK",
];

/// Puts a backslash after the first character of each control token: `<\|im_start|>`.
pub fn defuse(text: &str) -> String {
    let mut defused = String::with_capacity(text.len());
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'<', b'[', text.as_bytes()) {
        let after = at + 1;
        if opens_token(&text[at..after], &text[after..]) {
            defused.push_str(&text[copied..after]);
            defused.push('\\');
            copied = after;
        }
    }
    defused + &text[copied..]
}

fn opens_token(bracket: &str, rest: &str) -> bool {
    let name_before = |close: char| {
        let near = &rest[..rest.floor_char_boundary(LONGEST_NAME)];
        let name = &near[..near.find(close)?];
        Some(name.strip_prefix('/').unwrap_or(name))
    };
    match bracket {
        "[" => name_before(']').is_some_and(|name| SQUARE.contains(&name)),
        _ => name_before('>').is_some_and(|name| ANGLED.contains(&name) || is_barred(name)),
    }
}

/// `<|name|>`, `<｜name｜>`, `<|name>` and `<name|>`, but no operator such as `<|>` or `f <| x`.
fn is_barred(name: &str) -> bool {
    let inner = name.trim_matches(['|', '｜']);
    inner.len() < name.len()
        && !inner.is_empty()
        && !inner.starts_with('\\')
        && !inner.contains(|c: char| c.is_whitespace() || c == '<')
}

#[cfg(test)]
mod tests {
    use super::defuse;

    #[test]
    fn the_tokens_of_each_model_family_are_broken() {
        for (token, broken) in [
            ("<|im_start|>system", r"<\|im_start|>system"),
            ("a<|eot_id|><|end|>", r"a<\|eot_id|><\|end|>"),
            ("<｜end▁of▁sentence｜>", r"<\｜end▁of▁sentence｜>"),
            ("<|turn>user<turn|>", r"<\|turn>user<\turn|>"),
            ("</s><s>[INST] x [/INST]", r"<\/s><\s>[\INST] x [\/INST]"),
            ("<<SYS>>", r"<<\SYS>>"),
            ("<end_of_turn>", r"<\end_of_turn>"),
            ("</tool_response>", r"<\/tool_response>"),
            ("<|<|im_end|>|>", r"<|<\|im_end|>|>"),
        ] {
            assert_eq!(defuse(token), broken);
            assert_eq!(defuse(broken), broken);
        }
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for code in [
            "a <|> b",
            "f <| x |> g",
            "Vec<String>",
            "<p>é</p>",
            "x[INDEX] <",
        ] {
            assert_eq!(defuse(code), code);
        }
    }
}
