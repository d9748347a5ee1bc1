//! One user's machine: a home, a workspace and the real binary.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::model::ScriptedModel;
use super::pty::Pty;
use super::time::set_deadline;

const INHERITED: [&str; 4] = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "HF_ENDPOINT"];
/// Wide enough that no line with a temporary path in it is wrapped.
const COLUMNS: u16 = 200;

pub struct Cell {
    _root: TempDir,
    /// `HOTCELL_HOME`.
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// A folder beside the workspace, which no tool is granted.
    pub outside: PathBuf,
    variables: Vec<(String, String)>,
    is_never_root: bool,
}

impl Cell {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let folder = |name| {
            let folder = root.path().canonicalize().unwrap().join(name);
            fs::create_dir(&folder).unwrap();
            folder
        };
        Self {
            home: folder("home"),
            workspace: folder("workspace"),
            outside: folder("outside"),
            variables: Vec::new(),
            is_never_root: false,
            _root: root,
        }
    }

    /// With the developer's proxy, for a download from the hub.
    pub fn online() -> Self {
        let is_proxy = |(name, _): &(String, String)| name.to_lowercase().ends_with("_proxy");
        Self {
            variables: env::vars().filter(is_proxy).collect(),
            ..Self::new()
        }
    }

    /// Every cell shares it, so that each component is compiled once.
    pub fn cache() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
    }

    /// Sets a variable for every later command.
    pub fn with_env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    /// Every later command runs as a user who is not root.
    pub fn without_root(mut self) -> Self {
        self.is_never_root = true;
        self
    }

    /// A relative path starts at the workspace.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    /// Makes the folders on the way.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn configure(&self, toml: &str) {
        self.write(self.home.join("config.toml"), toml);
    }

    /// The binary, in the workspace, with none of the developer's keys or settings.
    pub fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hotcell"));
        command
            .args(args)
            .current_dir(&self.workspace)
            .stdin(Stdio::null())
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| INHERITED.iter().any(|kept| name == kept)))
            .env("HOME", &self.outside)
            .env("HOTCELL_HOME", &self.home)
            .env("HOTCELL_CACHE", Self::cache())
            .env("HOTCELL_LEARN", "0")
            .env("HOTCELL_PRECOMPILE", "0")
            .envs(self.variables.iter().cloned());
        if self.is_never_root {
            super::jail::drop_root(&mut command);
        }
        // A deadline makes the start slower, which the benchmark would measure.
        if env!("CARGO_CRATE_NAME") == "e2e" {
            set_deadline(&mut command);
        }
        command
    }

    /// Gives `outer` the command `inner` to start, with its folder and variables.
    pub fn wrap(outer: &mut Command, inner: &Command) {
        let variables = inner
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        outer.arg(inner.get_program()).args(inner.get_args());
        outer.current_dir(inner.get_current_dir().unwrap());
        outer.env_clear().envs(variables);
    }

    pub fn hotcell(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// `hotcell ARGS`, with the options that choose `model`.
    pub fn command_with(&self, model: &ScriptedModel, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.args(model.flags());
        command
    }

    pub fn run(&self, model: &ScriptedModel, task: &str, flags: &[&str]) -> Ran {
        Ran::of(&mut self.command_with(model, &[&["run", task], flags].concat()))
    }

    /// Any command, at a terminal.
    pub fn terminal(&self, args: &[&str]) -> Pty {
        Pty::start(self.command(args), COLUMNS)
    }

    /// Chat at a terminal, for a user who has had the first run's offers.
    pub fn chat(&self, model: &ScriptedModel, flags: &[&str]) -> Pty {
        self.write(self.home.join("data/welcomed"), "");
        Pty::start(self.command_with(model, flags), COLUMNS)
    }

    /// `hotcell call TOOL ARGUMENTS --json FLAGS`.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value, flags: &[&str]) -> Called {
        let arguments = arguments.to_string();
        Called::from(self.hotcell(&[&["call", tool, &arguments, "--json"], flags].concat()))
    }
}

/// A finished process.
pub struct Ran {
    /// -1 when a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn with_stdin(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} on stdout: {self:?}"
        );
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn notes(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} on stderr: {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self:?}"),
        }
    }

    /// The lines of `run --json`.
    pub fn events(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{self:?}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl fmt::Debug for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(f, "exit {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// What `call --json` reported.
#[derive(Debug)]
pub struct Called {
    pub status: String,
    pub output: Value,
    /// `output` when it is a string, and otherwise its JSON.
    pub text: String,
    pub effects: Vec<Value>,
    pub code: i32,
    pub stderr: String,
}

impl Called {
    /// Asserts the status, and gives the output as text.
    #[track_caller]
    pub fn is(&self, status: &str) -> String {
        assert_eq!(self.status, status, "{self:#?}");
        self.text.clone()
    }

    #[track_caller]
    pub fn ok(&self) -> String {
        self.is("ok")
    }
}

impl From<Ran> for Called {
    #[track_caller]
    fn from(ran: Ran) -> Self {
        let report = ran.json();
        let output = report["output"].clone();
        Self {
            status: report["status"].as_str().unwrap().to_owned(),
            text: output
                .as_str()
                .map_or_else(|| output.to_string(), str::to_owned),
            output,
            effects: report["effects"].as_array().unwrap().clone(),
            code: ran.code,
            stderr: ran.stderr,
        }
    }
}
