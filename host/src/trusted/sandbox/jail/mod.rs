//! Runs a native program under bubblewrap, with the contract of any tool: it sees what was granted,
//! its requests pass the host, and its changes wait in a layer until policy and the journal take them.

mod bubblewrap;
mod certificates;
mod changes;
mod environment;
mod hidden;
#[cfg(target_os = "linux")]
mod init;
mod layers;
mod proxy;
#[cfg(target_os = "linux")]
mod seccomp;
mod stand_ins;
mod toolchains;
mod view;
mod volatile;
mod watchdog;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::unix::pipe;

pub use bubblewrap::{NoJail, check};
pub(super) use hidden::keep_jails_out;
pub use layers::{home_folder, homes_folder, remove_tree};

use super::network::Network;
use super::secrets::Secrets;
use super::{Gate, HostCall};
use crate::trusted::Origin;
use crate::trusted::limits::mib;
use bubblewrap::{Orders, Process};
use proxy::{JailProxy, Serving};
use view::JailView;
use watchdog::Watchdog;

/// hotcell's only argument when it is the first process of a jail.
const INIT_ARGUMENT: &str = "--jail-init";
/// False in another program that has hotcell as a library, which cannot be that first process.
static CAN_BE_INIT: AtomicBool = AtomicBool::new(false);

/// Comes first in `main`. If this process was started inside a jail, it does that job instead.
pub fn run_init_if_asked() -> Option<ExitCode> {
    CAN_BE_INIT.store(true, Ordering::Relaxed);
    #[cfg(target_os = "linux")]
    if std::env::args_os().skip(1).eq([INIT_ARGUMENT]) {
        return Some(init::run());
    }
    None
}

/// What to run in a jail.
#[derive(Default)]
pub struct Program {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Programs with the same name here share a `HOME`.
    pub home: String,
    /// A server has its stderr apart, and keeps its `HOME` however it ends.
    pub is_server: bool,
}

pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

#[derive(Clone)]
pub enum JailEnd {
    Exited(ExitStatus),
    /// The text names the limit, as in "passed the limit of…".
    OverLimit(String),
    Stopped,
}

/// Dropping it ends every process in it, and throws its changes away.
pub struct Jail {
    // In this order: the layers go once nothing runs, and before the slow unmounting starts.
    proxy: JailProxy,
    view: JailView,
    process: Process,
    secrets: Arc<Secrets>,
    keeps_home: bool,
}

impl Jail {
    /// Fails with a `NoJail` if this machine can make none.
    pub fn try_out(gate: &Gate) -> Result<()> {
        bubblewrap::try_out(&bubblewrap::find(gate)?, &gate.shared.home).map(drop)
    }

    /// The jail has the grants of `gate`. An error is a `NoJail` if this machine can make none.
    pub async fn start(gate: &Arc<Gate>, program: Program) -> Result<(Self, Pipes)> {
        let bubblewrap = bubblewrap::find(gate)?;
        let secrets = Arc::new(gate.shared.vault.open(gate)?);
        let view = JailView::build(gate, &program).context("cannot lay out the jail")?;
        let watchdog = Watchdog::new(gate.limits(), view.layers.folder(), view.hidden_watch())?;
        let file_bytes = watchdog.largest_file();
        // The orders are made while bubblewrap sets the jail up.
        let (mut process, is_volatile) = launch(&bubblewrap, &view, watchdog, true)?;
        let proxy = JailProxy::new(gate.grants())?;
        let mut env = environment::variables(&view, &proxy);
        env.extend(gate.grants().env.clone());
        env.extend(program.env);
        env.extend(secrets.placeholders());
        let orders = Orders {
            words: program.words,
            env,
            settings: environment::settings(gate, &view, &proxy)?,
            ports: proxy.ports(),
            stand_ins: view.stand_ins(),
            joins_output: !program.is_server,
            processes: gate.limits().command_processes,
            file_bytes,
        };
        // What it prints or sends may come from any file that it sees.
        gate.scope().flow.take_in(Origin::Piped);
        let stop = gate.stop_token();
        let mut ready = stop.run_until_cancelled(process.ready(&orders)).await;
        // Where hotcell may not mount, as on Ubuntu, bubblewrap still may.
        if is_volatile && matches!(ready, Some(Err(_))) {
            let watchdog = Watchdog::new(gate.limits(), view.layers.folder(), view.hidden_watch())?;
            (process, _) = launch(&bubblewrap, &view, watchdog, false)?;
            ready = stop.run_until_cancelled(process.ready(&orders)).await;
        }
        let (pipes, listeners) = ready.context("the command was interrupted")??;
        proxy.listen(listeners)?;
        let jail = Self {
            proxy,
            view,
            process,
            secrets,
            keeps_home: program.is_server,
        };
        Ok((jail, pipes))
    }

