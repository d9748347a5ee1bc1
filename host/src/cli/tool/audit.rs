//! `hotcell audit`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{markdown, show};
use crate::cli::{Context, Exit, terminal};
use crate::conversation::{Conversation, Record};
use crate::tools::audit::{Checks, Origin, Report, Usage, read_policy, warn};
use crate::tools::{Component, Kind, wrong_input};

#[derive(clap::Args)]
pub struct Options {
    /// A .wasm, a .wit, a WIT folder or a tool's name; with none, every tool that hotcell has
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail on an import of this kind: files, network, sockets, environment, config, clock, random, stdio, host or unknown
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    deny: Vec<Kind>,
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

pub fn run(options: &Options, context: &Context) -> Result<Exit> {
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
    let others = companions(&reports, context)?;
    warn(&mut reports, &others, &context.workspace);
    checks.judge(&mut reports);

    if options.json {
        terminal::print_json(&reports.iter().map(Report::to_json).collect::<Vec<_>>())?;
    } else if options.markdown {
        terminal::print(markdown::render(&reports));
    } else {
        let is_brief = |report: &&Report| is_overview && report.origin == Origin::BuiltIn;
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
        show::counted(failures as u64, "finding")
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

/// Finds the tools that would share a conversation with those in `reports`. A file is judged apart
/// from what is installed, so that its audit is the same on every machine.
fn companions(reports: &[Report], context: &Context) -> Result<Vec<Report>> {
    if reports.iter().all(|report| report.origin == Origin::File) {
        return Ok(Vec::new());
    }
    let catalog = super::catalog(context)?;
    let always = catalog.always.read()?;
    let mut others = catalog.components()?;
    others.retain(|other| reports.iter().all(|report| report.name != other.name));
    Ok(others
        .iter()
        .map(|other| Report::of_component(other, &catalog, &always))
        .collect())
}

fn of_components(components: &[Component], context: &Context) -> Result<Vec<Report>> {
    let catalog = super::catalog(context)?;
    let always = catalog.always.read()?;
    let mut usages = usages(components, context);
    let report = |component: &Component| {
        let mut report = Report::of_component(component, &catalog, &always);
        if component.installed.is_none() {
            report.take_imports(component, context.settings.limits.component_mib)?;
            return Ok(report);
        }
        let mut usage = usages.remove(&*component.name).unwrap_or_default();
        usage.suggest(&component.stored.permits(), &report.description);
        Ok(Report {
            usage: Some(usage),
            ..report
        })
    };
    components.iter().map(report).collect()
}

/// Collects each component's calls since it was installed. Its grants hold in every workspace, so
/// all of them count.
fn usages<'a>(components: &'a [Component], context: &Context) -> HashMap<&'a str, Usage> {
    let mut owners = HashMap::new();
    for component in components {
        if let Some(installed) = &component.installed {
            owners.extend(
                installed
                    .tools
                    .iter()
                    .map(|tool| (tool, (&*component.name, installed.added))),
            );
        }
    }
    let mut usages: HashMap<&str, Usage> = HashMap::new();
    if owners.is_empty() {
        return usages;
    }
    for transcript in Conversation::everywhere(&context.home) {
        let Ok(transcript) =
            transcript.inspect_err(|error| terminal::note(format!("not counted: {error:#}")))
        else {
            continue;
        };
        let mut when = transcript.header.created;
        for record in &transcript.records {
            match record {
                Record::Turn { at, .. } => when = *at,
                Record::Call(call) => {
                    if let Some((component, _)) =
                        owners.get(&call.tool).filter(|(_, added)| *added <= when)
                    {
                        usages.entry(component).or_default().add_call(&call.effects);
                    }
                }
                _ => {}
            }
        }
    }
    usages
}
