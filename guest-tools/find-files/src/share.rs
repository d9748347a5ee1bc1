//! Shares the files of a large tree with a twin, which searches its half on another core.

use std::io::{self, Read};
use std::time::Duration;

use guest_common::files::cannot;
use guest_common::text::add_note;

use crate::hotcell::run::twin;
use crate::part::Part;
use crate::search::Search;
use crate::walk::Walk;

/// So few files take less time than a twin takes to start.
const SEARCHED_ALONE: usize = 256;
/// It bounds the work that is lost when the page fills.
const BATCH: usize = 2560;

pub fn is_twin() -> bool {
    std::env::args().any(|argument| argument == "--twin")
}

pub fn search_tree(mut search: Search<'_>, mut walk: Walk) -> Result<String, String> {
    let mut all = match walk.is_single.then(|| walk.files().next()).flatten() {
        Some(path) => (search.only(&path)).map_err(cannot("search", walk.shown(&path)))?,
        None => search.each(walk.files().take(SEARCHED_ALONE), Duration::ZERO),
    };
    let mut next_batch = || Vec::from_iter(walk.files().take(BATCH));
    let mut batch = if all.is_full {
        Vec::new()
    } else {
        next_batch()
    };
    while !all.is_full && !batch.is_empty() {
        // This instance also walks on to the next batch, so it takes less of one that is not the last.
        let percent = if batch.len() == BATCH { 42 } else { 50 };
        let (own, others) = batch.split_at(batch.len() * percent / 100);
        let spent = all.parsing_time;
        let task = || format!("{}\0{}", spent.as_millis(), others.join("\0"));
        let has_twin = batch.len() >= SEARCHED_ALONE && twin::start(task().as_bytes());
        all.append(search.each(if has_twin { own } else { &batch }, spent));
        batch = next_batch();
        if has_twin {
            all.append(Part::decode(&twin::finish()).ok_or("half of the search was lost")?);
        }
    }
    for (reason, example) in &all.left_out {
        walk.left_out.add(*reason, example);
    }
    if all.is_full {
        let note = "There are more matches. Narrow `pattern`, `path` or `glob` for the rest.";
        add_note(&mut all.lines, note);
    }
    Ok(walk.finish(all.lines, "No matches."))
}

/// Its stdin holds the time that parsing has taken so far and then its files, with a NUL between.
pub fn search_as_twin(mut search: Search<'_>) -> Result<String, String> {
    let mut task = String::new();
    (io::stdin().read_to_string(&mut task)).map_err(|error| error.to_string())?;
    let mut fields = task.split('\0');
    let millis = fields.next().and_then(|millis| millis.parse().ok());
    let spent = Duration::from_millis(millis.ok_or("a twin needs its files")?);
    Ok(search.each(fields, spent).encode())
}
