//! Starts bubblewrap, and talks to the jail's first process, which is `init.rs`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Result, anyhow};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::stand_ins::StandIns;
use super::watchdog::Watchdog;
use super::{CAN_BE_INIT, INIT_ARGUMENT, JailEnd, Pipes, layers, toolchains};
use crate::trusted::Home;
use crate::trusted::sandbox::{Gate, is_read_only_workspace};

/// They come in this order: `/proc`, the mount namespace, stdin, stdout, stderr, the proxy's listeners.
pub const MOST_HANDLES: usize = 64;
const WATCH_EVERY: Duration = Duration::from_millis(50);
const INSTALL: &str = "Install bubblewrap 0.11 or later, as with `apt install bubblewrap`";
const ISOLATION: [&str; 10] = [
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--cap-drop",
    "ALL",
    "--new-session",
    "--die-with-parent",
    "--as-pid-1",
    "--hostname",
    "jail",
];

/// Why this machine can make no jail, and what to do about it.
#[derive(Debug)]
pub struct NoJail(pub String);

/// What the host tells the first process. It does not come as arguments or variables, so nothing in
/// it can affect that process before it has locked the jail down.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The files to write in `/etc`.
    pub settings: Vec<(String, String)>,
    /// Where the proxy listens on the jail's loopback.
    pub ports: Vec<u16>,
    pub stand_ins: StandIns,
    pub joins_output: bool,
    pub processes: u64,
    pub file_bytes: u64,
}

pub struct Process {
    /// The first process exits when this closes, and the kernel then kills all the others.
    control: UnixStream,
    go: std::sync::Once,
    handles: oneshot::Receiver<Result<Vec<OwnedFd>>>,
    ended: CancellationToken,
    thread: Option<JoinHandle<JailEnd>>,
    end: JailEnd,
    /// Unmounting takes time, above all for an overlay that is not volatile. This keeps it off the command's time.
    mounts: Option<OwnedFd>,
}

impl Process {
    pub fn start(mut command: Command, mut watchdog: Watchdog) -> Result<Self> {
        let (control, theirs) = UnixStream::pair()?;
        command
            // Through a handle, hotcell's executable needs no place in the jail.
            .args(["/proc/self/fd/1", INIT_ARGUMENT])
            .stdout(File::open("/proc/self/exe")?)
            .stdin(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            // Ctrl-C is for hotcell, which then stops the jail in order.
            .process_group(0);
        let (send_handles, handles) = oneshot::channel();
        let (ours, ended) = (control.try_clone()?, CancellationToken::new());
        let on_end = ended.clone().drop_guard();
        // bubblewrap dies with the thread that started it, so that thread lasts as long as the jail.
        let thread = thread::Builder::new().spawn(move || {
            let _on_end = on_end;
            match launch(command, &ours) {
                Ok((mut child, mut handles)) => {
                    watchdog.watch(handles.remove(0));
                    let _ = send_handles.send(Ok(handles));
                    let end = supervise(&ours, &mut watchdog);
                    let _ = ours.shutdown(Shutdown::Both);
                    // If bubblewrap was killed, its end does not show that the others have ended.
                    match child.wait().map(|status| status.code()) {
                        Ok(Some(_)) => end,
                        _ => JailEnd::Stopped,
                    }
                }
                Err(error) => {
                    let _ = send_handles.send(Err(error));
                    JailEnd::Stopped
                }
            }
        })?;
        Ok(Self {
            control,
            go: std::sync::Once::new(),
            handles,
            ended,
            thread: Some(thread),
            end: JailEnd::Stopped,
            mounts: None,
        })
    }

    /// Waits until the jail stands, with only the program left to start.
    pub async fn ready(&mut self, orders: &Orders) -> Result<(Pipes, Vec<TcpListener>)> {
        // If bubblewrap has failed, the wait below says why.
        let _ = (&self.control).write_all((serde_json::to_string(orders)? + "\n").as_bytes());
        let mut handles = (&mut self.handles).await??.into_iter();
        let mut next = || handles.next().context("the jail sent too few handles");
        self.mounts = Some(next()?);
        let pipes = Pipes {
            stdin: pipe::Sender::from_owned_fd(next()?)?,
            stdout: pipe::Receiver::from_owned_fd(next()?)?,
            stderr: pipe::Receiver::from_owned_fd(next()?)?,
        };
        Ok((pipes, handles.map(TcpListener::from).collect()))
    }

    pub fn go(&self) {
        // If the jail has gone, waiting for it says so.
        self.go.call_once(|| drop((&self.control).write_all(b"\n")));
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Blocks until no process is left.
    pub fn stop(&mut self) -> JailEnd {
        if let Some(thread) = self.thread.take() {
            let _ = self.control.shutdown(Shutdown::Write);
            self.end = thread.join().unwrap_or(JailEnd::Stopped);
        }
        self.end.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
        let mounts = self.mounts.take();
        let _ = thread::Builder::new().spawn(move || drop(mounts));
    }
}

fn launch(mut command: Command, control: &UnixStream) -> Result<(Child, Vec<OwnedFd>)> {
    let child = command.spawn().map_err(cannot_run)?;
    // It holds the other end of the socket, which must close if bubblewrap fails.
    drop(command);
    match receive_handles(control) {
        Ok(handles) if !handles.is_empty() => Ok((child, handles)),
        _ => {
            let _ = control.shutdown(Shutdown::Both);
            Err(anyhow!(explain(&child.wait_with_output()?.stderr)))
        }
    }
}

fn receive_handles(control: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDLES))];
    let mut messages = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            control,
            &mut [IoSliceMut::new(&mut [0])],
            &mut messages,
            flags,
        )
    })?;
    Ok(match messages.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(handles)) => handles.collect(),
        _ => Vec::new(),
    })
}

