//! `hotcell memory`.

use std::io::{read_to_string, stdin};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{history, notes, say, say_changed};
use crate::cli::terminal;
use crate::config::UsageError;
use crate::learning::{Forgotten, Learning, MemoryEntry, Note, NoteLine, Query, STORE, SearchBy};
use crate::wording::learned;

const SHOWN: usize = 20;
const LISTED: u32 = 100;

#[derive(clap::Subcommand)]
pub enum MemoryCommand {
    /// List USER.md, MEMORY.md and the newest entries of the searchable store
    #[command(
        after_help = "Examples:\n  hotcell memory list\n  hotcell memory list --strategy preferences --json"
    )]
    List(MemoryListing),
    /// Add an entry to the searchable store, for this workspace
    #[command(
        after_help = "Examples:\n  hotcell memory add 'Staging runs on port 5433'\n  hotcell memory add --user --strategy preferences 'Use tabs in Go'\n  hotcell memory add - < facts.txt"
    )]
    Add {
        /// The text, or - for one entry a line from stdin
        text: String,
        /// It is the user's, and holds in every workspace
        #[arg(long, alias = "global")]
        user: bool,
        /// The strategy that it belongs to
        #[arg(long, value_name = "NAME", default_value = "facts")]
        strategy: String,
        /// Add it to USER.md or MEMORY.md instead
        #[arg(long, value_name = "user|memory", value_parser = file, conflicts_with_all = ["user", "strategy"])]
        file: Option<Note>,
    },
    /// Search what is remembered, and past conversations
    #[command(after_help = "Examples:\n  hotcell memory search staging port")]
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many to show
        #[arg(long, value_name = "N", default_value_t = SHOWN)]
        limit: usize,
    },
    /// Show what would ride with a first message
    #[command(after_help = "Examples:\n  hotcell memory recall 'How do I deploy to staging?'")]
    Recall {
        /// The message, or - for one a line from stdin
        message: String,
        /// What to go by, once `hotcell setup recall` has run
        #[arg(long, value_name = "words|meaning|both", value_parser = search_by, default_value = "both")]
        by: SearchBy,
    },
    /// Wait until every entry can be found by its meaning
    #[command(after_help = "Examples:\n  hotcell setup recall\n  hotcell memory embed")]
    Embed {
        #[arg(long, hide = true)]
        in_background: bool,
    },
    /// Reword an entry, or open USER.md or MEMORY.md in $EDITOR
    #[command(
        after_help = "Examples:\n  hotcell memory edit 12 'Staging runs on port 5434'\n  hotcell memory edit user"
    )]
    Edit {
        /// An entry's number, user or memory
        which: String,
        /// The entry's new text [default: open $EDITOR]
        text: Option<String>,
    },
    /// Remove an entry, or a line of USER.md or MEMORY.md
    #[command(
        alias = "remove",
        after_help = "Examples:\n  hotcell memory forget 12\n  hotcell memory forget 'lives in Oslo'"
    )]
    Forget {
        /// An entry's number, or words that only one entry or line holds
        which: String,
    },
    #[command(flatten)]
    Past(history::HistoryCommand),
}

impl MemoryCommand {
    pub fn may_add(&self) -> bool {
        matches!(self, Self::Add { .. } | Self::Edit { .. } | Self::Past(_))
    }
}

