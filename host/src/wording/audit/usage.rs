//! What a tool has done with its grants, and which narrower ones would have been enough.

use super::{counted, joined};
use crate::tools::audit::{GrantUsage, Report};

const MOST_USES_SHOWN: usize = 5;

pub fn usage_lines(report: &Report) -> Vec<String> {
    let Some(usage) = &report.usage else {
        return Vec::new();
    };
    let GrantUsage {
        calls,
        read,
        written,
        sent,
        interfaces,
        commands,
        refused,
        suggestions,
    } = usage;
    let mut lines = vec![format!("Used: {} on record", counted(*calls, "call"))];
    let mut add = |verb: &str, things: Vec<String>| {
        lines.extend(
            things
                .iter()
                .take(MOST_USES_SHOWN)
                .map(|thing| format!("  {verb} {thing}")),
        );
        if things.len() > MOST_USES_SHOWN {
            lines.push(format!(
                "  {verb} {} more, which --json lists",
                things.len() - MOST_USES_SHOWN
            ));
        }
    };
    add(
        "read",
        read.iter().map(|path| path.display().to_string()).collect(),
    );
    add(
        "wrote",
        written
            .iter()
            .map(|path| path.display().to_string())
            .collect(),
    );
    add(
        "sent",
        sent.iter()
            .map(|(method, url)| format!("{method} {url}"))
            .collect(),
    );
    add("used the host's", interfaces.iter().cloned().collect());
    add("ran", commands.iter().cloned().collect());
    add("was refused:", refused.iter().cloned().collect());
    if !suggestions.is_empty() {
        lines.push("Narrower grants would have been enough:".to_owned());
    }
    for suggestion in suggestions {
        let revoke = format!(
            "  hotcell tool revoke {} {}",
            report.name, suggestion.revoke
        );
        lines.push(match suggestion.grant.as_slice() {
            [] => format!("{revoke}  # never used"),
            grant => format!(
                "{revoke} && hotcell tool grant {} {}",
                report.name,
                joined(grant)
            ),
        });
    }
    lines
}