/// Until the first process reports the program's status, or the watchdog has had enough.
fn supervise(mut control: &UnixStream, watchdog: &mut Watchdog) -> JailEnd {
    use io::ErrorKind::{Interrupted, WouldBlock};
    let mut status = [0; 4];
    if control.set_read_timeout(Some(WATCH_EVERY)).is_err() {
        return JailEnd::Stopped;
    }
    loop {
        match control.read(&mut status) {
            Ok(4) => {
                let exited = JailEnd::Exited(ExitStatus::from_raw(i32::from_le_bytes(status)));
                return watchdog.disk().map_or_else(JailEnd::OverLimit, |()| exited);
            }
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {}
            _ => return JailEnd::Stopped,
        }
        if let Err(limit) = watchdog.check() {
            return JailEnd::OverLimit(limit);
        }
    }
}

/// bubblewrap, with every option but the mounts.
pub fn command(bubblewrap: &Path) -> Command {
    let mut command = Command::new(bubblewrap);
    command.args(ISOLATION).env_clear();
    command
}

pub fn find(gate: &Gate) -> Result<PathBuf, NoJail> {
    find_outside(&toolchains::writable_by_tools(gate))
}

fn find_outside(writable: &[PathBuf]) -> Result<PathBuf, NoJail> {
    if !cfg!(target_os = "linux") {
        return Err(NoJail("it needs Linux".into()));
    }
    if !CAN_BE_INIT.load(Ordering::Relaxed) {
        return Err(NoJail(
            "it needs the hotcell program, not the library".into(),
        ));
    }
    toolchains::find_program("bwrap", writable)
        .ok_or_else(|| NoJail(format!("there is no `bwrap` on PATH. {INSTALL}")))
}

/// For `doctor`. Gives bubblewrap's version.
pub fn check(home: &Home, workspace: &Path) -> Result<String> {
    let writable =
        Some(workspace.to_owned()).filter(|workspace| !is_read_only_workspace(workspace));
    try_out(&find_outside(writable.as_slice())?, home)
}

/// Makes a small jail with an overlay, in which bubblewrap gives its version.
pub fn try_out(bubblewrap: &Path, home: &Home) -> Result<String> {
    let layers = layers::Layers::create(home)?;
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| layers.folder().join(name));
    [&lower, &upper, &work]
        .into_iter()
        .try_for_each(fs::create_dir)?;
    let mut trial = command(bubblewrap);
    trial.args(["--ro-bind", "/", "/", "--overlay-src"]);
    trial
        .arg(&lower)
        .arg("--overlay")
        .args([&upper, &work, &lower]);
    let tried = trial.arg(bubblewrap).arg("--version").output();
    match tried.map_err(cannot_run)? {
        tried if tried.status.success() => Ok(String::from_utf8_lossy(&tried.stdout).trim().into()),
        tried => Err(explain(&tried.stderr).into()),
    }
}

fn cannot_run(error: io::Error) -> NoJail {
    NoJail(format!("cannot run `bwrap`: {error}. {INSTALL}"))
}

fn explain(stderr: &[u8]) -> NoJail {
    let said = String::from_utf8_lossy(stderr);
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let fix = if has(&["Unknown option", "setuid"]) || said.trim().is_empty() {
        INSTALL
    } else if has(&["overlay"]) {
        "It needs Linux 5.11 or later, hotcell's cache on a local file system, and no other file \
         system mounted inside a granted folder"
    } else if has(&["namespace", "uid map", "RTM_NEW", "not permitted"]) {
        "Allow user namespaces: set the sysctl user.max_user_namespaces above 0, and on Ubuntu \
         give bwrap an AppArmor profile with `userns`"
    } else {
        "`hotcell doctor` tries a smaller one"
    };
    NoJail(format!("bubblewrap failed ({}). {fix}", said.trim()))
}

impl fmt::Display for NoJail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no jail here: {}", self.0)
    }
}

impl std::error::Error for NoJail {}
