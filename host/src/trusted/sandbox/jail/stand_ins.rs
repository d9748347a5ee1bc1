//! A hidden file that git tracks is shown as the index has it. Otherwise git would take it for
//! deleted, and commit that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::OFlags;

use crate::trusted::sandbox::files::index_of;
use crate::trusted::sandbox::journal::{GitIndex, Staged};
use crate::trusted::sandbox::no_links;

/// By checkout.
pub type StandIns = BTreeMap<PathBuf, Vec<Staged>>;

pub fn find(root: &Path, masked: &BTreeSet<PathBuf>) -> StandIns {
    let mut checkouts = BTreeSet::new();
    for path in masked {
        let mut above = path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(root));
        checkouts.extend(above.find(|folder| folder.join(".git").exists()));
    }
    let tracked_in = |checkout: &Path| {
        // By bytes, since an index can be large and comparing paths by their names is slow.
        let inside = masked
            .iter()
            .filter_map(|it| it.strip_prefix(checkout).ok());
        let hidden = BTreeSet::from_iter(inside.map(|name| name.as_os_str().as_encoded_bytes()));
        let is_hidden = |name: &[u8]| {
            let mut ends =
                (0..=name.len()).filter(|end| name.get(*end).is_none_or(|it| *it == b'/'));
            ends.any(|end| hidden.contains(&name[..end]))
        };
        let index = no_links::open(&index_of(checkout), OFlags::RDONLY).ok()?;
        let GitIndex(mut tracked) = GitIndex::part_of(&index, is_hidden)?;
        tracked.retain(|staged| checkout.join(&staged.name).to_str().is_some());
        (!tracked.is_empty()).then(|| (checkout.to_owned(), tracked))
    };
    checkouts.into_iter().filter_map(tracked_in).collect()
}

/// Runs in the jail, under its limits, since the repository may be an attacker's.
pub fn write(checkout: &Path, files: &[Staged], env: &BTreeMap<String, String>) -> io::Result<()> {
    let mut git = (Command::new("git")
        .args(["cat-file", "--batch"])
        .current_dir(checkout)
        .envs(env))
    .stdin(Stdio::piped())
    .stdout(Stdio::piped())
    .stderr(Stdio::null())
    .spawn()?;
    let (mut asks, answers) = git
        .stdin
        .take()
        .zip(git.stdout.take())
        .ok_or(io::ErrorKind::BrokenPipe)?;
    let mut answers = BufReader::new(answers);
    for staged in files {
        let (path, mut heading) = (checkout.join(&staged.name), String::new());
        writeln!(asks, "{}", hex::encode(&staged.hash))?;
        answers.read_line(&mut heading)?;
        let Some(Ok(length)) = heading.trim_end().rsplit(' ').next().map(str::parse::<u64>) else {
            continue;
        };
        let mut content = Vec::new();
        answers.by_ref().take(length).read_to_end(&mut content)?;
        answers.skip_until(b'\n')?;
        fs::create_dir_all(path.parent().unwrap_or(checkout))?;
        if staged.is_link() {
            symlink(&*String::from_utf8_lossy(&content), path)?;
        } else {
            fs::write(&path, content)?;
            fs::set_permissions(path, Permissions::from_mode(staged.mode & 0o777))?;
        }
    }
    drop(asks);
    git.wait().map(drop)
}
