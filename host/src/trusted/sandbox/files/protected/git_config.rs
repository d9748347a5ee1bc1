//! Reads git's config format. A file that git would reject is read as far as it makes sense,
//! since a setting too many only protects a path too many.

use std::iter::Peekable;

/// Each setting that has a value, as `section.key` in lower case. Subsections are left out, so
/// every `includeIf` counts, whether or not its condition holds today.
pub fn settings(text: &[u8]) -> Vec<(String, Vec<u8>)> {
    let is_in_crlf = |at: usize| text[at..].starts_with(b"\r\n");
    let mut bytes = (0..text.len())
        .filter(|at| !is_in_crlf(*at))
        .map(|at| text[at])
        .peekable();
    let (mut section, mut found) = (String::new(), Vec::new());
    while let Some(&byte) = bytes.peek() {
        if byte.is_ascii_alphabetic() {
            let key = name(&mut bytes);
            while bytes.next_if(|byte| b" \t".contains(byte)).is_some() {}
            if bytes.next_if_eq(&b'=').is_some() {
                found.push((format!("{section}.{key}"), value(&mut bytes)));
            }
            continue;
        }
        match bytes.next() {
            Some(b'#' | b';') => drop(bytes.find(|byte| *byte == b'\n')),
            Some(b'[') => {
                section = name(&mut bytes);
                skip_subsection(&mut bytes);
            }
            _ => {}
        }
    }
    found
}

fn name(bytes: &mut Peekable<impl Iterator<Item = u8>>) -> String {
    std::iter::from_fn(|| bytes.next_if(|byte| byte.is_ascii_alphanumeric() || *byte == b'-'))
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

fn skip_subsection(bytes: &mut impl Iterator<Item = u8>) {
    let mut is_quoted = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b']' if !is_quoted => return,
            _ => {}
        }
    }
}

fn value(bytes: &mut impl Iterator<Item = u8>) -> Vec<u8> {
    let (mut value, mut is_quoted) = (Vec::new(), false);
    // The length without the spaces at the end.
    let mut kept = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => break,
            b'#' | b';' if !is_quoted => {
                bytes.find(|byte| *byte == b'\n');
                break;
            }
            b' ' | b'\t' | b'\r' if !is_quoted => {
                value.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            b'"' => is_quoted = !is_quoted,
            b'\\' => match bytes.next() {
                Some(b'\n') | None => {}
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(b'b') => value.push(8),
                Some(other) => value.push(other),
            },
            other => value.push(other),
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_setting_is_found_however_it_is_written() {
        for (text, expected) in [
            ("[core]\n\thooksPath = a/b\n", "core.hookspath=a/b"),
            ("\u{feff}[CORE]\r\nHOOKSPATH=a\r\n", "core.hookspath=a"),
            ("[core] hooksPath = a b  ; c", "core.hookspath=a b"),
            ("[core]\nhooksPath = \" a#\"b # c", "core.hookspath= a#b"),
            (
                "[core]\nhooksPath = a\\\r\nb\\t\\\\",
                "core.hookspath=ab\t\\",
            ),
            ("[includeIf \"gitdir:[a]\\\"]\"]path=a", "includeif.path=a"),
            ("[core]\nbare\n# a = \\\nb = c", "core.b=c"),
            ("[a]\nb = c # \\\n[d]\ne = f", "a.b=c, d.e=f"),
            ("; [core]\n[", ""),
        ] {
            let found: Vec<String> = super::settings(text.as_bytes())
                .into_iter()
                .map(|(key, value)| format!("{key}={}", String::from_utf8_lossy(&value)))
                .collect();
            assert_eq!(found.join(", "), expected, "{text:?}");
        }
    }
}