#[derive(Default, clap::Args)]
pub struct MemoryListing {
    /// Only this strategy's entries
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Those of other workspaces too
    #[arg(long)]
    all: bool,
    /// How many entries [default: 100, or with --json all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

pub fn run(command: Option<MemoryCommand>, learning: &Learning, json: bool) -> Result<()> {
    let store = learning.store()?;
    match command.unwrap_or(MemoryCommand::List(MemoryListing::default())) {
        MemoryCommand::List(listing) => list(learning, &listing, json),
        MemoryCommand::Add {
            text,
            file: Some(note),
            ..
        } => {
            let change = match text.as_str() {
                "-" => learning.add_lines(note, &read_stdin()?),
                text => learning.change_line(note, None, Some(text), &store.by_user()),
            };
            say_changed(json, change?)
        }
        MemoryCommand::Add {
            text,
            user,
            strategy,
            ..
        } => add(learning, &text, user, &strategy, json),
        MemoryCommand::Search { words, limit } => search(learning, &words.join(" "), limit, json),
        MemoryCommand::Recall { message, by } if message == "-" => {
            (read_stdin()?.lines()).try_for_each(|line| recall(learning, line, by, json))
        }
        MemoryCommand::Recall { message, by } => recall(learning, &message, by, json),
        MemoryCommand::Embed { in_background } => {
            if in_background {
                // It is only slower for yielding to others, so a refusal does no harm.
                let _ = rustix::process::nice(10);
            }
            let count = learning.embed_entries(!in_background)?;
            say(json, json!({"count": count}), "Every entry has its vector.")
        }
        MemoryCommand::Edit { which, text } => match (which.parse(), text) {
            (Ok(id), Some(text)) => say_changed(json, Some(store.reword(id, &text)?)),
            (Ok(id), None) => {
                let before = store.entry(id)?.text;
                let reword = |text: &str| {
                    (text.trim() != before)
                        .then(|| store.reword(id, text))
                        .transpose()
                };
                say_changed(json, notes::in_editor(&before, reword)?)
            }
            (Err(_), None) => notes::edit(learning, file(&which).map_err(UsageError)?, json),
            (Err(_), Some(_)) => bail!(UsageError(format!("`{which}` is not an entry's number"))),
        },
        MemoryCommand::Forget { which } => forget(learning, &which, json),
        MemoryCommand::Past(command) => history::run(
            command,
            &store,
            &[STORE, Note::User.file(), Note::Memory.file()],
            json,
        ),
    }
}

fn file(name: &str) -> Result<Note, String> {
    match name.to_lowercase().trim_end_matches(".md") {
        "user" => Ok(Note::User),
        "memory" => Ok(Note::Memory),
        _ => Err(format!("`{name}` is neither user nor memory")),
    }
}

fn search_by(name: &str) -> Result<SearchBy, String> {
    match name {
        "words" => Ok(SearchBy::Words),
        "meaning" => Ok(SearchBy::Meaning),
        "both" => Ok(SearchBy::Both),
        _ => Err("write words, meaning or both".into()),
    }
}

fn read_stdin() -> Result<String> {
    let text = read_to_string(stdin()).context(UsageError("cannot read stdin".into()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn list(learning: &Learning, listing: &MemoryListing, json: bool) -> Result<()> {
    let store = learning.store()?;
    let mut lines = Vec::new();
    if listing.strategy.is_none() {
        lines = store.lines(Note::User)?;
        lines.append(&mut store.lines(Note::Memory)?);
    }
    let limit = listing
        .limit
        .unwrap_or(if json { u32::MAX } else { LISTED });
    let entries = store.entries(listing.strategy.as_deref(), listing.all, limit)?;
    show(&lines, &entries, json)?;
    if entries.len() == limit as usize && listing.limit.is_none() {
        terminal::aside(format!("These are the newest {limit}; --limit shows more."));
    }
    Ok(())
}

fn search(learning: &Learning, words: &str, limit: usize, json: bool) -> Result<()> {
    let store = learning.store()?;
    show(
        &store.search_notes(words)?,
        &store.search(&query(learning, words, SearchBy::Both), limit)?,
        json,
    )
}

fn recall(learning: &Learning, message: &str, by: SearchBy, json: bool) -> Result<()> {
    if by == SearchBy::Meaning && learning.embedding_model().is_none() {
        bail!(UsageError(
            "--by meaning needs `hotcell setup recall`".into()
        ));
    }
    let start = Instant::now();
    let query = query(learning, message, by);
    let entries = learning.recall(&learning.store()?, &query, true)?.entries;
    let millis = start.elapsed().as_secs_f64() * 1000.0;
    match json {
        true => terminal::print_json(&json!({"millis": millis, "entries": entries})),
        false => show(&[], &entries, false),
    }
}

fn query<'a>(learning: &Learning, text: &'a str, by: SearchBy) -> Query<'a> {
    let query = learning.query(text, by);
    query.notice.iter().for_each(terminal::warn);
    query
}

fn show(lines: &[NoteLine], entries: &[MemoryEntry], json: bool) -> Result<()> {
    if json {
        let all = entries
            .iter()
            .map(|entry| json!(entry))
            .chain(lines.iter().map(|line| json!(line)));
        return terminal::print_json(&all.collect::<Value>());
    }
    terminal::show([learned::memories(lines, entries)]);
    Ok(())
}

fn add(
    learning: &Learning,
    text: &str,
    everywhere: bool,
    strategy: &str,
    json: bool,
) -> Result<()> {
    let piped = (text == "-").then(read_stdin).transpose()?;
    let texts = match &piped {
        Some(piped) => Vec::from_iter(piped.lines().filter(|line| !line.trim().is_empty())),
        None => vec![text],
    };
    if texts.is_empty() {
        bail!(UsageError("stdin holds no line to remember".into()));
    }
    let (change, ids) = learning.remember(&texts, everywhere, strategy)?;
    let text = match ids.as_slice() {
        [id] => format!("Added memory {id}."),
        ids => format!("Added {} memories (change {}).", ids.len(), change.id),
    };
    say(
        json,
        json!({"id": ids.first(), "count": ids.len(), "change": change.id}),
        text,
    )
}

fn forget(learning: &Learning, which: &str, json: bool) -> Result<()> {
    match learning.forget(which)? {
        Forgotten::Line(change) => say_changed(json, change),
        Forgotten::Entry(entry, change) => {
            let (id, text) = (entry.id, entry.text);
            let said = format!("Forgot memory {id} (change {}): {text}", change.id);
            say(json, change, said)
        }
    }
}
