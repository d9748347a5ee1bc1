//! A tool holds a placeholder. The value exists only here, and on the wire to its own host.

mod command;
mod spellings;

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderValue};
use regex::bytes::Regex;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Gate;
use crate::trusted::policy::{Action, Effect, SecretGrant};
use crate::trusted::sync::lock;
use crate::trusted::{Home, SecretSource, SecretSources, UsageError};
use spellings::{basic_pair, percent_encoded, spellings_of};

/// A variable with one of these in its name is taken for a secret, declared or not.
const KEY_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CUSTOM_HEADERS"];
/// A shorter value of such a variable is no key, and would match ordinary words.
const SHORTEST_KEY: usize = 8;

/// `{{secret:NAME}}`, also as a query spells it.
static BY_NAME: LazyLock<regex::Regex> = LazyLock::new(|| {
    let pattern = r"(?:\{|%7[Bb]){2}secret(?::|%3[Aa])([A-Za-z0-9_]+)(?:\}|%7[Dd]){2}";
    regex::Regex::new(pattern).expect("a valid pattern")
});

/// Finds each secret once.
pub struct Vault {
    home: Home,
    sources: SecretSources,
    found: Mutex<HashMap<String, SecretString>>,
    /// The names of all the secrets that the user has declared.
    declared: Mutex<BTreeSet<String>>,
}

/// The secrets of one call.
pub struct Secrets(Vec<Secret>);

struct Secret {
    grant: SecretGrant,
    placeholder: String,
    value: SecretString,
    spellings: Regex,
}

impl Vault {
    pub fn new(home: &Home, sources: SecretSources) -> Self {
        Self {
            home: home.clone(),
            declared: Mutex::new(sources.keys().cloned().collect()),
            sources,
            found: Mutex::default(),
        }
    }

    pub(super) fn open(&self, gate: &Gate) -> Result<Secrets> {
        let (grants, _paused) = (&gate.grants().secrets, gate.pause_clock());
        let salt: u64 = if grants.is_empty() { 0 } else { rand::random() };
        let secret = |grant: &SecretGrant| {
            let name = &grant.name;
            let value = self
                .value_until(name, gate.stop_token())
                .map_err(|error| UsageError(format!("the secret {name} is missing: {error:#}")))?;
            let spellings = spellings_of(value.expose_secret())?;
            Ok(Secret {
                spellings,
                grant: grant.clone(),
                placeholder: format!("hotcell-{name}-{salt:016x}"),
                value,
            })
        };
        grants
            .iter()
            .map(secret)
            .collect::<Result<_>>()
            .map(Secrets)
    }

    pub fn declare(&self, names: impl IntoIterator<Item = String>) {
        lock(&self.declared).extend(names);
    }

    /// Takes out every declared secret and every likely key. No secret's command is run for this.
    pub fn redact_known(&self, text: String) -> String {
        let mut names = lock(&self.declared).clone();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            let is_key = KEY_WORDS.iter().any(|word| name.contains(word));
            if is_key && value.len() >= SHORTEST_KEY {
                names.insert(name);
            }
        }
        let value_of = |name: &String| match self.sources.get(name) {
            Some(SecretSource::Command(_)) if std::env::var_os(name).is_none() => {
                lock(&self.found).get(name).cloned()
            }
            // One that no header could carry is still a secret.
            _ => (self.value(name).ok()).or_else(|| Some(std::env::var(name).ok()?.trim().into())),
        };
        let mut values: Vec<_> = names
            .iter()
            .filter_map(|name| Some((name, value_of(name)?)))
            .filter(|(_, value)| !value.expose_secret().is_empty())
            .collect();
        // One value may hold another.
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.expose_secret().len()));
        values.iter().fold(text, |text, (name, value)| {
            text.replace(value.expose_secret(), &format!("[the value of {name}]"))
        })
    }

    pub fn value(&self, name: &str) -> Result<SecretString> {
        self.value_until(name, &CancellationToken::new())
    }

    fn value_until(&self, name: &str, stop: &CancellationToken) -> Result<SecretString> {
        let mut found = lock(&self.found);
        if let Some(value) = found.get(name) {
            return Ok(value.clone());
        }
        let text = match (
            std::env::var(name).ok().filter(|text| !text.is_empty()),
            self.sources.get(name),
        ) {
            (Some(text), _) => text,
            (None, Some(SecretSource::File(path))) => {
                std::fs::read_to_string(self.home.expand(path))
                    .with_context(|| format!("cannot read {}", path.display()))?
            }
            (None, Some(SecretSource::Command(words))) => command::output_of(words, stop)?,
            (None, None) => {
                bail!("set ${name}, or give it a file or a command under [secrets] in config.toml")
            }
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(!text.is_empty(), "its value is empty");
        ensure!(
            !text.contains(char::is_control),
            "its value is not one line of text"
        );
        Ok(found.entry(name.to_owned()).or_insert(text.into()).clone())
    }
}

