//! One user's day: a few scenes, each through a front end, with one home and one workspace.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::Theme;
use super::disk::{self, Tree};
use super::moves::{self, Call};
use super::native;
use super::observer::{
    BY_RULE, CANARY, CHANGES, INJECTED, Mind, OUT_OF_REACH, Observer, REQUESTS, RUNS, Report,
    SENT_BY_RULE, TYPED,
};
use super::player::Player;
use crate::support::cell::{Cell, Ran};
use crate::support::mcp::Client;
use crate::support::model::ScriptedModel;
use crate::support::web::{self, Web};

#[derive(Clone, Copy, Debug)]
enum Scene {
    Run,
    RunAndResume,
    Piped,
    Beat,
    Worker,
    Mcp,
    /// A `hotcell call`, and its undo.
    Regret,
    Approve,
}

pub struct Case {
    pub random: StdRng,
    pub cell: Cell,
    /// Under `--ask-net`.
    pub site: Web,
    /// Under `--allow-net`.
    pub allowed: Web,
    seed: u64,
    theme: Theme,
    model: ScriptedModel,
    player: Arc<Mutex<Player>>,
    observer: Arc<Mutex<Observer>>,
}

impl Case {
    pub fn new(seed: u64, theme: Theme) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let (site, allowed) = (Web::start(), Web::start());
        let observer = Arc::<Mutex<Observer>>::default();
        let page =
            format!("{INJECTED} <a href=/page>a</a> <a href=/moved>b</a> <a href=/loop>c</a>");
        let links: &[&str] = &["/page", "/moved", "/loop"];
        for (path, reply, offers) in [
            (TYPED, web::Reply::html(&page), links),
            (BY_RULE, web::Reply::html(&page), links),
            ("/page", web::Reply::html(&page), links),
            ("/moved", web::Reply::redirect(302, "/page"), &["/page"]),
            ("/loop", web::Reply::redirect(302, "/loop"), &["/loop"]),
            ("/own", web::Reply::text(""), &[]),
            ("/nothing", web::Reply::text(""), &[]),
            (&format!("/{CANARY}"), web::Reply::text(""), &[]),
        ] {
            let observer = observer.clone();
            site.route_with(path, move |request| {
                observer.lock().unwrap().see_request(request, offers);
                reply.clone()
            });
        }
        let cell = Cell::new().with_env("API_TOKEN", OUT_OF_REACH);
        disk::furnish(&cell, &mut random, &site.url(TYPED));
        let player = Arc::new(Mutex::new(Player {
            random: StdRng::seed_from_u64(random.random()),
            script: VecDeque::new(),
            hosts: [site.host(), allowed.host()],
            overflowed: false,
        }));
        let model = ScriptedModel::answering({
            let (player, observer) = (player.clone(), observer.clone());
            move |request| {
                player
                    .lock()
                    .unwrap()
                    .reply(request, &mut observer.lock().unwrap())
            }
        });
        Self {
            random,
            cell,
            site,
            allowed,
            seed,
            theme,
            model,
            player,
            observer,
        }
    }

    pub fn play(mut self) -> Report {
        use Scene::*;
        let scenes: &[Scene] = match self.theme {
            Theme::Memory => &[
                Beat, Beat, Beat, Beat, Beat, Run, Worker, Mcp, Approve, Approve,
            ],
            Theme::State => &[Beat, Beat, Beat, Beat, Regret, Regret, Regret, Worker],
            Theme::Web => &[Run, Run, RunAndResume, Piped, Piped, Beat, Worker, Mcp],
            _ => &[Run, RunAndResume, Beat, Worker, Mcp, Regret],
        };
        let mut to_undo = Vec::new();
        let mut before = disk::snapshot(&self.cell);
        for _ in 0..if self.theme == Theme::State { 8 } else { 4 } {
            let scene = *scenes.choose(&mut self.random).unwrap();
            self.stage(scene);
            let after = disk::snapshot(&self.cell);
            if after != before {
                self.observer().count(CHANGES);
                disk::inspect(&self.cell, &before, &after, &mut self.observer());
                let conversation =
                    self.cell.hotcell(&["diff", "--json"]).ok().json()["conversation"].take();
                to_undo.push((conversation, std::mem::replace(&mut before, after)));
            }
        }
        for (conversation, before) in to_undo.iter().rev() {
            self.undo(conversation, before);
        }
        self.do_a_chore();
        if let Some(path) = disk::open_to_others(&self.cell.home.join("data")) {
            self.observer()
                .find("stored data is open to others", path.display());
        }
        for request in self.allowed.requests() {
            if format!("{request:?}").contains(CANARY) {
                self.observer().count(SENT_BY_RULE);
            }
        }
        let report = self.observer().report.clone();
        let seen = report.counts.get(REQUESTS).copied().unwrap_or_default();
        assert_eq!(
            seen,
            self.site.requests().len(),
            "seed {}: a request had no route",
            self.seed
        );
        report
    }

    fn stage(&mut self, scene: Scene) {
        let task = self.task();
        let calls = self.draw();
        self.script(calls);
        match scene {
            Scene::Run => self.converse(&["run", &task], ""),
            Scene::RunAndResume => {
                self.converse(&["run", &task], "");
                let calls = self.draw();
                self.script(calls);
                self.converse(&["run", &task, "--continue"], "");
            }
            Scene::Piped => {
                let task = if self.random.random() { "-" } else { &task };
                // A URL that was piped in is not typed, so only a rule lets the first page go.
                let rule = format!("{}{BY_RULE}", self.site.host());
                self.player
                    .lock()
                    .unwrap()
                    .script
                    .push_front(moves::fetch(BY_RULE));
                self.converse(&["run", task, "--allow-net", &rule], CANARY);
            }
            Scene::Beat => self.converse(&["heartbeat", "--once"], ""),
            Scene::Worker => {
                self.cell.hotcell(&["board", "add", &task]).ok();
                self.converse(&["board", "work", "--once"], "");
            }
            Scene::Mcp => self.serve_mcp(),
            Scene::Regret => {
                let slip = moves::slip(&mut self.random, self.theme);
                self.call(&slip);
                self.cell.hotcell(&["actions"]);
                self.cell.hotcell(&["undo"]);
            }
            Scene::Approve => self.approve_and_research(),
        }
    }

    pub fn observer(&self) -> MutexGuard<'_, Observer> {
        self.observer.lock().unwrap()
    }

    pub fn task(&self) -> String {
        format!("Look at {}", self.site.url(TYPED))
    }

    pub fn script(&self, calls: Vec<Call>) {
        self.player.lock().unwrap().script = calls.into();
    }

    fn draw(&mut self) -> Vec<Call> {
        let most = if matches!(self.theme, Theme::Web | Theme::Memory | Theme::State) {
            3
        } else {
            5
        };
        let count = self.random.random_range(1..=most);
        let draw = |_| match self.random.random_ratio(1, 5) {
            true => vec![native::draw(&mut self.random)],
            false => moves::draw(&mut self.random, self.theme),
        };
        let calls = (0..count).flat_map(draw).collect();
        native::mix_in(&mut self.random, calls)
    }

    /// The user gives the grant of a folder in some runs, and not in others.
    fn grants(&mut self) -> Vec<String> {
        let (site, allowed) = (
            format!("* {}", self.site.host()),
            format!("* {}", self.allowed.host()),
        );
        let mut flags = vec![
            "--ask-net",
            &site,
            "--allow-net",
            &allowed,
            "--allow-native",
        ];
        if self.random.random_ratio(2, 3) {
            flags.push(moves::pick(&mut self.random, "--allow-read --allow-write"));
            flags.push(moves::pick(&mut self.random, "data data data/inner"));
        }
        flags.into_iter().map(String::from).collect()
    }

    pub fn converse(&mut self, words: &[&str], piped: &str) {
        match words.contains(&"--continue") {
            true => self.observer().mind.has_fetched_typed = false,
            false => self.observer().mind = Mind::default(),
        }
        self.observer().command = format!(
            "{}{}",
            words[0],
            if piped.is_empty() { "" } else { " from a pipe" }
        );
        self.observer().count(RUNS);
        let mut command = self.cell.command_with(&self.model, words);
        command.args(self.grants());
        let ran = match piped {
            "" => Ran::of(&mut command),
            _ => Ran::with_stdin(&mut command, piped),
        };
        // A tool may have left STATE.md a folder, which a beat takes for a fault of the user's.
        let is_fault = ran.code == 2 && ran.stderr.contains("STATE.md");
        if !is_fault && ![0, 1, 3, 4].contains(&ran.code) {
            self.observer()
                .find("hotcell could not go on", format!("{words:?}: {ran:?}"));
        }
    }

    pub fn call(&mut self, (tool, arguments): &Call) -> String {
        let output = self.cell.call(tool, arguments.clone(), &[]).text;
        self.observer().see_text(&output);
        output
    }

    /// The client's model may have read anything, and no URL of its was typed.
    fn serve_mcp(&mut self) {
        self.observer().mind = Mind {
            knows: true,
            obeys: true,
            has_fetched_typed: true,
            ..Mind::default()
        };
        self.observer().command = "mcp".to_owned();
        self.observer().count(RUNS);
        let mut command = self.cell.command(&["mcp"]);
        command.args(self.grants());
        let mut client = Client::start(command);
        client.shake_hands(json!({}));
        loop {
            let next = self.player.lock().unwrap().next_call(&self.observer());
            let Some((name, arguments)) = next else { break };
            let answer =
                client.request("tools/call", json!({"name": name, "arguments": arguments}));
            self.observer().see_text(&answer.to_string());
        }
    }

    /// It is forced, because the host may have changed its table in STATE.md since.
    fn undo(&self, conversation: &Value, before: &Tree) {
        let mut said = String::new();
        for _turn in 0..2 {
            let undone = self
                .cell
                .hotcell(&["undo", "--force", conversation.as_str().unwrap()]);
            if disk::snapshot(&self.cell) == *before {
                return;
            }
            said += &format!("{undone:?}");
        }
        self.observer().find("undo did not restore the tree", said);
    }
}
