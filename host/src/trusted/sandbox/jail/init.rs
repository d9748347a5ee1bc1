//! The first process of a jail. It hands the host the pipes and the proxy's sockets, locks the jail
//! down and starts the program. When it exits, the kernel kills every other process there.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Command, ExitCode};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit, WaitOptions};

use super::bubblewrap::{MOST_HANDLES, Orders};
use super::{seccomp, stand_ins};

/// The kernel's limit is a little above the watchdog's, so that the watchdog can name the cause.
const SPARE_PROCESSES: u64 = 64;
/// A shell's status for a program that it cannot find, as `wait` gives it.
const NOT_FOUND: i32 = 127 << 8;

pub fn run() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> Result<()> {
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut lines = BufReader::new(control.try_clone()?).lines();
    let orders: Orders = serde_json::from_str(&lines.next().context("no orders came")??)?;
    let (send_go, go) = mpsc::channel();
    thread::spawn(move || {
        while let Some(Ok(_)) = lines.next() {
            let _ = send_go.send(());
        }
        process::exit(0)
    });

    let (stdin, to_stdin) = io::pipe()?;
    let ((from_stdout, stdout), (from_stderr, stderr)) = (io::pipe()?, io::pipe()?);
    let mut stderr = match orders.joins_output {
        true => stdout.try_clone()?,
        false => stderr,
    };
    let mut handles: Vec<OwnedFd> = vec![
        File::open("/proc")?.into(),
        File::open("/proc/self/ns/mnt")?.into(),
        to_stdin.into(),
        from_stdout.into(),
        from_stderr.into(),
    ];
    for &port in &orders.ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        handles.push(listener.context("cannot open the proxy's port")?.into());
    }
    for (name, text) in &orders.settings {
        let path = Path::new("/etc").join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    lock_down(&orders)?;
    send(&control, handles)?;
    go.recv()?;
    for (checkout, files) in &orders.stand_ins {
        // Without git, the files stay absent.
        let _ = stand_ins::write(checkout, files, &orders.env);
    }

    let (name, arguments) = orders.words.split_first().context("no program was named")?;
    let started = (Command::new(name).args(arguments).envs(&orders.env))
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr.try_clone()?)
        .spawn();
    let status = match started {
        Ok(program) => reap_until(Pid::from_child(&program))?,
        Err(error) => {
            writeln!(stderr, "cannot start {name} in the jail: {error}")?;
            NOT_FOUND
        }
    };
    Ok(control.write_all(&status.to_le_bytes())?)
}

fn lock_down(orders: &Orders) -> Result<()> {
    // If memory runs out, the kernel takes the jail's processes before any of the user's.
    fs::write("/proc/self/oom_score_adj", "1000")?;
    for (resource, most) in [
        (
            Resource::Nproc,
            orders.processes.saturating_add(SPARE_PROCESSES),
        ),
        (Resource::Fsize, orders.file_bytes),
        // Unlike 0, this also keeps a core from the host's crash handler.
        (Resource::Core, 1),
    ] {
        let held = rustix::process::getrlimit(resource);
        let most = Some(most.min(held.maximum.unwrap_or(u64::MAX)));
        let (current, maximum) = (most, most);
        rustix::process::setrlimit(resource, Rlimit { current, maximum })?;
    }
    // The program can then neither trace this process nor reach its handles.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    seccomp::close_inherited_handles().context("cannot close inherited handles")?;
    seccomp::install().context("cannot filter system calls")
}

fn send(control: &UnixStream, handles: Vec<OwnedFd>) -> io::Result<()> {
    let handles = Vec::from_iter(handles.iter().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDLES))];
    let mut messages = SendAncillaryBuffer::new(&mut space);
    messages.push(SendAncillaryMessage::ScmRights(&handles));
    let byte = [IoSlice::new(b"\n")];
    rustix::net::sendmsg(control, &byte, &mut messages, SendFlags::empty())?;
    Ok(())
}

/// Every orphan in the jail becomes this process's child.
fn reap_until(program: Pid) -> io::Result<i32> {
    loop {
        let ended = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(pid, _)| *pid == program) {
            return Ok(status.as_raw());
        }
    }
}
