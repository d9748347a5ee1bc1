//! Behaviour rules. A model merges a change into them, and the host checks the merge.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::search::words::overlap;
use super::{Change, Learning, Note, Provenance, lines, mistake, utility};
use crate::message::{Origin, Text};
use crate::model::Model;

pub struct Adjusted {
    pub change: Option<Change>,
    /// Why the merge was not used.
    pub appended_because: Option<String>,
}

impl Learning {
    pub(super) async fn adjust_rules(
        &self,
        adjustments: &str,
        main: Option<&Arc<dyn Model>>,
        origin: &Provenance,
    ) -> Result<Adjusted> {
        let wording: Vec<String> = lines::entries(adjustments)
            .into_iter()
            .map(lines::one_line)
            .collect();
        let wording: Vec<&str> = wording.iter().map(String::as_str).collect();
        let cap = self.cap(Note::Rules);
        if wording.is_empty() || adjustments.chars().count() > cap {
            return Err(mistake(format!(
                "`adjustments` takes 1 to {cap} characters"
            )));
        }
        let file = Note::Rules.file();
        let mut files = self.store()?.working_copy(file, origin.marks)?;
        let before = files.remove(file).unwrap_or_default();
        let merged = self.merge(&before, &wording, main, origin).await;
        // Another process may have changed the rules while the model wrote.
        let change = self.rewrite(Note::Rules, "adjust", origin, |now| {
            Ok(match &merged {
                Ok(merged) => lines::carry(&before, merged, now),
                Err(_) => lines::splice(now, &[], &wording),
            })
        })?;
        Ok(Adjusted {
            change,
            appended_because: merged.err().map(|error| format!("{error:#}")),
        })
    }

    async fn merge(
        &self,
        rules: &str,
        wording: &[&str],
        main: Option<&Arc<dyn Model>>,
        origin: &Provenance,
    ) -> Result<String> {
        let model = self.utility_model(main).await?;
        let model = model.context("there is no model to merge it")?;
        let system = self.render("merge-rules", json!({"cap": self.cap(Note::Rules)}))?;
        let request = self.render(
            "merge-rules-request",
            json!({"rules": rules, "adjustments": wording}),
        )?;
        let request = Text::stored(Origin::Stored(origin.marks), "behaviour", &request);
        let reply = utility::ask(&*model, &system, vec![request.part().clone()]).await?;
        // Anything but the list is the model's chatter.
        let list = reply
            .lines()
            .filter(|line| line.trim_start().starts_with(['-', '*']));
        let list = list.filter(|line| line.chars().any(char::is_alphanumeric));
        let merged = list.collect::<Vec<_>>().join("\n");
        check(rules, wording, &merged)?;
        Ok(merged)
    }
}

fn check(rules: &str, wording: &[&str], merged: &str) -> Result<()> {
    ensure!(!merged.is_empty(), "the merge was empty");
    let keys = |entries: &[&str]| -> HashSet<String> {
        entries.iter().map(|entry| lines::key(entry)).collect()
    };
    let kept = keys(&lines::entries(merged));
    let is_kept = |rule: &str| kept.contains(&lines::key(rule));
    ensure!(
        wording.iter().all(|line| is_kept(line)),
        "the merge lost the user's wording"
    );
    for rule in lines::entries(rules) {
        let is_about_it = |line: &&str| overlap(rule, line) >= 0.5 && overlap(line, rule) >= 0.3;
        ensure!(
            is_kept(rule) || wording.iter().any(is_about_it),
            "the merge lost an unrelated rule"
        );
    }
    let given = &keys(&lines::entries(rules)) | &keys(wording);
    ensure!(kept.is_subset(&given), "the merge made up a rule");
    Ok(())
}
