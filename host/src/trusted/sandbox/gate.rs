//! One call's line to the host: it records effects, asks for a yes, and cuts the call off.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::clock::{Clock, Pause};
use super::{Call, Invocation, Scope, Shared};
use crate::trusted::Image;
use crate::trusted::Limits;
use crate::trusted::Status;
use crate::trusted::policy::{
    Action, Answer, Basis, Effect, Grants, Marks, PageLinks, PathGrant, Question, Subject, ToolId,
    Verdict,
};
use crate::trusted::sync::lock;

/// A search reads thousands of files. Past this many they are counted, not named.
const NAMED_READS: usize = 200;
const NAMED_REFUSALS: usize = 100;

pub struct Gate {
    pub(super) shared: Arc<Shared>,
    tool: ToolId,
    is_built_in: bool,
    grants: Grants,
    scope: Scope,
    clock: Clock,
    /// A jailed program has a time limit of its own, which also stands still during a question.
    pub(super) jail_clock: Clock,
    stop: CancellationToken,
    cut: OnceLock<(Status, String)>,
    record: Mutex<EffectLog>,
    pub(super) links: Mutex<PageLinks>,
    pub(super) images: Mutex<Vec<Image>>,
}

#[derive(Default)]
struct EffectLog {
    effects: Vec<Effect>,
    seen: HashSet<Effect>,
    reads: usize,
    more_reads: BTreeMap<PathBuf, (Basis, u64)>,
    refusals: usize,
    said_no: bool,
    /// It has sent, asked or used a host interface, which no rollback takes back.
    has_reached_out: bool,
    /// The flags that an "always" has stored since the call got its grants.
    stored: Vec<String>,
}

impl Gate {
    /// Keeps the call's authority, and hands back the rest.
    pub(super) fn open(shared: Arc<Shared>, call: Call) -> (Arc<Self>, Invocation) {
        let gate = Self {
            clock: Clock::start(Duration::from_secs_f64(shared.limits.timeout_seconds)),
            jail_clock: Clock::start(Duration::ZERO),
            shared,
            tool: call.tool,
            is_built_in: call.invocation.function.is_built_in,
            grants: call.grants,
            stop: call.scope.cancel.child_token(),
            scope: call.scope,
            cut: OnceLock::new(),
            record: Mutex::default(),
            links: Mutex::default(),
            images: Mutex::default(),
        };
        (Arc::new(gate), call.invocation)
    }

    pub(super) fn tool(&self) -> &str {
        &self.tool.name
    }

    /// By its code, since any component can take a name.
    pub(super) fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Whether all that the call can do is read files and return a result.
    pub(super) fn only_reads(&self) -> bool {
        let grants = &self.grants;
        let can_send = !grants.allow_net.is_empty() || !grants.ask_net.is_empty();
        self.is_built_in && !grants.can_change() && !can_send
    }

    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn limits(&self) -> &Limits {
        &self.shared.limits
    }

    /// Fires when the call is over, however it ended.
    pub fn stop_token(&self) -> &CancellationToken {
        &self.stop
    }

    pub fn pause_clock(&self) -> Pause {
        self.clock.pause()
    }

    pub fn record(&self, effect: Effect) {
        let mut record = lock(&self.record);
        record.has_reached_out |= effect.is_allowed()
            && matches!(
                effect.action,
                Action::Request { .. } | Action::Interface { .. }
            );
        // Each request and command that goes is an event of its own. The rest is said once.
        let repeats = effect.is_allowed()
            && matches!(
                effect.action,
                Action::Request { .. } | Action::Command { .. }
            );
        if !repeats && record.seen.contains(&effect) {
            return;
        }
        if !effect.is_allowed() {
            let unanswered = |effect: &Effect| matches!(effect.verdict, Verdict::Unanswered { .. });
            // The first unanswered one decides the exit status, so it is never dropped.
            if record.refusals >= NAMED_REFUSALS
                && (!unanswered(&effect) || record.seen.iter().any(unanswered))
            {
                return;
            }
            record.refusals += 1;
        }
        if !repeats {
            record.seen.insert(effect.clone());
        }
        record.effects.push(effect);
    }

    pub(super) fn allow(&self, action: Action, by: Basis) {
        self.record(Effect {
            action,
            verdict: Verdict::Allowed { by },
        });
    }

    pub(super) fn refuse(
        &self,
        action: Action,
        reason: impl ToString,
        flag: Option<String>,
    ) -> io::Error {
        let reason = reason.to_string();
        self.record(Effect {
            action,
            verdict: Verdict::Refused { reason, flag },
        });
        rustix::io::Errno::ACCESS.into()
    }

    pub(super) fn record_read(&self, path: &Path, permit: PathGrant<'_>) {
        // Every read of content or names comes by here first. Once cut off, a call sends nothing.
        if self.grants.write_only {
            self.cut_off(
                Status::Denied,
                "this tool may write files, but not read them".to_owned(),
            );
        }
        let mut record = lock(&self.record);
        record.reads += 1;
        if record.reads <= NAMED_READS {
            drop(record);
            self.scope.flow.note_read(path);
            self.allow(
                Action::Read {
                    path: path.to_owned(),
                },
                permit.basis(),
            );
        } else if let Some((_, count)) = record.more_reads.get_mut(permit.root()) {
            *count += 1;
        } else {
            record
                .more_reads
                .insert(permit.root().to_owned(), (permit.basis(), 1));
        }
    }

