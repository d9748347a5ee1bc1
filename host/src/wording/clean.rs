//! Keeps other people's text from moving the cursor, restyling the screen or reordering itself.

/// Spells out every character that a terminal would obey. Lines and tabs stay.
pub fn clean(text: &str) -> String {
    spell_out(&text.replace("\r\n", "\n"), |c| {
        is_obeyed(c) && c != '\n' && c != '\t'
    })
}

/// Cleans a name, URL or cell. Unlike `clean`, it also spells out line ends, tabs and invisible
/// characters.
pub fn one_line(text: &str) -> String {
    spell_out(text, |c| is_obeyed(c) || is_invisible(c))
}

/// Escapes what a terminal would obey without changing the JSON's meaning. serde_json escapes only
/// what is below U+0020.
pub fn clean_json(text: &str) -> String {
    replace(
        text,
        |c| is_obeyed(c) && c != '\n',
        |c| format!("\\u{:04x}", u32::from(c)),
    )
}

fn spell_out(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    replace(text, is_unsafe, |c| c.escape_default().to_string())
}

fn replace(text: &str, is_unsafe: impl Fn(char) -> bool, spell: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            safe.push_str(&spell(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// C0 and C1 controls, Unicode's own line ends, and the marks that set the direction of text.
fn is_obeyed(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Characters that show nothing, which can carry data past a reader: Unicode's default-ignorable
/// ones, less the selector that ends an emoji, and those that fonts leave blank.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{206f}' | '\u{2800}'
        | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffc}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}
