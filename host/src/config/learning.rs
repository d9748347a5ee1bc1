//! The `[learning]` table.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LearningSettings {
    /// Whether extraction, review and curation run.
    pub background: bool,
    /// This `PROVIDER/NAME` merges rules, extracts and curates in place of the main model.
    pub utility_model: Option<String>,
    pub utility_base_url: Option<String>,
    /// With this `OWNER/REPOSITORY` or folder, recall goes by meaning too.
    pub embedding_model: Option<String>,
    pub user_chars: usize,
    pub memory_chars: usize,
    pub rules_chars: usize,
    /// Extraction also runs when a conversation ends, whatever this says.
    pub extract_every_turns: u32,
    pub review_memory_every_turns: u32,
    pub review_skills_every_steps: u32,
    pub review_max_steps: u32,
    pub curate_every_days: u32,
    pub archive_after_days: u32,
}

impl Default for LearningSettings {
    fn default() -> Self {
        Self {
            background: true,
            utility_model: None,
            utility_base_url: None,
            embedding_model: None,
            user_chars: 1500,
            memory_chars: 2500,
            rules_chars: 4000,
            extract_every_turns: 5,
            review_memory_every_turns: 10,
            review_skills_every_steps: 10,
            review_max_steps: 8,
            curate_every_days: 7,
            archive_after_days: 90,
        }
    }
}

impl LearningSettings {
    pub fn works_in_background(&self) -> bool {
        self.background && !super::is_switched_off("HOTCELL_LEARN")
    }
}
