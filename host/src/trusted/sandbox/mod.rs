//! Runs one call in a fresh instance, and enforces policy on all that it does. Knows no model.

mod clock;
mod compile;
mod dial;
mod disk;
mod engine;
mod files;
mod gate;
mod http_message;
mod instance;
mod interpreters;
pub mod jail;
pub mod journal;
mod linker;
mod network;
mod no_links;
mod output;
mod parsers;
mod reply_stream;
mod resolve;
mod scope;
mod secrets;
pub mod servers;
mod spare;
mod twin;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use anyhow::{Result, anyhow};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use wasmtime::component::Val;

pub use compile::{Code, Function, Loaded, Source};
pub use engine::start_engine_early;
pub use files::{is_read_only_workspace, looks_like_git_data};
pub use gate::Gate;
pub use journal::{Journals, Undone};
pub use resolve::{resolve_granted, resolve_path};
pub use scope::{Approver, HostCall, HostInterface, Interfaces, Nobody, Scope, TurnId, Watcher};
pub use secrets::Vault;

use crate::trusted::Status;
use crate::trusted::policy::{Access, Effect, Grants, PageLinks, Refusal, ToolId};
use crate::trusted::sync::lock;
use crate::trusted::{Home, Image, Limits, SecretSources};
use engine::{CALLS_AT_ONCE, Runtime};

#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    home: Home,
    limits: Limits,
    runtime: OnceLock<Result<Runtime, String>>,
    loaded: compile::LoadedByHash,
    layout: files::DiskLayout,
    vault: secrets::Vault,
    clients: dial::Clients,
    watcher: OnceLock<Arc<dyn Watcher>>,
    find_code: OnceLock<interpreters::FindCode>,
    slots: Arc<Semaphore>,
    /// Held while a question is open, so that there is one at a time.
    asking: tokio::sync::Mutex<()>,
}

pub struct Call {
    pub tool: ToolId,
    pub grants: Grants,
    pub scope: Scope,
    pub invocation: Invocation,
}

/// What the instance starts with.
pub struct Invocation {
    pub function: Function,
    pub params: Vec<Val>,
    pub args: Vec<String>,
    pub stdin: Vec<u8>,
    /// Lowers the memory limit.
    pub memory_mib: Option<u64>,
}

/// No secret's value is left in any of it.
pub struct Finished {
    pub end: CallEnd,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub remarks: Vec<Remark>,
    pub effects: Vec<Effect>,
}

/// What the caller should know and the tool cannot. prompts/tools/remarks.md words it.
#[derive(serde::Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Remark {
    /// The listings of these folders lacked hidden files.
    Hidden {
        folders: Vec<String>,
    },
    NotUtf8 {
        folders: Vec<String>,
    },
    /// What was deleted from a disk that is short of room is still kept for undo.
    FreedNothing {
        days: u32,
        folder: String,
    },
}

pub enum CallEnd {
    Returned(Option<Val>),
    Exited(i32),
    /// Its changes to files were rolled back.
    CutOff {
        status: Status,
        reason: String,
    },
}

impl Sandbox {
    /// Cheap: the engine starts with the first component.
    pub fn new(home: &Home, limits: Limits, secret_sources: SecretSources) -> Result<Self> {
        limits.check()?;
        Ok(Self(Arc::new(Shared {
            home: home.clone(),
            limits,
            runtime: OnceLock::new(),
            loaded: compile::LoadedByHash::default(),
            layout: files::DiskLayout::new(home, &secret_sources),
            vault: secrets::Vault::new(home, secret_sources),
            clients: dial::Clients::default(),
            watcher: OnceLock::new(),
            find_code: OnceLock::new(),
            slots: Arc::new(Semaphore::new(CALLS_AT_ONCE as usize)),
            asking: tokio::sync::Mutex::new(()),
        })))
    }

    /// The first watcher stays.
    pub fn watch(&self, watcher: Arc<dyn Watcher>) {
        let _ = self.0.watcher.set(watcher);
    }

    /// Says where the interpreters are that a shell script can start. The first answer stays.
    pub fn find_code_with(&self, find: interpreters::FindCode) {
        let _ = self.0.find_code.set(find);
    }

    /// Makes `without_secrets` look for these too.
    pub fn declare_secrets(&self, names: impl IntoIterator<Item = String>) {
        self.0.vault.declare(names);
    }

    /// For what a native command printed, which can reach any secret that hotcell can.
    pub fn without_secrets(&self, text: String) -> String {
        self.0.vault.redact_known(text)
    }

    /// Why a tool with these grants could not read a file, if it could not.
    pub fn refusal_to_read(
        &self,
        grants: &Grants,
        workspace: &Path,
        file: &Path,
    ) -> Option<Refusal> {
        let real = resolve_path(workspace, file).unwrap_or_else(|_| file.to_owned());
        let policy = self.0.layout.policy(grants, workspace);
        policy.decide(file, &real, Access::Read).err()
    }

    /// Also gives the links in the replies that it got, and the images that it showed. An error
    /// means that the call never started.
    pub async fn call(&self, call: Call) -> Result<(Finished, PageLinks, Vec<Image>)> {
        let _slot = tokio::select! {
            biased;
            slot = self.0.slots.acquire() => Some(slot?),
            () = call.scope.cancel.cancelled() => None,
        };
        let is_light = !call.grants.can_write() && call.grants.secrets.is_empty();
        let (gate, invocation) = Gate::open(self.0.clone(), call);
        // Dropping this future must not leave the call running.
        let _stop = gate.stop_token().clone().drop_guard();
        let mut running = Box::pin(async move {
            let finished = instance::run(Arc::new(invocation), gate.clone()).await?;
            let images = std::mem::take(&mut *lock(&gate.images));
            Ok((finished, std::mem::take(&mut *lock(&gate.links)), images))
        });
        // Changing threads costs more than a small read. So a call that can neither sync nor wait
        // for a yes inline starts here, and moves on if it is not over by its first tick.
        if is_light && let Poll::Ready(finished) = futures::poll!(&mut running) {
            return finished;
        }
        // File I/O is inline and blocks, so the call gets a thread of its own.
        tokio::task::spawn_blocking(|| Handle::current().block_on(running)).await?
    }
}

impl Shared {
    fn runtime(&self) -> Result<&Runtime> {
        self.runtime
            .get_or_init(|| Runtime::start().map_err(|error| format!("{error:#}")))
            .as_ref()
            .map_err(|error| anyhow!("the sandbox cannot start: {error}"))
    }
}
