//! `board`. The host keeps the cards and makes every check.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/board.wit"],
    world: "hotcell:board/board",
    generate_all,
});

use exports::hotcell::board::tools::{Action, Guest};
use hotcell::host::board as host;

struct Tools;

impl Guest for Tools {
    fn board(
        action: Action,
        id: Option<u32>,
        title: Option<String>,
        text: Option<String>,
        after: Option<Vec<u32>>,
        human_action: Option<u32>,
    ) -> Result<String, String> {
        let action = match action {
            Action::List => host::Action::List,
            Action::Show => host::Action::Show,
            Action::Add => host::Action::Add,
            Action::Comment => host::Action::Comment,
            Action::Link => host::Action::Link,
            Action::Block => host::Action::Block,
            Action::Review => host::Action::Review,
            Action::Done => host::Action::Done,
            Action::Release => host::Action::Release,
        };
        let after = after.unwrap_or_default();
        host::act(
            action,
            id,
            title.as_deref(),
            text.as_deref(),
            &after,
            human_action,
        )
    }
}

export!(Tools);
