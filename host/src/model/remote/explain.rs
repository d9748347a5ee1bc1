//! A failure in the user's terms: the cause, and the fix.

use anyhow::anyhow;
use url::Url;

use super::LONGEST_RETRY_AFTER;
use super::endpoint::{Endpoint, shown};
use super::failure::{Failure, FailureKind};
use crate::config::UsageError;
use crate::model::ModelError;
use crate::model::choice::Chosen;

const LONGEST_MESSAGE: usize = 1000;

impl Endpoint {
    /// The server's own words, fit to be shown.
    pub fn reason(&self, failure: &Failure) -> String {
        let mut reason = self.headers.without_keys(&failure.message);
        reason.truncate(reason.floor_char_boundary(LONGEST_MESSAGE));
        reason
    }

    pub fn explain(&self, failure: &Failure, chosen: &Chosen, url: &Url) -> ModelError {
        let (reason, server) = (self.reason(failure), shown(url));
        if let Some(advice) = self.advice_on_usage(failure, chosen, &server) {
            return ModelError::Failed(UsageError(format!("{advice} ({reason})")).into());
        }
        let trouble = match failure.kind {
            FailureKind::Overflow => return ModelError::Overflow(reason),
            FailureKind::Unreachable if self.provider.name == "ollama" => format!(
                "cannot reach {server}; start Ollama with `ollama serve`, or check OLLAMA_HOST and the base URL"
            ),
            FailureKind::Unreachable => format!(
                "cannot reach {server}; check that the server is running and the base URL is right"
            ),
            FailureKind::NoCredit => {
                format!("{server} says that the account's credit or quota is spent; add to it")
            }
            FailureKind::Passing(Some(wait)) if wait > LONGEST_RETRY_AFTER => {
                let seconds = wait.as_secs();
                format!("{server} asks for a wait of {seconds} s; try again then")
            }
            FailureKind::Passing(_) => {
                let retries = chosen.settings.retries;
                format!("gave up on {server} after {retries} retries")
            }
            _ => return ModelError::Refused(anyhow!("{server} refused the request ({reason})")),
        };
        ModelError::Failed(anyhow!("{trouble} ({reason})"))
    }

    /// `Some` when the key, the model, the URL, the effort or a header is at fault.
    fn advice_on_usage(&self, failure: &Failure, chosen: &Chosen, server: &str) -> Option<String> {
        let (name, provider) = (&chosen.name, self.provider.name);
        let variable = &self.headers.key_variable;
        let message = failure.message.to_lowercase();
        Some(match failure.kind {
            // OpenRouter's 403 is about the request. For the key, it has 401.
            FailureKind::Forbidden if provider == "openrouter" => return None,
            FailureKind::BadKey | FailureKind::Forbidden => {
                let advice = match self.headers.key {
                    Some(_) => format!("{server} refused the key in {variable}"),
                    None => format!("{server} wants a key: set {variable}"),
                };
                match self.headers.added.is_empty() {
                    true => advice,
                    false => format!("{advice}; check the headers that you added too"),
                }
            }
            FailureKind::NotFound if chosen.model.is_empty() => {
                format!("{server} lists no models; check the base URL")
            }
            FailureKind::NotFound => format!(
                "{server} does not serve {name}; check the model's name and the base URL. \
                 `hotcell models {provider}` lists what it has"
            ),
            FailureKind::NoTools => format!(
                "{name} cannot call tools there; choose another from `hotcell models {provider}`"
            ),
            FailureKind::Lasting => {
                let is_on_effort = message.contains("effort") || message.contains("think");
                let mut added = self.headers.added.iter();
                match &chosen.settings.effort {
                    Some(effort) if is_on_effort => format!(
                        "{name} does not take the effort `{effort}`; give --effort another, or leave it out"
                    ),
                    _ => {
                        let header = added.find(|header| message.contains(header.as_str()))?;
                        format!("{server} refused the header {header}; mend it or take it out")
                    }
                }
            }
            _ => return None,
        })
    }
}
