//! Keeps the agent's own skills few and broad. It archives, and never deletes.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use crate::learning::skills::{check_name, own_files};
use crate::learning::store::ItemFiles;
use crate::learning::{
    Actor, ChangeState, Learning, LearningStore, Operation, Provenance, Skill, SkillPlace, utility,
};
use crate::message::{Envelope, Part, Status};
use crate::model::Model;
use crate::trusted::policy::Marks;

#[derive(Deserialize)]
struct Umbrella {
    name: String,
    description: String,
    body: String,
    absorbs: Vec<String>,
}

struct Curator<'a> {
    learning: &'a Learning,
    store: LearningStore,
    is_dry_run: bool,
    done: Vec<String>,
}

impl Learning {
    /// Returns what it did or, in a dry run, would do. Without a model it only archives.
    pub async fn curate(&self, model: Option<&dyn Model>, is_dry_run: bool) -> Result<Vec<String>> {
        let mut curator = Curator {
            learning: self,
            store: self.store()?,
            is_dry_run,
            done: Vec::new(),
        };
        let mut gone = curator.archive_unused()?;
        let Some(model) = model else {
            return Ok(curator.done);
        };
        // Trusted skills are merged first and on their own, so that the result is trusted too.
        for newcomers in [SkillPlace::User, SkillPlace::Unreviewed] {
            let mut skills = curator.candidates()?;
            skills.retain(|skill| {
                !gone.contains(&skill.folder)
                    && [SkillPlace::User, newcomers].contains(&skill.place)
            });
            if skills.len() > 1 && skills.iter().any(|skill| skill.place == newcomers) {
                gone.extend(curator.merge(model, skills).await?);
            }
        }
        Ok(curator.done)
    }
}

impl Curator<'_> {
    /// A trusted skill with a change waiting for review is left until that is settled.
    fn candidates(&self) -> Result<Vec<Skill>> {
        let catalog = self.learning.skills(&self.store)?;
        let mut candidates = Vec::new();
        for skill in catalog.trusted.into_iter().chain(catalog.unreviewed) {
            let has_one_version = match skill.place {
                SkillPlace::Unreviewed => !self.store.path(&skill.folder).exists(),
                _ => self.store.draft(&skill.folder)?.is_none(),
            };
            if has_one_version
                && !self.store.is_pinned(&skill)?
                && self.store.is_agent_written(&skill)?
            {
                candidates.push(skill);
            }
        }
        Ok(candidates)
    }

    fn archive_unused(&mut self) -> Result<Vec<String>> {
        let days = self.learning.settings.learning.archive_after_days;
        if days == 0 {
            return Ok(Vec::new());
        }
        let long = SignedDuration::from_hours(i64::from(days) * 24);
        let origin = self.store.origin(Actor::Curator, None, Marks::NONE);
        let mut archived = Vec::new();
        for skill in self.candidates()? {
            if self
                .store
                .last_used(&skill)?
                .is_some_and(|at| Timestamp::now().duration_since(at) >= long)
            {
                self.archive(&skill, &origin)?;
                self.done
                    .push(format!("archive {}, unused for {days} days", skill.name));
                archived.push(skill.folder);
            }
        }
        Ok(archived)
    }

    fn archive(&self, skill: &Skill, origin: &Provenance) -> Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        if let Some(draft) = self
            .store
            .draft(&skill.folder)?
            .filter(|_| skill.place == SkillPlace::Unreviewed)
        {
            return self.store.set_aside(draft.id, ChangeState::Archived);
        }
        let archive =
            |files: &mut ItemFiles| Operation::Archive.apply(&skill.name, &skill.folder, files);
        self.store
            .edit(&skill.folder, "archive", origin, archive)
            .map(drop)
    }

    /// Returns the folders of the skills that were merged into broader ones.
    async fn merge(&mut self, model: &dyn Model, mut skills: Vec<Skill>) -> Result<Vec<String>> {
        // A skill is shown whole or not at all, since a merge of half of it would lose the rest.
        skills.sort_by_key(|skill| skill.text.len());
        let mut size = 0;
        skills.retain(|skill| {
            size += skill.text.len();
            size <= utility::room(model)
        });
        let (mut marks, mut parts) = (Marks::NONE, Vec::new());
        for skill in &skills {
            marks = marks | self.store.skill_origin(skill, &skill.text)?.marks();
            parts.push(Part::Data(Envelope::new("skill", Status::Ok, &skill.text)));
        }
        let reply = utility::ask(model, &self.learning.render("curate", json!({}))?, parts).await?;
        let mut absorbed = Vec::new();
        for umbrella in utility::json_list::<Umbrella>(&reply)? {
            // The user may have pinned or edited a skill while the model was writing.
            let now = self.candidates()?;
            let is_unchanged = |skill: &Skill| {
                now.iter()
                    .any(|found| (&found.text, found.place) == (&skill.text, skill.place))
            };
            skills.retain(|skill| is_unchanged(skill) && !absorbed.contains(&skill.folder));
            match self.raise(&umbrella, &skills, marks) {
                Ok(folders) => absorbed.extend(folders),
                Err(error) => self.done.push(format!("skip a merge: {error:#}")),
            }
        }
        Ok(absorbed)
    }

    fn raise(
        &mut self,
        umbrella: &Umbrella,
        skills: &[Skill],
        mut marks: Marks,
    ) -> Result<Vec<String>> {
        let name = check_name(&umbrella.name)?;
        let sources: Vec<&Skill> = skills
            .iter()
            .filter(|skill| umbrella.absorbs.contains(&skill.name) || skill.name == name)
            .collect();
        let is_source = |name: &str| sources.iter().any(|skill| skill.name == name);
        ensure!(
            umbrella.absorbs.iter().all(|name| is_source(name)),
            "it takes in a skill that the curator may not touch"
        );
        ensure!(sources.len() > 1, "it takes in fewer than two skills");
        let is_taken = self.learning.skills(&self.store)?.named(name).is_ok();
        ensure!(is_source(name) || !is_taken, "its name is another skill's");

        let folder = format!("skills/{name}");
        let others = || sources.iter().filter(|skill| skill.name != name);
        let mut references = ItemFiles::new();
        for skill in others() {
            for (file, text) in own_files(&self.store, skill)? {
                marks = marks | self.store.skill_origin(skill, &text)?.marks();
                if file != "SKILL.md" {
                    references.insert(format!("{folder}/{}/{file}", skill.name), text);
                }
            }
        }
        let origin = self.store.origin(Actor::Curator, None, marks);
        let (description, content) = (Some(&*umbrella.description), &*umbrella.body);
        let operation = match is_source(name) {
            true => Operation::Edit {
                description,
                content,
            },
            false => Operation::Create {
                description,
                content,
            },
        };
        if !self.is_dry_run {
            let write = |files: &mut ItemFiles| {
                operation.apply(name, &folder, files)?;
                files.extend(references);
                Ok(())
            };
            self.store
                .edit(&folder, "merge", &origin, write)
                .with_context(|| name.to_owned())?;
        }
        others().try_for_each(|skill| self.archive(skill, &origin))?;
        let names: Vec<&str> = others().map(|skill| skill.name.as_str()).collect();
        let trust = if marks.untrusted { " (unreviewed)" } else { "" };
        self.done
            .push(format!("merge {} into {name}{trust}", names.join(", ")));
        Ok(others().map(|skill| skill.folder.clone()).collect())
    }
}
