//! The flow rule: what a conversation has seen decides which requests go without a yes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use url::Url;

use super::links::urls_in;
use super::{Action, Basis, Effect, ToolId, Verdict};
use crate::trusted::sync::lock;
use crate::trusted::{Origin, Part};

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
    pub const PRIVATE: Self = Self {
        untrusted: false,
        private: true,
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

/// The URLs that have gone out in a turn. Each has its reply, unless that failed or was too large.
pub type SentOnce = tokio::sync::Mutex<HashMap<Url, Option<http::Response<bytes::Bytes>>>>;

/// One conversation's state. Clones share it, so a child's marks are its parent's too.
#[derive(Clone, Debug, Default)]
pub struct Flow(Arc<Mutex<Seen>>);

#[derive(Debug, Default)]
struct Seen {
    marks: Marks,
    typed: HashSet<Url>,
    links: HashSet<Url>,
    links_followed: u32,
    read: Vec<PathBuf>,
    standing: HashSet<(ToolId, String)>,
    sent_once: (u32, Arc<SentOnce>),
}

impl Flow {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.0)
    }

    pub fn marks(&self) -> Marks {
        self.seen().marks
    }

    /// Marks are only ever added.
    pub(in crate::trusted) fn mark(&self, marks: Marks) {
        let mut seen = self.seen();
        seen.marks = seen.marks | marks;
    }

    /// Text of this origin has entered the conversation.
    pub fn take_in(&self, origin: Origin) {
        self.mark(origin.marks());
    }

    /// The URLs in the user's own words, and in no other part, may be fetched.
    pub fn note_typed(&self, part: &Part) {
        if let Part::Typed(text) = part {
            self.seen().typed.extend(urls_in(text));
        }
    }

    /// A result has reached the model, with these links that a page vouched for.
    pub fn note_result(&self, links: &[Url]) {
        let mut seen = self.seen();
        seen.marks.untrusted = true;
        seen.links.extend(links.iter().cloned());
    }

    /// On resume, for each stored effect. The sandbox does this itself as effects happen.
    pub fn replay(&self, tool: &ToolId, Effect { action, verdict }: &Effect) {
        let Verdict::Allowed { by } = verdict else {
            return;
        };
        match (action, by) {
            (Action::Read { path }, _) => self.note_read(path),
            (_, Basis::ShownLink) => self.seen().links_followed += 1,
            (_, Basis::StandingYes) => self.add_standing_yes(tool, action),
            _ => {}
        }
    }

    pub fn note_read(&self, path: &Path) {
        let mut seen = self.seen();
        seen.marks.private = true;
        if seen.read.len() < READS_REMEMBERED
            && !seen.read.iter().any(|known| known.as_os_str() == path)
        {
            seen.read.push(path.to_owned());
        }
    }

    pub fn read(&self) -> Vec<PathBuf> {
        self.seen().read.clone()
    }

    /// Why a GET or HEAD with no body and no header may go unasked, if it may. A page cannot have
    /// a secret sent by naming it in a link.
    pub(in crate::trusted) fn admit_bare_request(
        &self,
        url: &Url,
        carries_secret: bool,
    ) -> Option<Basis> {
        let mut seen = self.seen();
        if seen.typed.contains(url) {
            Some(Basis::TypedUrl)
        } else if seen.marks == Marks::NONE {
            Some(Basis::NoMarks)
        } else if !(seen.marks.private || carries_secret)
            && seen.links.contains(url)
            && seen.links_followed < LINKS_A_CONVERSATION
        {
            seen.links_followed += 1;
            Some(Basis::ShownLink)
        } else {
            None
        }
    }

    pub(in crate::trusted) fn sent_once(&self, turn: u32) -> Arc<SentOnce> {
        let mut seen = self.seen();
        if seen.sent_once.0 < turn {
            seen.sent_once = (turn, Arc::default());
        }
        seen.sent_once.1.clone()
    }

    pub(in crate::trusted) fn add_standing_yes(&self, tool: &ToolId, action: &Action) {
        let key = standing_key(action).map(|what| (tool.clone(), what));
        self.seen().standing.extend(key);
    }

    /// What each yes for this conversation lets the tool do.
    pub fn standing_yeses(&self, tool: &ToolId) -> Vec<String> {
        let seen = self.seen();
        let its_own = seen.standing.iter().filter(|(asker, _)| asker == tool);
        its_own.map(|(_, what)| what.clone()).collect()
    }

    pub(in crate::trusted) fn has_standing_yes(&self, tool: &ToolId, action: &Action) -> bool {
        let key = standing_key(action).map(|what| (tool.clone(), what));
        key.is_some_and(|key| self.seen().standing.contains(&key))
    }
}

/// What a yes for the whole conversation covers: a method and an origin, one change to a file, or the jail.
fn standing_key(action: &Action) -> Option<String> {
    match action {
        Action::Request { method, url } => {
            let origin = Url::parse(url).ok()?.origin().ascii_serialization();
            Some(format!("{method} {origin}"))
        }
        Action::Command { jailed: true, .. } => Some("the jail".to_owned()),
        _ => action.changes_a_file().then(|| action.to_string()),
    }
}
