//! Sets a jailed program's changes against what is on the disk by now.

use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::fs::{FileType, Stat};

use super::builds::build_folder;
use super::{Judged, LayerChange, Made};
use crate::trusted::sandbox::files::protected::digest;
use crate::trusted::sandbox::journal::{GitIndex, Time, changed_at};
use crate::trusted::sandbox::no_links::kind;

/// overlayfs copies a file into the layer as soon as it is opened for writing, or linked to.
pub(super) fn changes_nothing(one: &Judged) -> io::Result<bool> {
    let LayerChange { path, old, new, .. } = one.change;
    let (Some(old), Some(Made { source, stat })) = (old, new) else {
        return Ok(false);
    };
    if one.is_git_data
        && let (Some(old), Some(new)) = (GitIndex::read(path), GitIndex::read(source))
    {
        return Ok(old == new);
    }
    if old.st_mode != stat.st_mode {
        return Ok(false);
    }
    if kind(old) == FileType::Symlink {
        return Ok(path.read_link()? == source.read_link()?);
    }
    // Builds go by times, but a new time alone is not worth a question or a copy of git's data.
    let time_counts = !one.is_git_data && !one.permit.protected;
    let time = |it: &Stat| (it.st_mtime, it.st_mtime_nsec);
    let looks_the_same = old.st_size == stat.st_size && (time(old) == time(stat) || !time_counts);
    Ok(looks_the_same && (one.was_built || digest(path)? == digest(source)?))
}

/// An editor often builds in the background. That costs a command only its changes in that build's
/// folder. Any other path that has changed under it costs it all.
pub(super) fn drop_what_others_changed(
    judged: &mut Vec<Judged>,
    started: Time,
) -> Result<Vec<String>> {
    // Some file systems keep whole seconds.
    let is_newer = |time: Time| time > started || time == (started.0, 0);
    let mut lost = Vec::<&Path>::new();
    for one in judged.iter().filter(|one| !one.change.is_old_the_same) {
        let LayerChange { path, old, .. } = one.change;
        if one.change.has_vanished || old.is_some_and(|old| is_newer(changed_at(&old))) {
            match build_folder(one.permit.root(), path).filter(|_| one.is_built) {
                Some(folder) => lost.extend((!lost.contains(&folder)).then_some(folder)),
                None => bail!(
                    "another call or program changed {} while it ran",
                    path.display()
                ),
            }
        }
    }
    let is_lost = |path: &Path| lost.iter().any(|folder| path.starts_with(folder));
    judged.retain(|one| !(one.is_built && is_lost(&one.change.path)));
    let remark = |folder: &&Path| {
        let folder = folder.display();
        format!("Another program wrote in {folder} meanwhile, so the changes there are not kept")
    };
    Ok(lost.iter().map(remark).collect())
}
