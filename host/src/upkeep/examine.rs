//! Reads everything that is stored of a workspace, for `hotcell doctor`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::paths_in;
use crate::config::Home;
use crate::conversation::Conversation;
use crate::trusted::damage::{COMPILED_SUFFIX, DAMAGED, has_sound_checksum, notify, set_aside};
use crate::trusted::sandbox::Journals;

/// Each finding says what is damaged and how to go on. Damaged journals and code are set aside.
pub fn examine(home: &Home, workspace: &Path, journals: &Journals) -> Result<Vec<String>> {
    let is_finding = |notice: &String| notice.contains(DAMAGED) || notice.starts_with("Cannot");
    let (mut findings, others): (Vec<_>, _) = journals.recover()?.into_iter().partition(is_finding);
    others.iter().for_each(|notice| notify(notice));
    let store = home.workspace_data(workspace);
    for call in journals.finished_calls()? {
        let conversation = call.parent().and_then(Path::file_name).unwrap_or_default();
        let found = journals.checked(&call).and_then(|log| {
            // One that was set aside has been reported, and is listed from then on.
            let gone = log.entries().find(|entry| log.lacks_original_of(entry));
            match gone.filter(|_| paths_in(&store.join(DAMAGED)).is_empty()) {
                Some(entry) => bail!(
                    "the original of {} is gone; `hotcell undo --force` takes back the rest",
                    journals.shown(entry.paths()[0])
                ),
                None => Ok(()),
            }
        });
        let conversation = conversation.display();
        findings.extend(
            found
                .err()
                .map(|it| format!("In conversation {conversation}, {it:#}.")),
        );
    }
    for file in paths_in(&store.join("conversations")) {
        let id = file.file_stem().unwrap_or_default().to_string_lossy();
        let salvaged = Conversation::salvage(home, workspace, &id).unwrap_or_default();
        findings.extend(salvaged.damage.first().map(|damage| {
            format!(
                "{damage}. It cannot be resumed, but `hotcell log {id}` and `hotcell undo {id}` \
                 work. Move the file away when you are done with it."
            )
        }));
    }
    for file in paths_in(&home.cache.join("compiled")) {
        if file.to_string_lossy().ends_with(COMPILED_SUFFIX) && !has_sound_checksum(&file)? {
            let kept = set_aside(&file, &home.cache)?;
            let kept = kept.display();
            findings.push(format!(
                "Compiled code was damaged, and will be compiled again: {kept}"
            ));
        }
    }
    Ok(findings)
}

/// What has been set aside, and not yet deleted by the user.
pub fn set_aside_earlier(home: &Home, workspace: &Path) -> Vec<PathBuf> {
    let stores = [&home.data, &home.workspace_data(workspace), &home.cache];
    Vec::from_iter(
        stores
            .iter()
            .flat_map(|store| paths_in(&store.join(DAMAGED))),
    )
}
