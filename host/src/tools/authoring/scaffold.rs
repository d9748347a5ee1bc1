//! The files of a new tool.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::project::{self, Language, check_name};
use crate::tools::input::wrong_input;

/// Each entry is `"path in the project" = "file in templates/"`.
macro_rules! templates {
    ($($path:literal = $template:literal),*) => {
        &[$(($path, include_str!(concat!("templates/", $template)))),*]
    };
}

fn files(language: Language) -> &'static [(&'static str, &'static str)] {
    match language {
        // The manifest is stored under another name, or Cargo would take the template for a
        // package.
        Language::Rust => templates![
            "wit/world.wit" = "world.wit",
            "Cargo.toml" = "rust/manifest.toml",
            "src/lib.rs" = "rust/lib.rs",
            "src/wasi_http.rs" = "rust/wasi_http.rs"
        ],
        Language::Python => templates![
            "wit/world.wit" = "world.wit",
            "app.py" = "python/app.py",
            "wasi_http.py" = "python/wasi_http.py"
        ],
        Language::Js => templates![
            "wit/world.wit" = "world.wit",
            "tool.js" = "js/tool.js",
            "wasi-http.js" = "js/wasi-http.js"
        ],
        Language::C => templates![
            "wit/world.wit" = "world.wit",
            "main.c" = "c/main.c",
            "wasi_http.c" = "c/wasi_http.c",
            "wasi_http.h" = "c/wasi_http.h"
        ],
        Language::Go => templates![
            "wit/world.wit" = "go/world.wit",
            "go.mod" = "go/go.mod",
            "main.go" = "go/main.go",
            "wasi_http.go" = "go/wasi_http.go",
            "wasi_command.go" = "go/wasi_command.go"
        ],
    }
}

/// Fills a new or empty folder with a tool that is named after it, and returns that name.
pub fn scaffold(folder: &Path, language: Language) -> Result<String> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_name(&name).map_err(wrong_input)?;
    if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(wrong_input(format!(
            "{} exists, and is not an empty folder",
            folder.display()
        )));
    }
    let manifest = format!(
        "version = {}\nname = \"{name}\"\nlanguage = \"{}\"\n\n{}",
        project::VERSION,
        language.name(),
        include_str!("templates/requests.toml"),
    );
    let shared = [
        (project::FILE, &*manifest),
        (".gitignore", include_str!("templates/gitignore")),
    ];
    for (path, text) in shared.iter().chain(files(language)) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(name.into_owned())
}
