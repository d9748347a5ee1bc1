//! Models, and what they have used.

use indicatif::HumanCount;

use super::{Block, one_line};
use crate::message::{Event, Usage};
use crate::model::{Model, Served};

pub fn table(served: &[Served]) -> Block {
    let tokens =
        |count: Option<u64>| count.map_or("-".into(), |count| HumanCount(count).to_string());
    let rows = served.iter().map(|model| {
        let status = match model.retires {
            Some(date) => format!("retires {date}"),
            None if model.deprecated => "deprecated".into(),
            None => String::new(),
        };
        let (window, output) = (model.context_window, model.max_output_tokens);
        vec![model.name.clone(), tokens(window), tokens(output), status]
    });
    Block::Table(&["Model", "Window", "Output", "Status"], rows.collect())
}

/// The first few, where a whole list would push everything else off the screen.
pub fn first_few(served: &[Served], provider: &str) -> Vec<Block> {
    const SHOWN: usize = 15;
    let (shown, rest) = served.split_at(served.len().min(SHOWN));
    let mut blocks = vec![table(shown)];
    if !rest.is_empty() {
        let more = format!("`hotcell models {provider}` lists {} more.", rest.len());
        blocks.push(Block::Aside(more));
    }
    blocks
}

/// Says so if the model is only for trying hotcell out.
pub fn caveat(model: &dyn Model) -> Option<Block> {
    let caveat = "This small model is for trying hotcell out. Real work wants Ollama or an API: see --model.";
    (model.is_small() && model.name().starts_with("local/")).then(|| Block::Aside(caveat.into()))
}

/// Words a retry or a summary.
pub fn remark(event: &Event) -> Option<Block> {
    match event {
        Event::Retry { reason, seconds } => Some(Block::Warning(one_line(&format!(
            "Trying again in {seconds:.1} s: {reason}"
        )))),
        Event::Compacted {
            tokens_before,
            tokens_after,
        } => Some(Block::Aside(format!(
            "Summarised the older messages: about {tokens_before} tokens became {tokens_after}."
        ))),
        _ => None,
    }
}

/// Words the usage, as in `12,400 tokens in (91% cached), 310 out, $0.0042`.
pub fn usage(usage: Usage) -> String {
    let count = HumanCount;
    let cached = match usage
        .cached_tokens
        .saturating_mul(100)
        .checked_div(usage.input_tokens)
    {
        Some(percent) => format!(" ({percent}% cached)"),
        None => String::new(),
    };
    let cost = usage.cost.map(|cost| match cost {
        0.1.. => format!(", ${cost:.2}"),
        _ => format!(", ${cost:.4}"),
    });
    let cost = cost.unwrap_or_default();
    format!(
        "{} tokens in{cached}, {} out{cost}",
        count(usage.input_tokens),
        count(usage.output_tokens)
    )
}
