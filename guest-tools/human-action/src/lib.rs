//! `request_human_action` and `resolve_human_action`. The host makes every check.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/human-action.wit"],
    world: "hotcell:human-action/human-action",
    generate_all,
});

use exports::hotcell::human_action::tools::{Category, Guest, Impact};
use hotcell::host::human_action as host;

struct Tools;

impl Guest for Tools {
    fn request_human_action(
        action: String,
        category: Category,
        impact: Impact,
        tried: Vec<String>,
        repro: String,
        urgent: Option<bool>,
    ) -> Result<String, String> {
        let category = match category {
            Category::Auth => host::Category::Auth,
            Category::Policy => host::Category::Policy,
            Category::Physical => host::Category::Physical,
            Category::Infra => host::Category::Infra,
        };
        let impact = match impact {
            Impact::Critical => host::Impact::Critical,
            Impact::High => host::Impact::High,
            Impact::Medium => host::Impact::Medium,
        };
        host::request(
            &action,
            category,
            impact,
            &tried,
            &repro,
            urgent.unwrap_or(false),
        )
    }

    fn resolve_human_action(number: u32, evidence: String) -> Result<String, String> {
        host::resolve(number, &evidence)
    }
}

export!(Tools);
