//! The checks of `hotcell doctor`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::Serialize;

use super::{Chooser, Context, Host, Reporter};
use crate::config::{Prompts, Settings};
use crate::learning;
use crate::message::{Message, Part};
use crate::model::{self, Request};
use crate::tools::{GrantOptions, authoring, python};
use crate::trusted::sandbox::jail;
use crate::upkeep;

const REPLY_WAIT: Duration = Duration::from_secs(60);

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Something that hotcell works without.
    Missing,
    Failed,
}

impl Check {
    fn needed(name: &str, found: Result<String>) -> Self {
        Self::new(name, found, Health::Failed)
    }

    fn optional(name: &str, found: Result<String>) -> Self {
        Self::new(name, found, Health::Missing)
    }

    fn new(name: &str, found: Result<String>, otherwise: Health) -> Self {
        let (status, detail) = match found {
            Ok(detail) => (Health::Ok, detail),
            Err(error) => (otherwise, format!("{error:#}")),
        };
        Self {
            name: name.to_owned(),
            status,
            detail,
        }
    }
}

/// A context that could not be opened is the first finding. `offline` sends the model no request.
pub async fn examine(
    context: Result<Context>,
    offline: bool,
    reporter: Arc<dyn Reporter>,
) -> Vec<Check> {
    let mut checks = match context {
        Ok(context) => check(&context, offline, reporter).await,
        Err(error) => vec![Check::needed("config", Err(error))],
    };
    for (language, found) in authoring::check_toolchains() {
        let found = found.map(|()| "`hotcell tool build` can build them".to_owned());
        checks.push(Check::optional(&format!("{language} tools"), found));
    }
    checks
}

async fn check(context: &Context, offline: bool, reporter: Arc<dyn Reporter>) -> Vec<Check> {
    let path = Settings::path(&context.home);
    let absent = if path.exists() {
        ""
    } else {
        " (not there, so the defaults apply)"
    };
    let python = python::find(&context.home).context(python::HOW_TO_GET);
    let search = context
        .settings
        .search
        .grants()
        .context("no back end; name SearXNG or Brave under [search] in the config");
    vec![
        Check::needed("config", Ok(format!("{}{absent}", path.display()))),
        Check::needed("data", writable(&context.home.data, "HOTCELL_HOME")),
        Check::needed("cache", writable(&context.home.cache, "HOTCELL_CACHE")),
        check_stores(context),
        Check::needed("model", check_model(context, offline).await),
        check_tools(context, reporter),
        Check::optional("jail", jail::check(&context.home, &context.workspace)),
        Check::optional(
            "run_python",
            python.map(|_| "its runtime is built".to_owned()),
        ),
        Check::optional("recall", check_embedder(context)),
        Check::optional(
            "web_search",
            search.map(|_| "a back end is configured".to_owned()),
        ),
    ]
}

async fn check_model(context: &Context, offline: bool) -> Result<String> {
    let described = model::check(&context.model, &context.settings, &context.home)?;
    if offline || described.starts_with("local/") {
        return Ok(described);
    }
    let mut once = context.clone();
    once.settings.model.retries = 0;
    let model = once.open_model(Arc::new(|_| {})).await?;
    let greeting = Prompts::new(&context.home).render("cli/doctor.md", ())?;
    let messages = [Message::User {
        parts: vec![Part::Host(greeting.clone())],
    }];
    let request = Request {
        system: &greeting,
        messages: &messages,
        tools: &[],
    };
    match tokio::time::timeout(REPLY_WAIT, model.complete(request, &|_| {})).await {
        Ok(reply) => reply
            .map(|_| format!("{described} answers"))
            .context(described),
        Err(_) => bail!("{described} sent no reply in {} s", REPLY_WAIT.as_secs()),
    }
}

fn writable(folder: &Path, variable: &str) -> Result<String> {
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .with_context(|| {
            format!(
                "cannot write in {}; mend that, or move it with {variable}",
                folder.display()
            )
        })?;
    Ok(folder.display().to_string())
}

/// It fails for what it finds now. What was set aside earlier is only listed.
fn check_stores(context: &Context) -> Check {
    let Context {
        home, workspace, ..
    } = context;
    let earlier = upkeep::set_aside_earlier(home, workspace);
    let examine = || {
        let mut findings = upkeep::examine(home, workspace, &context.journals())?;
        findings.extend(learning::LearningStore::repair(home)?);
        findings.extend(context.tasks().repair()?);
        findings.extend(context.catalog(GrantOptions::default(), false)?.examine()?);
        ensure!(findings.is_empty(), findings.join("\n"));
        Ok(
            "the journals, conversations, memory, board, tools and compiled code are sound"
                .to_owned(),
        )
    };
    match examine() {
        Ok(_) if !earlier.is_empty() => {
            let paths = earlier.iter().map(|path| format!("\n{}", path.display()));
            let advice =
                "these were damaged and set aside; delete them once you have what you need:";
            Check::optional(
                "stores",
                Err(anyhow!("{advice}{}", String::from_iter(paths))),
            )
        }
        found => Check::needed("stores", found),
    }
}

fn check_embedder(context: &Context) -> Result<String> {
    let name = context.settings.learning.embedding_model.as_ref();
    let name = name.context("by words alone; `hotcell setup recall` adds meaning")?;
    model::embedding::open_embedder(name, &context.home)?;
    Ok(format!("by words and meaning, with {name}"))
}

fn check_tools(context: &Context, reporter: Arc<dyn Reporter>) -> Check {
    let host = Host::open(context, GrantOptions::default(), Chooser::Model, reporter);
    match host.and_then(|host| host.toolbox().uncompiled_builtins()) {
        Ok(names) if !names.is_empty() => {
            let advice = anyhow!(
                "{} will be compiled at first use; `hotcell setup` does it now",
                names.len()
            );
            Check::optional("tools", Err(advice))
        }
        found => Check::needed(
            "tools",
            found.map(|_| "the built-in ones are compiled".to_owned()),
        ),
    }
}