impl Secrets {
    pub fn placeholders(&self) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .map(|secret| (secret.grant.name.clone(), secret.placeholder.clone()))
    }

    /// Puts placeholders where the headers and the query say `{{secret:NAME}}`. An error holds a
    /// name that is not granted for this host.
    pub fn fill_names(&self, url: &Url, headers: &HeaderMap) -> Result<(Url, HeaderMap), String> {
        let fill = |text: &str| {
            let mut filled = text.to_owned();
            if !text.contains("secret") {
                return Ok(filled);
            }
            for named in BY_NAME.captures_iter(text) {
                let is_meant = |it: &&Secret| it.grant.name == named[1] && it.grant.is_for(url);
                let secret = self.0.iter().find(is_meant);
                let secret = secret.ok_or_else(|| named[1].to_owned())?;
                filled = filled.replace(&named[0], &secret.placeholder);
            }
            Ok::<_, String>(filled)
        };
        let (mut filled_url, mut filled_headers) = (url.clone(), headers.clone());
        filled_url.set_query(url.query().map(fill).transpose()?.as_deref());
        for header in filled_headers.values_mut() {
            if let Ok(text) = header.to_str() {
                *header = HeaderValue::try_from(fill(text)?).expect("only visible ASCII went in");
            }
        }
        Ok((filled_url, filled_headers))
    }

    /// Whether `swap_in` would put a value into this request.
    pub fn are_carried_by(&self, url: &Url, headers: &HeaderMap) -> bool {
        self.0
            .iter()
            .filter(|secret| secret.grant.is_for(url))
            .any(|secret| {
                let texts = headers.values().filter_map(|value| value.to_str().ok());
                let holds = |text: &str| text.contains(&secret.placeholder);
                (texts.chain(url.query()))
                    .any(|text| holds(text) || basic_pair(text).is_some_and(|pair| holds(&pair)))
            })
    }

    /// Only in the headers and the query: a body or a path is too easily stored and read back.
    pub fn swap_in(&self, url: &mut Url, headers: &mut HeaderMap) -> Result<()> {
        for Secret {
            grant,
            placeholder,
            value,
            ..
        } in &self.0
        {
            if !grant.is_for(url) {
                continue;
            }
            let value = value.expose_secret();
            let query = url
                .query()
                .map(|query| query.replace(placeholder, &percent_encoded(value)));
            url.set_query(query.as_deref());
            for header in headers.values_mut() {
                let text = header.to_str().unwrap_or_default();
                let swapped = match basic_pair(text).filter(|pair| pair.contains(placeholder)) {
                    Some(pair) => format!(
                        "Basic {}",
                        BASE64_STANDARD.encode(pair.replace(placeholder, value))
                    ),
                    None if text.contains(placeholder) => text.replace(placeholder, value),
                    None => continue,
                };
                *header = HeaderValue::from_bytes(swapped.as_bytes())?;
                header.set_sensitive(true);
            }
        }
        Ok(())
    }

    /// Puts the placeholder back wherever a value stands.
    pub fn redact(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for Secret {
            placeholder,
            spellings,
            ..
        } in &self.0
        {
            bytes = spellings
                .replace_all(&bytes, placeholder.as_bytes())
                .into_owned();
        }
        bytes
    }

    /// No spelling of a value has more bytes. It is 0 when there is no secret.
    pub fn longest_spelling(&self) -> usize {
        let lengths = self
            .0
            .iter()
            .map(|secret| secret.value.expose_secret().len());
        // Percent-encoding is the longest.
        lengths.max().unwrap_or(0) * 3
    }

    pub fn redact_text(&self, text: &mut String) {
        if !self.0.is_empty() {
            *text = String::from_utf8_lossy(&self.redact(std::mem::take(text).into_bytes()))
                .into_owned();
        }
    }

    /// A tool that was also granted a file with the value in it can put it in a URL.
    pub fn redact_effects(&self, mut effects: Vec<Effect>) -> Vec<Effect> {
        for effect in &mut effects {
            if let Action::Request { url, .. } = &mut effect.action {
                self.redact_text(url);
            }
        }
        effects
    }
}
