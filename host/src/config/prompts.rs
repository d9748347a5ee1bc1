//! The templates in prompts/, each of which a file in the user's own prompts/ replaces.

use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::{Home, UsageError};
use crate::trusted::embedded::PROMPTS;

#[derive(Clone)]
pub struct Prompts(Arc<Environment<'static>>);

impl Prompts {
    pub fn new(home: &Home) -> Self {
        let folder = home.config.join("prompts");
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build();
        templates.set_syntax(syntax.expect("the default delimiters are valid"));
        templates.set_loader(move |name| {
            let path = folder.join(name);
            match std::fs::read_to_string(&path) {
                Ok(text) => Ok(Some(
                    text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
                )),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(PROMPTS
                    .iter()
                    .find(|(key, _)| *key == name)
                    .map(|(_, text)| (*text).to_owned())),
                Err(error) => Err(minijinja::Error::new(
                    minijinja::ErrorKind::InvalidOperation,
                    format!("cannot read {}: {error}", path.display()),
                )),
            }
        });
        Self(Arc::new(templates))
    }

    /// `name` is a path under prompts/, such as `agent/system.md`. Values are never read as templates.
    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String> {
        self.0
            .get_template(name)
            .and_then(|template| template.render(minijinja::value::Serde(values)))
            .map_err(|error| UsageError(format!("the prompt {name} is broken: {error}")).into())
    }
}