    /// While the result is held, `gate` judges the jail's requests. At other times none goes. The
    /// program starts at the first call of this, so that its first request finds a judge.
    pub fn serve(&self, gate: &Arc<Gate>) -> Serving {
        let serving = self.proxy.serve(Network::for_jail(gate, &self.secrets));
        self.process.go();
        serving
    }

    /// When it returns, no process is left. `None` when `limit` has passed first, not counting the
    /// time that `gate` waits for a yes.
    pub async fn wait(&mut self, gate: &Gate, limit: Duration) -> Option<JailEnd> {
        let clock = &gate.jail_clock;
        clock.restart(limit);
        let out_of_time = async {
            while !clock.left().is_zero() {
                tokio::time::sleep(clock.left()).await;
            }
        };
        let is_in_time = tokio::select! {
            _ = self.process.ended() => true,
            () = gate.stop_token().cancelled() => true,
            () = out_of_time => false,
        };
        Some(self.process.stop()).filter(|_| is_in_time)
    }

    /// Only what was hidden at the start is absent. If this fails, what the program printed must
    /// reach no model.
    pub fn check_nothing_was_revealed(&self) -> Result<()> {
        self.view.check_nothing_was_revealed()
    }

    /// overlayfs goes on showing a file that has since been replaced, and misses one that has come.
    pub fn is_out_of_date(&self) -> bool {
        self.view.is_out_of_date()
    }

    /// Ends the program, and makes its changes the call's own: all of them, or with an error none.
    /// Gives a sentence for each kind of change that it left out.
    pub fn finish(mut self, call: &HostCall) -> Result<Vec<String>> {
        self.process.stop();
        let _paused = call.gate.pause_clock();
        self.check_nothing_was_revealed()?;
        call.files.confirm_grants()?;
        let (changes, mut remarks) = changes::find(&self.view)?;
        let made = changes.iter().filter_map(|change| change.new.as_ref());
        let bytes = made.map(|made| made.stat.st_size.unsigned_abs());
        let limit = call.gate.limits().command_write_mib;
        ensure!(
            bytes.fold(0, u64::saturating_add) < mib(limit),
            "it {}",
            watchdog::wrote_too_much(limit)
        );
        let is_shown = |path: &Path| self.view.shows_read_only(path);
        remarks.extend(call.files.apply(changes, self.view.started, &is_shown)?);
        (self.keeps_home, self.view.layers.is_spent) = (true, true);
        Ok(remarks)
    }
}

/// Also says whether it has the volatile overlays.
fn launch(
    bubblewrap: &Path,
    view: &JailView,
    watchdog: Watchdog,
    tries_volatile: bool,
) -> Result<(Process, bool)> {
    let mut command = bubblewrap::command(bubblewrap);
    let is_volatile = tries_volatile
        && !view.volatile.is_empty()
        && volatile::mount_before(&mut command, view.volatile.values()).is_ok();
    command.args(view.arguments(watchdog.tmp_bytes(), is_volatile));
    Ok((Process::start(command, watchdog)?, is_volatile))
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.process.stop();
        if self.keeps_home
            && self.check_nothing_was_revealed().is_ok()
            && let Err(error) = self.view.keep_home()
        {
            tracing::warn!("cannot keep the jail's HOME: {error}");
        }
    }
}
