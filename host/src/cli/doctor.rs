//! `hotcell doctor`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use console::style;
use serde::Serialize;

use super::{Context, Exit, GrantFlags, ModelFlags, session, terminal};
use crate::config::{Prompts, Settings};
use crate::learning;
use crate::message::{Message, Part};
use crate::model::{self, Request};
use crate::tools::{authoring, python};
use crate::upkeep;

const REPLY_WAIT: Duration = Duration::from_secs(60);

/// Check the config, model, stored data and toolchains, and say what to fix
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell doctor
  hotcell doctor --offline --json")]
pub struct Doctor {
    /// Do not send the model its one short test request
    #[arg(long)]
    offline: bool,
    /// Print a JSON list of checks
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Health,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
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

    fn print(&self) {
        let mark = match self.status {
            Health::Ok => style("✓").green(),
            Health::Missing => style("–").yellow(),
            Health::Failed => style("✗").red(),
        };
        let detail = terminal::clean(self.detail.trim_end()).replace('\n', &format!("\n{:18}", ""));
        terminal::print_styled(format!("{mark} {:15} {detail}", self.name));
    }
}

impl Doctor {
    /// A context that could not be opened is the first finding.
    pub async fn run(self, context: Result<Context>) -> Result<Exit> {
        let mut checks = match context {
            Ok(context) => self.check(&context).await,
            Err(error) => vec![Check::needed("config", Err(error))],
        };
        for (language, found) in authoring::check_toolchains() {
            let found = found.map(|()| "`hotcell tool build` can build them".to_owned());
            checks.push(Check::optional(&format!("{language} tools"), found));
        }
        if self.json {
            terminal::print_json(&checks)?;
        } else {
            checks.iter().for_each(Check::print);
        }
        let has_failed = checks.iter().any(|check| check.status == Health::Failed);
        Ok(if has_failed { Exit::Failed } else { Exit::Done })
    }

    async fn check(&self, context: &Context) -> Vec<Check> {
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
            Check::needed("model", self.check_model(context).await),
            check_tools(context),
            Check::optional(
                "run_python",
                python.map(|_| "its runtime is built".to_owned()),
            ),
            Check::optional(
                "web_search",
                search.map(|_| "a back end is configured".to_owned()),
            ),
        ]
    }

    async fn check_model(&self, context: &Context) -> Result<String> {
        let choice = session::model_choice(context, &self.model);
        let described = model::check(&choice, &context.settings, &context.home)?;
        if self.offline || described.starts_with("local/") {
            return Ok(described);
        }
        let mut once = context.clone();
        once.settings.model.retries = 0;
        let model = session::open_model(&once, &self.model).await?;
        let greeting = Prompts::new(&context.home).render("cli/doctor.md", ())?;
        let messages = [Message::User {
            parts: vec![Part::Host(greeting.clone())],
        }];
        let request = Request {
            system: &greeting,
            messages: &messages,
            tools: &[],
        };
        terminal::status(&format!("Asking {}", model.name()));
        match tokio::time::timeout(REPLY_WAIT, model.complete(request, &|_| {})).await {
            Ok(reply) => reply
                .map(|_| format!("{described} answers"))
                .context(described),
            Err(_) => bail!("{described} sent no reply in {} s", REPLY_WAIT.as_secs()),
        }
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
        ensure!(findings.is_empty(), findings.join("\n"));
        Ok("the journals, conversations, memory, board and compiled code are sound".to_owned())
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

fn check_tools(context: &Context) -> Check {
    let toolbox = session::toolbox(context, &GrantFlags::default());
    match toolbox.and_then(|toolbox| toolbox.uncompiled_builtins()) {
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
