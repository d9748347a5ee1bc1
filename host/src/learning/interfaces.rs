//! Serves `memory`, `skills` and `behaviour` to the components that import them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::skills::Operation;
use super::{
    Actor, Change, ChangeState, Learning, LearningStore, Note, Provenance, SearchBy, Skill,
    SkillPlace, lines,
};
use crate::message::{Origin, Text};
use crate::model::Model;
use crate::tools;
use crate::trusted::sandbox::{Gate, HostCall, HostInterface, Interfaces};
use crate::trusted::sync::lock;

const SEARCH_RESULTS: usize = 10;

struct LearningInterface {
    learning: Learning,
    /// This is `None` when no agent of hotcell's makes the calls.
    model: Option<Arc<dyn Model>>,
    actor: Actor,
    /// The folders of the skills that have been viewed.
    viewed: Mutex<HashSet<String>>,
}

/// The parameters of all the interfaces' functions. A call fills in only those of its own function.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LearningArguments {
    target: Option<Note>,
    query: String,
    adjustments: String,
    name: String,
    description: Option<String>,
    file: Option<String>,
    content: Option<String>,
    old: Option<String>,
    new: String,
}

impl Learning {
    pub fn interfaces(&self, model: Option<Arc<dyn Model>>, actor: Actor) -> Interfaces {
        let learning = self.clone();
        let served: Arc<dyn HostInterface> = Arc::new(LearningInterface {
            learning,
            model,
            actor,
            viewed: Mutex::default(),
        });
        ["memory", "skills", "behaviour"]
            .map(|name| (name.to_owned(), served.clone()))
            .into()
    }
}

#[async_trait]
impl HostInterface for LearningInterface {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let arguments: LearningArguments = tools::arguments(&call)?;
        let result = match call.function.as_str() {
            "adjust" => self.adjust(&arguments.adjustments, &call.gate).await,
            function => self.serve(function, &arguments, &call.gate),
        };
        result.map_err(|error| format!("{error:#}"))
    }
}

impl LearningInterface {
    fn origin(&self, store: &LearningStore, gate: &Gate) -> Provenance {
        let marks = gate.scope().flow.marks();
        store.origin(self.actor, Some(&gate.scope().turn.conversation), marks)
    }

    fn serve(&self, function: &str, arguments: &LearningArguments, gate: &Gate) -> Result<String> {
        let store = self.learning.store()?;
        let origin = self.origin(&store, gate);
        let LearningArguments { name, new, .. } = arguments;
        let [description, file, content, old] = [
            &arguments.description,
            &arguments.file,
            &arguments.content,
            &arguments.old,
        ]
        .map(Option::as_deref);
        if let Some(note) = arguments.target {
            let changed = self.learning.change_line(note, old, content, &origin);
            let change = changed.as_ref().ok().and_then(Option::as_ref);
            // `old` may be a part of its line, and the model must learn that the rest went too.
            let mut replaced = removed_lines(change, note);
            replaced.retain(|line| Some(*line) != old);
            // This and a refusal quote the file, so the conversation takes on the file's marks.
            if changed.is_err() || !replaced.is_empty() {
                let quoted = store.note(note)? + "\n" + &replaced.join("\n");
                let marks = store.marks_of(note.file(), &quoted)?;
                let drafted = change.map_or(marks, |change| change.origin.marks);
                gate.scope().flow.take_in(Origin::Stored(marks | drafted));
            }
            let outcome = self.outcome(change, &replaced, None);
            return changed.and(outcome);
        }
        let (content, old) = (content.unwrap_or_default(), old.unwrap_or_default());
        let operation = match (function, file) {
            ("search", _) => return self.search(&store, &arguments.query, gate),
            ("view", _) => return self.view(&store, name, file, gate),
            ("create", _) => Operation::Create {
                description,
                content,
            },
            ("edit", _) => Operation::Edit {
                description,
                content,
            },
            ("patch", _) => Operation::Patch { file, old, new },
            ("delete", _) => Operation::Delete,
            ("write-file", Some(file)) => Operation::WriteFile { file, content },
            ("remove-file", Some(file)) => Operation::RemoveFile { file },
            _ => bail!("the host has no function `{function}`"),
        };
        if self.actor == Actor::Review && !matches!(operation, Operation::Create { .. }) {
            let catalog = self.learning.skills(&store)?;
            let (trusted, unreviewed) = catalog.named(name)?;
            let is_viewed = |skill: &Skill| lock(&self.viewed).contains(&skill.folder);
            if !trusted.or(unreviewed).is_some_and(is_viewed) {
                bail!(self.learning.render("view-first", json!({}))?);
            }
        }
        self.outcome(
            self.learning
                .change_skill(name, operation, &origin)?
                .as_ref(),
            &[],
            None,
        )
    }

