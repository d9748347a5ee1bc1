//! The `human-action` host interface.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::cells::{self, Impact};
use super::row::{Blocker, Category, Row};
use crate::message::Status;
use crate::tasks::markdown::words;
use crate::tasks::{Assignment, TaskStore, checked_text, clock, shorten};
use crate::tools::arguments;
use crate::trusted::sandbox::{HostCall, HostInterface, Scope};

const LINE_CHARS: usize = 500;
const MOST_WORKAROUNDS: usize = 10;
/// A call of one of these tools counts neither as trying a workaround nor as checking a fix.
const BOOKKEEPING: [&str; 7] = [
    "request_human_action",
    "resolve_human_action",
    "board",
    "memory",
    "skill_view",
    "skill_manage",
    "behaviour_adjustment",
];

pub struct HumanActions(pub Assignment);

#[derive(Deserialize)]
struct ActionRequest {
    action: String,
    category: Category,
    impact: Impact,
    tried: Vec<String>,
    repro: String,
    urgent: bool,
}

#[derive(Deserialize)]
struct Resolve {
    number: u32,
    evidence: String,
}

#[async_trait]
impl HostInterface for HumanActions {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let scope = call.gate.scope();
        let result = match call.function.as_str() {
            "request" => {
                // Time spent on paging does not count against the tool.
                let _paused = call.gate.pause_clock();
                self.request(arguments(&call)?, scope).await
            }
            "resolve" => self.resolve(arguments(&call)?, scope),
            other => return Err(format!("human-action has no function `{other}`")),
        };
        result.map_err(|error| format!("{error:#}"))
    }
}

impl HumanActions {
    async fn request(&self, request: ActionRequest, scope: &Scope) -> Result<String> {
        let (assignment, urgent) = (&self.0, request.urgent);
        let row = checked(request, scope, &assignment.store)?;
        let filed = assignment
            .store
            .with_actions(|ledger| assignment.file(ledger, row))?;
        let store = &assignment.store;
        let page = if urgent && !store.can_page() {
            Some("no_pager")
        } else if urgent && let Err(error) = store.send_pages().await {
            tracing::warn!("{error:#}");
            Some("failed")
        } else {
            None
        };
        let values = json!({ "number": filed.number, "is_new": filed.is_new, "page": page });
        store.reply("filed", values)
    }

    fn resolve(&self, Resolve { number, evidence }: Resolve, scope: &Scope) -> Result<String> {
        let evidence = checked_text("evidence", &evidence, LINE_CHARS)?;
        ensure!(
            !evidence.is_empty(),
            "`evidence` is empty; say what you ran and saw"
        );
        let reply = |what| self.0.store.reply(what, json!({ "number": number }));
        let id = self.0.store.with_actions(|ledger| {
            let today = clock::local(ledger.now).date();
            let row = ledger.find_open(number)?;
            let is_policy = row
                .blocker
                .as_ref()
                .is_some_and(|blocker| blocker.category == Category::Policy);
            ensure!(
                !is_policy && row.request.is_none(),
                reply("users_decision")?
            );
            ensure!(
                attempts(scope).any(|status| status == Status::Ok),
                reply("needs_check")?
            );
            row.marks = row.marks | scope.flow.marks();
            row.close(format!("Fixed {today}: {}", shorten(&evidence, 120)));
            Ok(row.id)
        })?;
        let mut filings = self.0.filings();
        filings.changed_something = true;
        filings.blockers.retain(|blocker| *blocker != id);
        reply("closed")
    }
}

fn checked(request: ActionRequest, scope: &Scope, store: &TaskStore) -> Result<Row> {
    let action = checked_text("action", &request.action, LINE_CHARS)?;
    ensure!(
        !cells::is_placeholder(&action),
        "`action` is empty; say what the user must do"
    );
    let repro = checked_text("repro", &request.repro, LINE_CHARS)?;
    ensure!(
        !repro.is_empty() && !repro.contains('\n'),
        "`repro` must be one line that shows the blocker"
    );
    ensure!(
        request.tried.len() <= MOST_WORKAROUNDS,
        "`tried` takes at most {MOST_WORKAROUNDS} workarounds"
    );
    let tried = request
        .tried
        .iter()
        .map(|text| checked_text("workaround", text, LINE_CHARS));
    let mut tried = tried.collect::<Result<Vec<_>>>()?;
    let mut seen = BTreeSet::from([Vec::new()]);
    tried.retain(|text| seen.insert(words(text)));

    if matches!(request.category, Category::Auth | Category::Infra) {
        if tried.len() < 2 {
            bail!(store.reply("needs_workarounds", json!({}))?);
        }
        if attempts(scope).next().is_none() {
            bail!(store.reply("needs_attempt", json!({}))?);
        }
    }
    Ok(Row {
        action,
        impact: request.impact,
        urgent: request.urgent,
        marks: scope.flow.marks(),
        blocker: Some(Blocker {
            category: request.category,
            tried,
            repro,
        }),
        ..Row::default()
    })
}

fn attempts(scope: &Scope) -> impl Iterator<Item = Status> {
    let attempts = scope.caller.attempts().into_iter();
    attempts
        .filter(|(tool, _)| !BOOKKEEPING.contains(&tool.as_str()))
        .map(|(_, status)| status)
}
