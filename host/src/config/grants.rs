//! Reads the values of grants, wherever the user writes them: in a flag, the config or `/allow`.

use anyhow::{Result, bail, ensure};

pub fn variable(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => bail!("write it as NAME=VALUE"),
    }
}

/// A declared command is matched and run word for word, so a pattern would never do what was meant.
pub fn command(text: &str) -> Result<String> {
    let command = text.trim();
    ensure!(!command.is_empty(), "name a command, as in 'cargo test'");
    ensure!(
        !is_pattern(command),
        "`{command}` is a pattern, and only an exact command can be declared. With --allow-native, \
         or /allow native in chat, any command can run in the jail. If you mean the * itself, put \
         it in quotes"
    );
    Ok(command.to_owned())
}

/// Whether it has a `*` that a shell would expand.
pub fn is_pattern(command: &str) -> bool {
    let (mut chars, mut quote) = (command.chars(), None);
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', None | Some('"')) => _ = chars.next(),
            ('*', None) => return true,
            ('\'' | '"', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
    }
    false
}