    fn search(&self, store: &LearningStore, query: &str, gate: &Gate) -> Result<String> {
        let entries = store.search(&self.learning.query(query, SearchBy::Both), SEARCH_RESULTS)?;
        let lines = store.search_notes(query)?;
        let origins = entries.iter().map(|entry| &entry.origin);
        for origin in origins.chain(lines.iter().filter_map(|line| line.origin.as_ref())) {
            gate.scope().flow.take_in(Origin::Stored(origin.marks));
        }
        let values = json!({"lines": lines, "entries": self.learning.quote(&entries)?});
        self.learning.render("found", values)
    }

    fn view(
        &self,
        store: &LearningStore,
        name: &str,
        file: Option<&str>,
        gate: &Gate,
    ) -> Result<String> {
        let catalog = self.learning.skills(store)?;
        let (trusted, unreviewed) = catalog.named(name)?;
        let scope = gate.scope();
        let read = |skill: &Skill, file: &str| {
            let text = self.learning.skill_file(store, skill, file)?;
            scope.flow.take_in(store.skill_origin(skill, &text)?);
            if skill.place == SkillPlace::Workspace && text != skill.text {
                scope
                    .flow
                    .note_read(&scope.workspace.join(&skill.folder).join(file));
            }
            if file == "SKILL.md" {
                lock(&self.viewed).insert(skill.folder.clone());
            }
            // A background review views skills only to judge them, which does not count as use.
            if self.actor == Actor::Agent {
                store.note_use(&skill.folder)?;
            }
            anyhow::Ok(text)
        };
        if let Some(file) = file.filter(|file| !file.is_empty() && *file != "SKILL.md") {
            let versions = trusted.into_iter().chain(unreviewed);
            let texts = versions.map(|skill| read(skill, file));
            return texts
                .reduce(Result::or)
                .unwrap_or_else(|| Err(anyhow!("there is no skill `{name}`")));
        }
        let describe = |skill: &Skill| {
            read(skill, "SKILL.md")?;
            let (files, folder) = (
                self.learning.skill_files(store, skill)?,
                store.path(&skill.folder),
            );
            let folder = folder.canonicalize().unwrap_or(folder);
            let values = json!({"skill": skill, "body": skill.body(), "files": files, "user_folder": folder.to_string_lossy()});
            self.learning.render("skill", values)
        };
        let (mut trusted, unreviewed) = (
            trusted.map(describe).transpose()?,
            unreviewed.map(describe).transpose()?,
        );
        let is_delivered = self.model.is_some() && trusted.is_some();
        if let Some(text) = trusted.take_if(|_| is_delivered) {
            scope.caller.deliver(Text::host(&text));
        }
        let values =
            json!({"is_delivered": is_delivered, "trusted": trusted, "unreviewed": unreviewed});
        self.learning.render("skill-result", values)
    }

    async fn adjust(&self, adjustments: &str, gate: &Gate) -> Result<String> {
        let origin = self.origin(&self.learning.store()?, gate);
        let _waiting = gate.pause_clock();
        let adjusting = self
            .learning
            .adjust_rules(adjustments, self.model.as_ref(), &origin);
        let Some(adjusted) = gate
            .stop_token()
            .run_until_cancelled(adjusting)
            .await
            .transpose()?
        else {
            bail!("interrupted; the rules are as they were");
        };
        let replaced = removed_lines(adjusted.change.as_ref(), Note::Rules);
        self.outcome(
            adjusted.change.as_ref(),
            &replaced,
            adjusted.appended_because,
        )
    }

    fn outcome(
        &self,
        change: Option<&Change>,
        replaced: &[&str],
        appended_because: Option<String>,
    ) -> Result<String> {
        let values = json!({
            "change": change,
            "is_unreviewed": change.is_some_and(|change| change.state == ChangeState::Unreviewed),
            "replaced": replaced,
            "appended_because": appended_because,
        });
        self.learning.render("saved", values)
    }
}

fn removed_lines(change: Option<&Change>, note: Note) -> Vec<&str> {
    let edit = change.and_then(|change| change.at(note.file()));
    let (before, after) = edit.unwrap_or_default();
    lines::missing(before.unwrap_or_default(), after.unwrap_or_default())
}
