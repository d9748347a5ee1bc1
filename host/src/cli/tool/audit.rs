//! `hotcell audit`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::show;
use crate::cli::{Context, Exit, terminal};
use crate::tools::audit::{Checks, Report, ToolOrigin, read_policy};
use crate::tools::{Component, ImportKind, wrong_input};
use crate::wording::audit::{counted, markdown};

#[derive(clap::Args)]
pub struct AuditOptions {
    /// A .wasm, a .wit, a WIT folder or a tool's name; with none, every tool that hotcell has
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail on an import of this kind: files, network, sockets, environment, config, clock, random, stdio, host, parser, interpreter, twin or unknown
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    deny: Vec<ImportKind>,
    /// Fail on a request that this file does not allow: TOML, or Wassette's YAML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Fail if imports or requests grew, or a description changed, since this version
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// A list, with one entry a component or world
    #[arg(long)]
    json: bool,
    /// For a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(options: &AuditOptions, context: &Context) -> Result<Exit> {
    let policy = options
        .policy
        .as_ref()
        .map(|file| read_policy(&context.workspace.join(file)));
    let checks = Checks {
        deny: options.deny.clone(),
        policy: policy.transpose().map_err(wrong_input)?,
        against: options
            .against
            .as_ref()
            .map(|old| of_path_or_name(old, context))
            .transpose()?,
    };
    let mut reports = Vec::new();
    for path in &options.paths {
        reports.extend(of_path_or_name(path, context)?);
    }
    let is_overview = options.paths.is_empty();
    if is_overview {
        reports = of_components(&super::catalog(context)?.components()?, context)?;
    }
    let is_wit = |report: &Report| report.sha256.is_none();
    if checks.policy.is_some() && reports.iter().any(is_wit) {
        return Err(wrong_input(
            "WIT holds no requests for --policy to judge; audit the built .wasm",
        ));
    }
    super::catalog(context)?.add_warnings(&mut reports)?;
    checks.judge(&mut reports);

    if options.json {
        terminal::print_json(&reports.iter().map(Report::to_json).collect::<Vec<_>>())?;
    } else if options.markdown {
        terminal::print(markdown::render(&reports));
    } else {
        let is_brief = |report: &&Report| is_overview && report.origin == ToolOrigin::BuiltIn;
        let (brief, full): (Vec<_>, Vec<_>) = reports.iter().partition(is_brief);
        show::print_overview(&brief);
        full.into_iter().for_each(show::print_report);
    }
    let failures: usize = reports.iter().map(|report| report.failures.len()).sum();
    if failures == 0 {
        return Ok(Exit::Done);
    }
    terminal::note(format!(
        "The audit failed, with {}.",
        counted(failures as u64, "finding")
    ));
    Ok(Exit::Failed)
}

fn of_path_or_name(path: &Path, context: &Context) -> Result<Vec<Report>> {
    let file = context.workspace.join(path);
    if let Some(name) = path.to_str().filter(|text| !text.contains(['.', '/'])) {
        match super::catalog(context)?.component(name) {
            Ok(component) => {
                if file.exists() {
                    terminal::note(format!(
                        "This is the tool {name}. For the path, write ./{name}"
                    ));
                }
                return of_components(&[component], context);
            }
            Err(error) if !file.exists() => return Err(error),
            Err(_) => {}
        }
    }
    Report::of_path(&file, context.settings.limits.component_mib).map_err(wrong_input)
}

fn of_components(components: &[Component], context: &Context) -> Result<Vec<Report>> {
    let not_counted = |error: &anyhow::Error| terminal::note(format!("not counted: {error:#}"));
    let most = context.settings.limits.component_mib;
    super::catalog(context)?.audit(components, most, not_counted)
}
