//! config.toml.

use serde::Deserialize;

use super::learning::LearningSettings;
use super::models::ModelSettings;
use super::search::SearchSettings;
use super::unattended::HeartbeatSettings;
use super::{Limits, SecretSources};
use crate::policy::Grants;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: ModelSettings,
    pub limits: Limits,
    /// For the built-in tools, in every workspace.
    pub grants: Grants,
    pub secrets: SecretSources,
    pub search: SearchSettings,
    pub learning: LearningSettings,
    pub heartbeat: HeartbeatSettings,
}
