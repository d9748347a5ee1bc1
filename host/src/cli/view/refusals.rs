//! What the host refused, and what the user can type to allow it.

use std::path::Path;

use super::call_line::action;
use crate::cli::Exit;
use crate::cli::terminal::{self, one_line};
use crate::trusted::policy::{Effect, Verdict};

const MOST_SHOWN: usize = 5;

/// How a grant reaches the tool that was refused.
#[derive(Clone, Copy)]
pub enum Remedy<'a> {
    Flag,
    SlashCommand,
    /// Flags and `/allow` reach only the built-in tools, so this installed tool needs `tool grant`.
    GrantTo(&'a str),
}

impl Remedy<'_> {
    fn spell(self, flag: &str) -> String {
        let allow = flag.strip_prefix("--allow-").or(flag.strip_prefix("--"));
        match (self, allow) {
            (Self::GrantTo(tool), _) => format!("hotcell tool grant {tool} {flag}"),
            (Self::SlashCommand, Some(grant)) => format!("/allow {grant}"),
            _ => flag.to_owned(),
        }
    }
}

pub fn show(effects: &[Effect], workspace: &Path, remedy: Remedy) {
    let mut refused: Vec<_> = effects
        .iter()
        .filter(|effect| !effect.is_allowed())
        .collect();
    // An unanswered question decides the exit status, so it sorts first and is never left out.
    refused.sort_by_key(|effect| !is_unanswered(effect));
    let unanswered = refused
        .iter()
        .filter(|effect| is_unanswered(effect))
        .count();
    let (shown, rest) = refused.split_at(refused.len().min(unanswered.max(MOST_SHOWN)));
    for effect in shown {
        let reason = match &effect.verdict {
            Verdict::Refused { reason, .. } => reason,
            _ => "it needs a yes, and nobody is there to give one",
        };
        let action = action(&effect.action, workspace);
        terminal::warn(one_line(&format!("  refused: {action}: {reason}")));
        if let Some(flag) = effect.flag() {
            terminal::note(one_line(&format!("  to allow it: {}", remedy.spell(flag))));
        } else if is_unanswered(effect) {
            terminal::note("  no flag allows it: it needs a yes each time, in chat");
        }
    }
    if !rest.is_empty() {
        terminal::warn(format!(
            "  and {} more: `hotcell log` lists them",
            rest.len()
        ));
    }
}

/// Returns `NeededYes` if any of these effects needed a yes and got no answer.
pub fn exit(effects: &[Effect]) -> Option<Exit> {
    effects.iter().any(is_unanswered).then_some(Exit::NeededYes)
}

fn is_unanswered(effect: &Effect) -> bool {
    matches!(effect.verdict, Verdict::Unanswered { .. })
}
