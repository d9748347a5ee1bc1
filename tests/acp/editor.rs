//! An editor's end of the protocol.

use super::*;
use crate::support::mcp::Client;

pub struct Editor {
    pub client: Client,
    pub session: Value,
    /// The option to choose at each permission request. `None` cancels the request.
    pub choice: Option<&'static str>,
}

/// A response, and all that came before it.
#[derive(Debug, Default)]
pub struct Exchange {
    pub response: Value,
    pub updates: Vec<Value>,
    pub questions: Vec<Value>,
}

impl Editor {
    /// It is started in another folder than the workspace, as editors do.
    pub fn connect(cell: &Cell, model: &ScriptedModel, flags: &[&str]) -> Self {
        let mut command = cell.command_with(model, &[&["acp"], flags].concat());
        command.current_dir(&cell.outside);
        let mut editor = Self {
            client: Client::start(command),
            session: Value::Null,
            choice: None,
        };
        let files = json!({"readTextFile": true, "writeTextFile": true});
        let offer =
            json!({"protocolVersion": 1, "clientCapabilities": {"fs": files, "terminal": true}});
        assert_eq!(
            editor.request("initialize", offer).result()["protocolVersion"],
            1
        );
        editor
    }

    pub fn start(cell: &Cell, model: &ScriptedModel, flags: &[&str]) -> Self {
        let mut editor = Self::connect(cell, model, flags);
        editor.new_session(cell, json!([]));
        editor
    }

    /// Gives the commands that are offered.
    pub fn new_session(&mut self, cell: &Cell, servers: Value) -> Value {
        let opened = self.request(
            "session/new",
            json!({"cwd": cell.workspace, "mcpServers": servers}),
        );
        assert!(opened.updates.is_empty(), "{opened:?}");
        self.session = opened.result()["sessionId"].clone();
        let offered =
            self.until(|message| message["params"]["update"]["availableCommands"].is_array());
        offered.response["params"]["update"]["availableCommands"].clone()
    }

    pub fn load(&mut self, cell: &Cell, id: &Value) -> Exchange {
        self.session = id.clone();
        self.request(
            "session/load",
            json!({"sessionId": id, "cwd": cell.workspace, "mcpServers": []}),
        )
    }

    pub fn request(&mut self, method: &str, params: Value) -> Exchange {
        let id = self.client.begin(method, params);
        self.finish(id)
    }

    pub fn begin(&mut self, prompt: Value) -> u64 {
        (self.client).begin(
            "session/prompt",
            json!({"sessionId": self.session, "prompt": prompt}),
        )
    }

    pub fn finish(&mut self, id: u64) -> Exchange {
        self.until(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn prompt(&mut self, prompt: Value) -> Exchange {
        let id = self.begin(prompt);
        self.finish(id)
    }

    pub fn say(&mut self, text: &str) -> Exchange {
        self.prompt(json!([words(text)]))
    }

    pub fn cancel(&mut self) {
        (self.client)
            .send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// Any request but one for permission fails the test, as for a file or a terminal.
    pub fn until(&mut self, is_awaited: impl Fn(&Value) -> bool) -> Exchange {
        let mut exchange = Exchange::default();
        loop {
            let mut message = self.client.receive();
            match message["method"].as_str() {
                _ if is_awaited(&message) => {
                    exchange.response = message;
                    return exchange;
                }
                Some("session/update") => exchange.updates.push(message["params"]["update"].take()),
                Some("session/request_permission") => {
                    let outcome = match self.choice {
                        Some(choice) => json!({"outcome": "selected", "optionId": choice}),
                        None => json!({"outcome": "cancelled"}),
                    };
                    (self.client)
                        .send(json!({"id": message["id"], "result": {"outcome": outcome}}));
                    exchange.questions.push(message["params"].take());
                }
                Some("$/cancel_request") => {}
                _ => panic!("{message} came after {exchange:?}"),
            }
        }
    }
}

impl Exchange {
    #[track_caller]
    pub fn result(&self) -> &Value {
        self.response
            .get("result")
            .unwrap_or_else(|| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        let message = self.response["error"]["message"].as_str();
        message.unwrap_or_else(|| panic!("{self:?}"))
    }

    pub fn of_kind(&self, kind: &str) -> Vec<&Value> {
        (self.updates.iter())
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }

    pub fn text(&self) -> String {
        let chunks = self.of_kind("agent_message_chunk").into_iter();
        chunks
            .map(|chunk| chunk["content"]["text"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in {self:?}");
        self
    }
}
