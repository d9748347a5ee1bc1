//! `hotcell board`.

use anyhow::Result;
use serde_json::json;

use super::{columns, work};
use crate::cli::{Context, Exit, terminal};
use crate::tasks::TaskStore;
use crate::tasks::board::{Author, Board, CardStatus, NewCard};
use crate::wording::tasks;

#[derive(clap::Args)]
pub struct BoardArguments {
    #[command(subcommand)]
    command: Option<BoardCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum BoardCommand {
    /// List every card, one a line
    #[command(after_help = "Examples:\n  hotcell board list --json")]
    List,
    /// Show a card with its comments
    #[command(after_help = "Examples:\n  hotcell board show 3")]
    Show { id: u32 },
    #[command(flatten)]
    Edit(CardEdit),
    /// Take ready cards and do them, until none is left; start several for more hands
    #[command(
        after_help = "Examples:\n  hotcell board work\n  hotcell board work --watch --allow-net docs.rs"
    )]
    Work(Box<work::WorkArguments>),
}

#[derive(clap::Subcommand)]
enum CardEdit {
    /// Add a card, which is ready unless it waits for others
    #[command(
        after_help = "Examples:\n  hotcell board add 'Translate the guide' --body 'Into German.' --after 1,2"
    )]
    Add {
        title: String,
        /// The brief
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        body: String,
        /// Cards that must be done first
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        after: Vec<u32>,
        /// Higher goes first
        #[arg(
            long,
            value_name = "N",
            default_value_t = 0,
            allow_negative_numbers = true
        )]
        priority: i32,
        /// Keep it in todo until you move it
        #[arg(long)]
        todo: bool,
        /// Send the finished card to review, not to done
        #[arg(long)]
        review: bool,
    },
    /// Comment on a card; whoever works on it next reads that as your words
    #[command(after_help = "Examples:\n  hotcell board comment 3 'Keep the examples in English.'")]
    Comment { id: u32, text: String },
    /// Move a card to todo, ready, review or done; a worker that holds it stops
    #[command(after_help = "Examples:\n  hotcell board move 3 done")]
    Move {
        id: u32,
        #[arg(value_parser = status)]
        status: CardStatus,
    },
    /// Make a card wait for others
    #[command(after_help = "Examples:\n  hotcell board link 3 --after 1,2")]
    Link(Link),
    /// Stop a card waiting for others
    #[command(after_help = "Examples:\n  hotcell board unlink 3 --after 2")]
    Unlink(Link),
    /// Make a card wait for a pending human action
    #[command(after_help = "Examples:\n  hotcell board block 3 --action 1")]
    Block {
        id: u32,
        /// The row's number
        #[arg(long, value_name = "N")]
        action: u32,
    },
    /// Delete a card and its comments
    #[command(after_help = "Examples:\n  hotcell board remove 3")]
    Remove { id: u32 },
}

#[derive(clap::Args)]
struct Link {
    id: u32,
    /// The other cards
    #[arg(long, value_name = "ID", value_delimiter = ',', required = true)]
    after: Vec<u32>,
}

fn status(text: &str) -> Result<CardStatus, &'static str> {
    let status = CardStatus::ALL
        .into_iter()
        .find(|status| status.to_string().eq_ignore_ascii_case(text));
    status.ok_or("choose todo, ready, review or done")
}

pub async fn run(arguments: BoardArguments, context: &Context) -> Result<Exit> {
    let (store, as_json) = (context.tasks(), arguments.json);
    // Reading the table frees the cards of rows that were closed by hand. A fault in STATE.md must
    // not block the board.
    if let Err(error) = store.with_actions(|_| Ok(())) {
        terminal::warn(format!("{error:#}"));
    }
    let cards = || store.with_board(|board| board.cards());
    match arguments.command {
        None | Some(BoardCommand::List) if as_json => terminal::print_json(&cards()?)?,
        None => columns::draw(&cards()?),
        Some(BoardCommand::List) => terminal::show([tasks::cards(cards()?)]),
        Some(BoardCommand::Show { id }) => show(&store, id, as_json)?,
        Some(BoardCommand::Edit(edit)) => {
            let is_removal = matches!(edit, CardEdit::Remove { .. });
            let id = apply(edit, &store)?;
            match (!is_removal)
                .then(|| store.with_board(|board| board.card(id)))
                .transpose()?
            {
                Some(card) if as_json => terminal::print_json(&card)?,
                None if as_json => terminal::print_json(&json!({"id": id, "removed": true}))?,
                Some(card) => terminal::print(format!("Card {id} is in {}.", card.status)),
                None => terminal::print(format!("Card {id} is removed.")),
            }
        }
        Some(BoardCommand::Work(arguments)) => {
            return work::run(*arguments, as_json, context).await;
        }
    }
    Ok(Exit::Done)
}

/// Returns the ID of the card that was changed.
fn apply(edit: CardEdit, store: &TaskStore) -> Result<u32> {
    let on = |id: u32, change: &dyn Fn(&Board) -> Result<()>| store.with_board(change).map(|()| id);
    match edit {
        CardEdit::Add {
            title,
            body,
            after,
            priority,
            todo,
            review,
        } => {
            let card = NewCard {
                title,
                body,
                author: Author::User,
                after,
                priority,
                parked: todo,
                wants_review: review,
            };
            store.with_board(|board| board.add(card))
        }
        CardEdit::Comment { id, text } => on(id, &|board| board.comment(id, Author::User, &text)),
        CardEdit::Move { id, status } => on(id, &|board| board.move_to(id, status)),
        CardEdit::Link(Link { id, after }) => on(id, &|board| board.link(id, &after)),
        CardEdit::Unlink(Link { id, after }) => on(id, &|board| board.unlink(id, &after)),
        CardEdit::Block { id, action } => {
            let row = store.with_actions(|ledger| Ok(ledger.find_open(action)?.id))?;
            on(id, &|board| board.block(id, &[row]))
        }
        CardEdit::Remove { id } => on(id, &|board| board.remove(id)),
    }
}

fn show(store: &TaskStore, id: u32, as_json: bool) -> Result<()> {
    let (card, comments) = store.with_board(|board| Ok((board.card(id)?, board.comments(id)?)))?;
    if as_json {
        let mut shown = json!(card);
        shown["comments"] = json!(comments);
        return terminal::print_json(&shown);
    }
    terminal::show(tasks::card(&card, &comments));
    Ok(())
}