    pub(super) fn take_effects(&self) -> Vec<Effect> {
        let EffectLog {
            mut effects,
            more_reads,
            ..
        } = std::mem::take(&mut *lock(&self.record));
        effects.extend(more_reads.into_iter().map(|(path, (by, count))| Effect {
            action: Action::ReadMore { path, count },
            verdict: Verdict::Allowed { by },
        }));
        effects
    }

    pub(super) fn can_run_again(&self) -> bool {
        !lock(&self.record).has_reached_out
    }

    /// Forgets an attempt that was rolled back. The marks that it brought stay.
    pub(super) fn start_again(&self) {
        *lock(&self.record) = EffectLog::default();
        lock(&self.images).clear();
        (self.clock).restart(Duration::from_secs_f64(self.limits().timeout_seconds));
    }

    /// Gets a yes or does not, and records which.
    pub async fn ask(&self, subject: Subject) -> bool {
        let _paused = (self.pause_clock(), self.jail_clock.pause());
        lock(&self.record).has_reached_out = true;
        let action = subject.action();
        let verdict = self
            .stop
            .run_until_cancelled(self.verdict_on(subject))
            .await
            .unwrap_or_else(|| Verdict::Refused {
                reason: "the call ended before the user answered".to_owned(),
                flag: None,
            });
        let effect = Effect { action, verdict };
        let allowed = effect.is_allowed();
        self.record(effect);
        allowed
    }

    /// For file operations, which run inline on the call's own thread.
    pub(super) fn ask_blocking(self: &Arc<Self>, subject: Subject) -> bool {
        let (sender, receiver) = std::sync::mpsc::channel();
        let gate = self.clone();
        tokio::spawn(async move { sender.send(gate.ask(subject).await) });
        receiver.recv().unwrap_or(false)
    }

    async fn verdict_on(&self, subject: Subject) -> Verdict {
        let _one_at_a_time = self.shared.asking.lock().await;
        let (flow, action, flag) = (&self.scope.flow, subject.action(), subject.flag());
        let can_stand = subject.grant().is_some();
        if can_stand && flow.has_standing_yes(&self.tool, &action) {
            return Verdict::Allowed {
                by: Basis::StandingYes,
            };
        }
        let stored = |flag: &String| lock(&self.record).stored.contains(flag);
        if let Some(flag) = flag.clone().filter(stored) {
            return Verdict::Allowed {
                by: Basis::Grant(flag),
            };
        }
        // One no holds for the rest of the call, so that a tool cannot wear the user down.
        let said_no = lock(&self.record).said_no;
        let question = Question {
            tool: self.tool.clone(),
            subject,
            marks: flow.marks(),
            read: flow.read(),
        };
        match if said_no {
            Answer::No
        } else {
            self.scope.approver.ask(&question).await
        } {
            // Only for this call: later ones read the stored grant, so that revoking it ends it.
            Answer::Always => {
                lock(&self.record).stored.extend(flag);
                Verdict::Allowed { by: Basis::Yes }
            }
            Answer::Conversation if can_stand => {
                flow.add_standing_yes(&self.tool, &action);
                Verdict::Allowed {
                    by: Basis::StandingYes,
                }
            }
            Answer::Once | Answer::Conversation => Verdict::Allowed { by: Basis::Yes },
            Answer::No => {
                lock(&self.record).said_no = true;
                Verdict::Refused {
                    reason: "the user said no".to_owned(),
                    flag: None,
                }
            }
            Answer::Nobody => Verdict::Unanswered { flag },
        }
    }

    pub(super) fn mark_private(&self) {
        self.scope.flow.mark(Marks::PRIVATE);
    }

    pub fn without_secrets(&self, text: String) -> String {
        self.shared.vault.redact_known(text)
    }

    /// Ends the call, whatever the tool does next. The first reason stands.
    pub fn cut_off(&self, status: Status, reason: String) -> io::Error {
        let (_, reason) = self.cut.get_or_init(|| (status, reason));
        self.stop.cancel();
        io::Error::other(reason.clone())
    }

    pub(super) fn over_limit(&self, what: &str, mib: u64, key: &str) -> io::Error {
        self.cut_off(
            Status::Limit,
            format!("{what} passed the limit of {mib} MiB (limits.{key})"),
        )
    }

    pub(super) fn cut(&self) -> Option<&(Status, String)> {
        self.cut.get()
    }

    /// Fails once the call must not go on.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.stop.is_cancelled() {
            Err(self.cut_off(Status::Trap, "the call was interrupted".to_owned()))
        } else if self.clock.left().is_zero() {
            let seconds = self.limits().timeout_seconds;
            Err(self.cut_off(
                Status::Timeout,
                format!("the call passed the time limit of {seconds} s (--timeout)"),
            ))
        } else {
            Ok(())
        }
    }

    /// Epochs stop a guest that spins. This stops one that waits in the host.
    pub(super) async fn stopped(&self) -> io::Error {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            self.stop
                .run_until_cancelled(tokio::time::sleep(self.clock.left()))
                .await;
        }
    }
}
