//! How one model is spoken to: the protocol, the URL, the window and the fields of each request.

use std::sync::Arc;

use serde_json::{Map, Value};
use url::Url;

use super::body::Bodies;
use super::endpoint::Endpoint;
use super::protocol::{Protocol, Wishes, merge};
use super::served::Told;
use crate::model::choice::Chosen;
use crate::model::history::Notes;

/// OpenAI tells no model's window, but it does refuse a request that is too long, which leads to a compaction.
const OPENAI_WINDOW: u64 = 1_000_000;

pub struct Wire {
    pub protocol: &'static dyn Protocol,
    pub url: Url,
    pub context_window: u64,
    pub bodies: Bodies,
    pub told: Told,
}

impl Wire {
    pub fn new(chosen: &Chosen, endpoint: &Endpoint, told: Told, notes: &Arc<Notes>) -> Self {
        let (settings, provider) = (&chosen.settings, &endpoint.provider);
        let protocol = told.protocol.unwrap_or(provider.protocol);
        let assumed = match provider.name {
            "openai" | "openai-responses" if endpoint.is_hosted => OPENAI_WINDOW,
            _ => provider.assumed_window,
        };
        let ollama_window = || settings.request.get("options")?["num_ctx"].as_u64();
        let context_window = (settings.context_window)
            .or_else(ollama_window)
            .or(told.context_window)
            .unwrap_or(assumed);

        let mut options = Map::new();
        options.insert("model".into(), chosen.model.as_str().into());
        options.insert("stream".into(), Value::Bool(true));
        let wishes = Wishes {
            chosen,
            context_window,
            longest_output: told.max_output_tokens,
        };
        merge(&mut options, protocol.options(&wishes));
        if let Some(effort) = &settings.effort {
            merge(&mut options, protocol.effort(effort));
        }
        Self {
            protocol,
            url: endpoint.url(protocol.path()),
            context_window,
            bodies: Bodies::new(
                protocol,
                chosen.name.clone(),
                options,
                notes.clone(),
                !told.takes_no_images,
            ),
            told,
        }
    }
}
