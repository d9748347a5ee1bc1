//! The model that does one-shot chores: merging rules, extracting and curating.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use super::{Learning, clip};
use crate::message::{Message, Part};
use crate::model::{self, Choice, Model, Request};

impl Learning {
    /// Returns the configured utility model, or else `main`. A small model is never used.
    pub async fn utility_model(
        &self,
        main: Option<&Arc<dyn Model>>,
    ) -> Result<Option<Arc<dyn Model>>> {
        let settings = &self.settings.learning;
        let mut configured = None;
        if settings.utility_model.is_some() {
            let choice = Choice {
                model: settings.utility_model.clone(),
                base_url: settings.utility_base_url.clone(),
                ..Choice::default()
            };
            let opened = model::open(&choice, &self.settings, &self.home, Arc::new(|_| {})).await;
            configured = Some(opened.context("cannot open learning.utility_model")?);
        }
        Ok(configured
            .into_iter()
            .chain(main.cloned())
            .find(|model| !model.is_small()))
    }
}

pub async fn ask(model: &dyn Model, system: &str, parts: Vec<Part>) -> Result<String> {
    let request = Request {
        system,
        messages: &[Message::User { parts }],
        tools: &[],
    };
    let completion = model.complete(request, &|_| {}).await?;
    ensure!(!completion.truncated, "the model's reply was cut off");
    Ok(completion.reply.text)
}

/// The JSON list in a reply, whatever words or code fence the model put around it.
pub fn json_list<T: DeserializeOwned>(reply: &str) -> Result<Vec<T>> {
    // A list that is nested in a broken one is not the answer.
    let starts = reply.match_indices('[').map(|(at, _)| at);
    let starts = starts.take_while(|&at| reply.find('{').is_none_or(|object| at < object));
    let mut lists = starts.take(20).filter_map(|at| {
        serde_json::Deserializer::from_str(&reply[at..])
            .into_iter()
            .next()?
            .ok()
    });
    lists.next().with_context(|| {
        format!(
            "the model's reply is not the list asked for: {}",
            clip(reply, 80)
        )
    })
}

/// The bytes of material that leave room in the window for a prompt and a reply.
pub fn room(model: &dyn Model) -> usize {
    model.context_window().saturating_mul(3).min(400_000) as usize / 2
}
