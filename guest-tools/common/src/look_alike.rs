//! Finds the file that a path was meant to name, when the two only look the same.

use std::path::{Path, PathBuf};

use icu_normalizer::DecomposingNormalizerBorrowed;

use crate::disk;
use crate::files::workspace;

/// The one existing path that reads like `missing`, as a macOS screenshot's does with its narrow
/// space. Outside the workspace, the look into a folder could be a refusal on the record.
pub fn find(missing: &Path) -> Option<PathBuf> {
    let mut found = workspace();
    for name in missing.strip_prefix(&found).ok()? {
        let name = name.to_str()?;
        if disk::exists(&found.join(name)) {
            found.push(name);
        } else {
            found = only_match(&found, name)?;
        }
    }
    (found != missing).then_some(found)
}

/// The path as a JSON string spells it, with escapes that show how it differs.
pub fn spelled_out(path: &Path) -> String {
    let path = path.strip_prefix(workspace()).unwrap_or(path);
    let units = path.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let spell = |unit: &u16| match u8::try_from(*unit) {
        Ok(plain @ b' '..=b'~') if !b"\"\\".contains(&plain) => char::from(plain).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", units.iter().map(spell).collect::<String>())
}

/// The text without the differences that cannot be seen, or are not usually typed.
pub fn plain(text: &str) -> String {
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize(text);
    let typed = |c| match c {
        '‘' | '’' | 'ʼ' => Some('\''),
        '“' | '”' => Some('"'),
        '‐'..='―' | '−' => Some('-'),
        '\u{200b}'..='\u{200f}' | '\u{ad}' | '\u{feff}' => None,
        other => Some(other),
    };
    decomposed.chars().filter_map(typed).collect()
}

fn only_match(folder: &Path, name: &str) -> Option<PathBuf> {
    // Most misses are plain names, which have no double that is worth a listing.
    if name.is_ascii() && !name.contains([' ', '\'', '"', '-']) {
        return None;
    }
    let wanted = plain(name);
    let mut alike = disk::names_in(folder)
        .ok()?
        .filter(|name| plain(name) == wanted);
    let first = alike.next()?;
    alike.next().is_none().then(|| folder.join(first))
}
