//! The headers of every request to a provider: its key, and those that the user adds.

use anyhow::{Result, bail};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::provider::Provider;
use crate::config::UsageError;
use crate::model::choice::{Chosen, variable};
use crate::trusted::sandbox::Vault;

const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
/// They describe the request's body and connection, which are hotcell's own.
const RESERVED: [&str; 4] = [
    "connection",
    "content-length",
    "content-type",
    "transfer-encoding",
];
/// A shorter value is no key, and taking it out of a message would garble the message.
const SHORTEST_HIDDEN_VALUE: usize = 8;

pub struct Headers {
    pub all: HeaderMap,
    /// Where the key came from, or where one is looked for.
    pub key_variable: String,
    pub key: Option<SecretString>,
    /// The names of those that the user added.
    pub added: Vec<HeaderName>,
    hidden: Vec<SecretString>,
}

impl Headers {
    pub fn new(
        chosen: &Chosen,
        provider: &Provider,
        is_hosted: bool,
        vault: &Vault,
    ) -> Result<Self> {
        let usual = provider.key_variables;
        let in_use = usual.iter().find(|name| variable(name).is_some());
        let own_variable = chosen.settings.api_key_env.as_deref();
        let key_variable = own_variable.unwrap_or(in_use.unwrap_or(&usual[0]));
        let mut headers = Self {
            all: HeaderMap::new(),
            key_variable: key_variable.into(),
            key: variable(key_variable).map(SecretString::from),
            added: Vec::new(),
            hidden: Vec::new(),
        };
        headers.add_key(provider)?;
        if let Some(name) = provider.headers_variable {
            headers.add_lines(name)?;
        }
        for (name, template) in &chosen.settings.headers {
            let value = headers.fill_in_secrets(template, vault)?;
            headers.add(name, &value, "[model.headers]")?;
        }
        let has_key = headers.all.contains_key(AUTHORIZATION) || headers.all.contains_key(API_KEY);
        if (is_hosted && !has_key) || (own_variable.is_some() && headers.key.is_none()) {
            let name = &chosen.name;
            bail!(UsageError(format!(
                "{name} needs a key: set {key_variable}"
            )));
        }
        Ok(headers)
    }

    /// Servers quote keys in their errors.
    pub fn without_keys(&self, text: &str) -> String {
        let keys = self.hidden.iter().rev().chain(&self.key);
        keys.fold(text.into(), |text, key| {
            text.replace(key.expose_secret(), "[key]")
        })
    }

    fn add_key(&mut self, provider: &Provider) -> Result<()> {
        let is_anthropic = provider.name == "anthropic";
        if is_anthropic {
            let version = HeaderValue::from_static("2023-06-01");
            self.all.insert("anthropic-version", version);
        }
        let Some(key) = self.key.as_ref().map(ExposeSecret::expose_secret) else {
            return Ok(());
        };
        let (name, value) = if is_anthropic && self.key_variable != "ANTHROPIC_AUTH_TOKEN" {
            (API_KEY, sensitive(key))
        } else {
            (AUTHORIZATION, sensitive(&format!("Bearer {key}")))
        };
        let variable = &self.key_variable;
        let unusable = || UsageError(format!("{variable} holds a character that no key has"));
        self.all.insert(name, value.ok_or_else(unusable)?);
        Ok(())
    }

    fn add_lines(&mut self, variable_name: &str) -> Result<()> {
        let lines = variable(variable_name).unwrap_or_default();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let Some((name, value)) = line.split_once(':') else {
                bail!(UsageError(format!(
                    "a line of {variable_name} has no colon; write each as `Name: value`"
                )));
            };
            self.add(name, value, variable_name)?;
        }
        Ok(())
    }

    /// No message quotes a value, or a name that is not one, since either may be a key.
    fn add(&mut self, name: &str, value: &str, source: &str) -> Result<()> {
        let wrong = |what: String| UsageError(format!("in {source}, {what}"));
        let name = HeaderName::try_from(name.trim()).map_err(|_| {
            wrong("a header's name is not one word of letters, digits and hyphens".into())
        })?;
        if RESERVED.contains(&name.as_str()) {
            bail!(wrong(format!("remove {name}: hotcell sets that header")));
        }
        let sendable = sensitive(value.trim())
            .ok_or_else(|| wrong(format!("the value of {name} is not one line of ASCII text")))?;
        // The last word is the key, in a value such as `Bearer KEY`.
        let last_word = value.split_whitespace().next_back();
        let long = last_word.filter(|word| word.len() >= SHORTEST_HIDDEN_VALUE);
        self.hidden.extend(long.map(SecretString::from));
        self.all.insert(name.clone(), sendable);
        self.added.push(name);
        Ok(())
    }

    /// Puts each secret's value in the place of `{{secret:NAME}}`.
    fn fill_in_secrets(&mut self, template: &str, vault: &Vault) -> Result<String> {
        let mut pieces = template.split("{{secret:");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, rest)) = piece.split_once("}}") else {
                bail!(UsageError(
                    "in [model.headers], write a secret as {{secret:NAME}}".into()
                ));
            };
            let secret = vault.value(name.trim()).map_err(|error| {
                UsageError(format!(
                    "in [model.headers], the secret {name} is missing: {error:#}"
                ))
            })?;
            filled.extend([secret.expose_secret(), rest]);
            self.hidden.push(secret);
        }
        Ok(filled)
    }
}

pub fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    text.is_ascii().then_some(value)
}
