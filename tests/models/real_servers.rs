//! Ollama and llama.cpp's server, with their default windows, running SmolLM2-135M-Instruct.
//!
//! That model cannot choose a tool, so the chat templates in `templates/` show it the call for one
//! task, which it copies. The tests go by what the servers counted, and never by an answer.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::support::cell::{Cell, Ran};
use crate::support::time::wait_until;

const TASK: &str = "Read a.txt";
const WORDS_IN_FILE: u64 = 120;

struct Server {
    process: Child,
    address: String,
    home: TempDir,
}

impl Server {
    fn start(command: impl FnOnce(&str) -> Command) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let (address, home) = (free.unwrap().to_string(), TempDir::new().unwrap());
        let process = (command(&address).env("HOME", home.path()).process_group(0))
            .stdout(File::create(home.path().join("stdout")).unwrap())
            .stderr(File::create(home.path().join("stderr")).unwrap())
            .spawn();
        let server = Self {
            process: process.expect("the server is on the PATH"),
            address,
            home,
        };
        let listens = || TcpStream::connect(&server.address).is_ok();
        wait_until("the server listens", listens);
        server
    }

    fn log(&self, stream: &str) -> String {
        fs::read_to_string(self.home.path().join(stream)).unwrap_or_default()
    }

    fn ollama_command(&self, args: &[&str]) -> Ran {
        let mut command = Command::new("ollama");
        command.args(args).current_dir(self.home.path());
        command.env("HOME", self.home.path());
        Ran::of(command.env("OLLAMA_HOST", &self.address)).ok()
    }

    /// A user of the model `PROVIDER/smol` here.
    fn user(&self, provider: &str, is_small: bool) -> Cell {
        let path = if provider.starts_with("openai") {
            "/v1"
        } else {
            ""
        };
        let cell = Cell::new();
        cell.configure(&format!(
            "[model]\nname = '{provider}/smol'\nbase_url = 'http://{}{path}'\nsmall = {is_small}\n\
             max_output_tokens = 30\nidle_timeout_seconds = 800\nrequest.temperature = 0",
            self.address
        ));
        let line = "the bakery sells fresh bread and cake on every day\n";
        cell.write("a.txt", line.repeat(WORDS_IN_FILE as usize / 10));
        cell
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Ollama runs a model in a process of its own.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = self.log("stderr");
            eprintln!(
                "{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(2000))..]
            );
        }
    }
}

fn template(name: &str) -> String {
    format!(
        "{}/tests/models/templates/{name}",
        env!("CARGO_MANIFEST_DIR")
    )
}

/// One thread, because a server's threads spin while they wait for each other on a busy machine.
fn ollama() -> Server {
    let server = Server::start(|address| {
        let mut command = Command::new("ollama");
        command
            .arg("serve")
            .env("OLLAMA_HOST", address)
            .env("OLLAMA_NO_CLOUD", "1");
        command
    });
    let weights = std::env::var("SMOLLM2_FOLDER").expect("SMOLLM2_FOLDER holds the model");
    let template = fs::read_to_string(template("ollama.tmpl")).unwrap();
    let modelfile =
        format!("FROM {weights}\nPARAMETER num_thread 1\nTEMPLATE \"\"\"{template}\"\"\"");
    fs::write(server.home.path().join("Modelfile"), modelfile).unwrap();
    server.ollama_command(&["create", "smol", "--quantize", "q8_0"]);
    server
}

fn llama_cpp(gguf: &Path) -> Server {
    Server::start(|address| {
        let (host, port) = address.split_once(':').unwrap();
        let mut command = Command::new("llama-server");
        command
            .args(["--host", host, "--port", port, "--threads", "1", "--model"])
            .arg(gguf);
        command.args(["--chat-template-file", &template("llama-cpp.jinja")]);
        command
    })
}

/// One step. Gives the tokens that the server counted in the request.
#[track_caller]
fn step(cell: &Cell, args: &[&str]) -> (u64, Ran) {
    let ran = cell.hotcell(&[&["run", "--json", "--max-steps", "1"], args].concat());
    let is_clean = !ran.stdout.contains(r#""type":"retry""#) && !ran.stdout.contains("counted");
    assert!(matches!(ran.code, 0 | 4) && is_clean, "{ran:?}");
    let mut events = ran.events().into_iter();
    let usage = events.find(|event| event["type"] == "usage").unwrap();
    (usage["input_tokens"].as_u64().unwrap(), ran)
}

/// A call, then its result in a resumed conversation. Gives what the server counted for the second.
fn call_and_resume(cell: &Cell) -> u64 {
    let (first, ran) = step(cell, &[TASK]);
    ran.prints(r#""status":"ok""#).prints("fresh bread");
    // Only the call needed a whole reply.
    let config = cell.read(cell.home.join("config.toml"));
    cell.configure(&config.replace("max_output_tokens = 30", "max_output_tokens = 4"));
    let (second, _) = step(cell, &["--continue", "What does it sell?"]);
    assert!(second > first + WORDS_IN_FILE, "{first}, then {second}");
    second
}

fn converse(server: &Server, provider: &str) {
    println!("{provider}");
    let cell = server.user(provider, true);
    let whole = call_and_resume(&cell);
    Ran::with_stdin(&mut cell.command(&["--continue"]), "/compact\n").ok();
    let (compacted, _) = step(&cell, &["--continue", "Thanks"]);
    assert!(
        (300..whole - WORDS_IN_FILE / 2).contains(&compacted),
        "{whole}, then {compacted}"
    );
}

#[test]
#[ignore = "needs Ollama and SmolLM2-135M-Instruct"]
fn ollama_holds_a_conversation_in_each_protocol() {
    let server = ollama();
    for (provider, path) in [
        ("ollama", "/api/chat"),
        ("openai", "/v1/chat/completions"),
        ("openai-responses", "/v1/responses"),
        ("anthropic", "/v1/messages"),
    ] {
        converse(&server, provider);
        let received = || server.log("stdout").matches(path).count() == 4;
        wait_until("the server has logged four requests", received);
    }
    let cell = server.user("ollama", true);
    cell.hotcell(&["models"]).ok().prints("ollama/smol:latest");
    let absent = cell.hotcell(&["run", "hello", "--model", "ollama/absent"]);
    absent.exits(2).notes("hotcell models ollama");
}

#[test]
#[ignore = "needs Ollama and SmolLM2-135M-Instruct"]
fn ollama_reads_past_its_default_window_and_refuses_what_does_not_fit() {
    let server = ollama();
    let cell = server.user("ollama", false);
    let counted = call_and_resume(&cell);
    assert!(counted > 4096, "{counted}");

    let too_long = cell.hotcell(&["run", &"bread ".repeat(9000)]);
    too_long.exits(1).notes("does not fit the model's window");
}

#[test]
#[ignore = "needs llama.cpp, Ollama and SmolLM2-135M-Instruct"]
fn llama_cpp_holds_a_conversation_in_each_protocol() {
    // Ollama's import is the lightest way from safetensors to GGUF.
    let importer = ollama();
    let modelfile = importer
        .ollama_command(&["show", "smol", "--modelfile"])
        .stdout;
    let gguf = modelfile
        .lines()
        .find_map(|line| line.strip_prefix("FROM "));
    let server = llama_cpp(Path::new(gguf.unwrap()));
    let cell = server.user("openai", true);
    let lists = || cell.hotcell(&["models"]).stdout.contains("8,192");
    wait_until("the model is loaded, and its window is listed", lists);
    for provider in ["openai", "openai-responses", "anthropic"] {
        converse(&server, provider);
    }
}
