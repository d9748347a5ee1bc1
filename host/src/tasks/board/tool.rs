//! The `board` host interface.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{Author, Board, Card, CardStatus, Ending, NewCard};
use crate::tasks::Assignment;
use crate::tools::arguments;
use crate::trusted::policy::Flow;
use crate::trusted::sandbox::{HostCall, HostInterface};

/// Cards can add cards, so without a limit the work might never end.
const MOST_WAITING: u32 = 1000;

pub struct BoardTool(pub Assignment);

#[derive(Deserialize)]
struct Act {
    action: BoardAction,
    id: Option<u32>,
    title: Option<String>,
    text: Option<String>,
    after: Vec<u32>,
    human_action: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum BoardAction {
    List,
    Show,
    Add,
    Comment,
    Link,
    Block,
    Review,
    Done,
    Release,
}

#[async_trait]
impl HostInterface for BoardTool {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let done = self.act(arguments(&call)?, &call.gate.scope().flow);
        done.map_err(|error| format!("{error:#}"))
    }
}

impl BoardTool {
    fn act(&self, act: Act, flow: &Flow) -> Result<String> {
        let (assignment, author) = (&self.0, Author::Agent(flow.marks()));
        let id = || {
            act.id
                .or(assignment.card)
                .context("this action needs the card's `id`")
        };
        let text = act.text.clone().unwrap_or_default();
        let ending = match act.action {
            BoardAction::List => return assignment.store.with_board(|board| list(board, flow)),
            BoardAction::Show => {
                return assignment
                    .store
                    .with_board(|board| show(board, id()?, flow));
            }
            BoardAction::Comment => {
                assignment
                    .store
                    .with_board(|board| board.comment(id()?, author, &text))?;
                return assignment.store.reply("commented", json!({}));
            }
            BoardAction::Link => {
                ensure!(
                    !act.after.is_empty(),
                    "link needs the cards to wait for, in `after`"
                );
                assignment
                    .store
                    .with_board(|board| board.link(id()?, &act.after))?;
                return assignment.store.reply("linked", json!({}));
            }
            BoardAction::Add => return self.add(act, author),
            BoardAction::Block => {
                let number = act.human_action.context("block needs `human_action`, the number of a row that request_human_action has filed")?;
                Ending::Blocked(vec![
                    assignment
                        .store
                        .with_actions(|ledger| Ok(ledger.find_open(number)?.id))?,
                ])
            }
            BoardAction::Review => Ending::Review,
            BoardAction::Done => Ending::Done,
            BoardAction::Release => Ending::Unfinished,
        };
        let id = id()?;
        if assignment.card == Some(id) {
            assignment.filings().ending = Some((ending, text));
            return assignment.store.reply("will_move", json!({ "id": id }));
        }
        let status = assignment
            .store
            .with_board(|board| board.end_unheld(id, &ending, author, &text))?;
        assignment.filings().changed_something = true;
        assignment
            .store
            .reply("moved", json!({ "id": id, "status": status }))
    }

    fn add(&self, act: Act, author: Author) -> Result<String> {
        let card = NewCard {
            title: act.title.context("add needs a `title`")?,
            body: act.text.unwrap_or_default(),
            author,
            after: act.after,
            priority: 0,
            parked: false,
            wants_review: false,
        };
        let id = self.0.store.with_board(|board| {
            let waiting = board.count(CardStatus::Todo)? + board.count(CardStatus::Ready)?;
            ensure!(
                waiting < MOST_WAITING,
                "{waiting} cards are waiting already, which is the limit"
            );
            board.add(card)
        })?;
        self.0.filings().changed_something = true;
        self.0.store.reply("added", json!({ "id": id }))
    }
}

fn list(board: &Board, flow: &Flow) -> Result<String> {
    let mut text = String::new();
    for card in board.cards_where("status != 'done'", [])? {
        flow.take_in(card.author.origin());
        writeln!(text, "{}", headline(&card))?;
    }
    Ok(format!("{text}Done: {}", board.count(CardStatus::Done)?))
}

fn show(board: &Board, id: u32, flow: &Flow) -> Result<String> {
    let card = board.card(id)?;
    flow.take_in(card.author.origin());
    let mut text = format!("{}\n{}\n", headline(&card), card.body);
    for comment in board.comments(id)? {
        flow.take_in(comment.author.origin());
        write!(text, "\n{}: {}", comment.author.name(), comment.text)?;
    }
    Ok(text)
}

fn headline(card: &Card) -> String {
    let line = format!(
        "#{} {} {:?} {}",
        card.id,
        card.status,
        card.title,
        card.waits_for()
    );
    line.trim_end().to_owned()
}

impl Board<'_> {
    /// The agent may end a card that anybody could claim, and no other.
    fn end_unheld(
        &self,
        id: u32,
        ending: &Ending,
        author: Author,
        report: &str,
    ) -> Result<CardStatus> {
        let status = self.card(id)?.status;
        match self.claim_card(id, "the agent", jiff::SignedDuration::from_mins(1))? {
            Some(claim) => self
                .finish(&claim, ending, author, report)?
                .context("the card was lost"),
            None => {
                bail!("card {id} is in {status}, and you can end only your own card or a ready one")
            }
        }
    }
}
