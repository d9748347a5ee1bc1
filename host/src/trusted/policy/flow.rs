//! The flow rule: what a conversation has seen decides which requests go without a yes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::links::{urls_in, without_fragment};
use super::{Action, Basis, Effect, Verdict};
use crate::trusted::sync::lock;

/// Each link that a model picks can spell out a few bits, so the picks are counted.
const LINKS_A_CONVERSATION: u32 = 20;
const READS_REMEMBERED: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// Text that the user did not write has entered.
    pub untrusted: bool,
    /// Something of the user's has been read.
    pub private: bool,
}

impl Marks {
    pub const NONE: Self = Self {
        untrusted: false,
        private: false,
    };
    pub const UNTRUSTED: Self = Self {
        untrusted: true,
        private: false,
    };
    pub const BOTH: Self = Self {
        untrusted: true,
        private: true,
    };
}

impl std::ops::BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            untrusted: self.untrusted || other.untrusted,
            private: self.private || other.private,
        }
    }
}

/// One conversation's state. Clones share it, so a child's marks are its parent's too.
#[derive(Clone, Debug, Default)]
pub struct Flow(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    marks: Marks,
    typed: HashSet<Url>,
    shown: HashSet<Url>,
    links_followed: u32,
    read: Vec<PathBuf>,
    standing: HashSet<(String, String)>,
}

impl Flow {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    pub fn marks(&self) -> Marks {
        self.state().marks
    }

    /// Marks are only ever added.
    pub fn mark(&self, marks: Marks) {
        let mut state = self.state();
        state.marks = state.marks | marks;
    }

    /// For the user's own words only, never a brief that a model wrote.
    pub fn note_typed(&self, text: &str) {
        self.state().typed.extend(urls_in(text));
    }

    /// For every result as the model got it, when it arrives and again on resume.
    pub fn note_result(&self, shown: &str, arguments: &str, effects: &[Effect]) {
        self.mark(Marks::UNTRUSTED);
        let is_page = !effects.is_empty()
            && effects.iter().all(|effect| {
                effect.is_allowed() && matches!(effect.action, Action::Request { .. })
            });
        if !is_page || self.marks().private {
            return;
        }
        // A link that the model wrote, and the tool or server echoed, is not the page's.
        let arguments = serde_json::from_str::<serde_json::Value>(arguments)
            .map_or_else(|_| arguments.to_owned(), |value| value.to_string());
        let own = percent_decode_str(&arguments)
            .decode_utf8_lossy()
            .replace(['"', '\\'], " ");
        let own: HashSet<Url> = own
            .match_indices("http")
            .take(100)
            .flat_map(|(at, _)| urls_in(&own[at..]).next())
            .collect();
        self.state()
            .shown
            .extend(urls_in(shown).filter(|link| !own.contains(link)));
    }

    /// On resume, for each stored effect. The sandbox does this itself as effects happen.
    pub fn replay(&self, tool: &str, effect: &Effect) {
        match (&effect.action, &effect.verdict) {
            (Action::Read { path }, Verdict::Allowed { .. }) => self.note_read(path),
            (
                _,
                Verdict::Allowed {
                    by: Basis::ShownLink,
                },
            ) => self.state().links_followed += 1,
            (
                action,
                Verdict::Allowed {
                    by: Basis::StandingYes,
                },
            ) => self.add_standing_yes(tool, action),
            _ => {}
        }
    }

    pub fn note_read(&self, path: &Path) {
        let mut state = self.state();
        state.marks.private = true;
        if state.read.len() < READS_REMEMBERED
            && !state.read.iter().any(|known| known.as_os_str() == path)
        {
            state.read.push(path.to_owned());
        }
    }

    pub fn read(&self) -> Vec<PathBuf> {
        self.state().read.clone()
    }

    /// Why a GET or HEAD with no body and no header may go unasked, if it may.
    pub fn admit_bare_request(&self, url: &Url) -> Option<Basis> {
        let url = without_fragment(url.clone());
        let mut state = self.state();
        if state.typed.contains(&url) {
            Some(Basis::TypedUrl)
        } else if state.marks == Marks::NONE {
            Some(Basis::NoMarks)
        } else if !state.marks.private
            && state.shown.contains(&url)
            && state.links_followed < LINKS_A_CONVERSATION
        {
            state.links_followed += 1;
            Some(Basis::ShownLink)
        } else {
            None
        }
    }

    pub fn add_standing_yes(&self, tool: &str, action: &Action) {
        self.state().standing.extend(standing_key(tool, action));
    }

    pub fn has_standing_yes(&self, tool: &str, action: &Action) -> bool {
        standing_key(tool, action).is_some_and(|key| self.state().standing.contains(&key))
    }
}

fn standing_key(tool: &str, action: &Action) -> Option<(String, String)> {
    let what = match action {
        Action::Request { method, url } => {
            format!(
                "{method} {}",
                Url::parse(url).ok()?.origin().ascii_serialization()
            )
        }
        _ if action.changes_a_file() => action.to_string(),
        _ => return None,
    };
    Some((tool.to_owned(), what))
}
