//! What the host refused, and what the user can type to allow it.

use std::path::Path;

use super::{Block, action, one_line};
use crate::config::grants::is_pattern;
use crate::trusted::policy::{ALLOW_NATIVE, Action, Effect, Verdict};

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

pub fn describe(effects: &[Effect], workspace: &Path, remedy: Remedy) -> Vec<Block> {
    let mut blocks = Vec::new();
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
        let refusal = format!("  refused: {action}: {reason}");
        blocks.push(Block::Warning(one_line(&refusal)));
        // No flag can declare such a command.
        let needs_a_shell = matches!(&effect.action, Action::Command { command, jailed: false } if is_pattern(command));
        let flag = effect
            .flag()
            .map(|flag| if needs_a_shell { ALLOW_NATIVE } else { flag });
        let advice = match flag {
            Some(flag) => format!("  to allow it: {}", remedy.spell(flag)),
            None if is_unanswered(effect) => {
                "  no flag allows it: it needs a yes each time, in chat".to_owned()
            }
            None => continue,
        };
        blocks.push(Block::Note(one_line(&advice)));
    }
    if !rest.is_empty() {
        let more = format!("  and {} more: `hotcell log` lists them", rest.len());
        blocks.push(Block::Warning(more));
    }
    blocks
}

pub fn is_unanswered(effect: &Effect) -> bool {
    matches!(effect.verdict, Verdict::Unanswered { .. })
}
