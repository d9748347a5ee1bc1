//! Each skill, with what is known of its care and use.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::{Skill, SkillCatalog};
use crate::learning::LearningStore;

#[derive(Serialize)]
pub struct ListedSkill<'a> {
    #[serde(flatten)]
    pub skill: &'a Skill,
    pub author: &'static str,
    pub pinned: bool,
    last_used: Option<Timestamp>,
}

impl SkillCatalog {
    pub fn listing(&self, store: &LearningStore) -> Result<Vec<ListedSkill<'_>>> {
        let listed = |skill| {
            Ok(ListedSkill {
                skill,
                author: if store.is_agent_written(skill)? {
                    "agent"
                } else {
                    "user"
                },
                pinned: store.is_pinned(skill)?,
                last_used: store.last_used(skill)?,
            })
        };
        self.trusted
            .iter()
            .chain(&self.unreviewed)
            .map(listed)
            .collect()
    }
}
