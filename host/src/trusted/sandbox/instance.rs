//! One call, from a fresh instance to its commit or its rollback.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;
use wasmtime::component::{Instance, ResourceTable, ResourceTableError, Val};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::files::Files;
use super::network::Network;
use super::output::{Capture, check_result_size, visit};
use super::secrets::Secrets;
use super::{CallEnd, Finished, Function, Gate, Invocation};
use crate::trusted::Status;
use crate::trusted::limits::mib;

/// A call that keeps losing after this many attempts is losing to a program outside hotcell.
const ATTEMPTS: u32 = 8;
/// After this many lost attempts, a call holds the whole workspace, and not just what it lost over.
const HOLDS_ALL_AFTER: u32 = 3;
const HANDLES: usize = 2048;
const RANDOM_BYTES_AT_ONCE: u64 = 1 << 20;
/// What a host interface gets to put its own work in order after the call is cut off.
const HOST_GRACE: Duration = Duration::from_secs(10);

/// What a store holds.
#[derive(Default)]
pub struct State {
    /// Absent before and after its one call, when none of the guest's code runs.
    call: Option<CallState>,
    /// Made ahead of the call.
    pub spare: Option<Instance>,
    pub memory_used: u64,
}

pub struct CallState {
    pub gate: Arc<Gate>,
    pub table: ResourceTable,
    pub files: Files,
    pub env: BTreeMap<String, String>,
    pub args: Vec<String>,
    /// Only the call's first instance has it.
    pub invocation: Option<Arc<Invocation>>,
    /// The guest asked where it starts, so it resolves relative paths itself.
    pub knows_cwd: bool,
    pub host_task: Option<JoinHandle<Result<String, String>>>,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    /// A request may then be on its way, though the record does not show it yet.
    used_http: bool,
    network: Network,
    memory_mib: u64,
    /// By the instance that started this one.
    memory_taken: u64,
}

/// Polling it may block: see `Sandbox::call`.
pub async fn run(call: Arc<Invocation>, gate: Arc<Gate>) -> Result<Finished> {
    let secrets = Arc::new(gate.shared.vault.open(&gate)?);
    let mut held = Vec::new();
    let mut attempt = 0;
    loop {
        attempt += 1;
        let files = Files::new(&gate);
        if !held.is_empty() {
            // The wait blocks, so a call that started on its caller's thread must leave it.
            tokio::task::yield_now().await;
            if let Err(error) = files.hold(&held) {
                gate.cut_off(Status::Trap, format!("it could not run again: {error}"));
            }
        }
        let ran = run_once(&call, &gate, &files, &secrets).await?;
        let may_run_again = attempt < ATTEMPTS && !ran.used_http && gate.can_run_again();
        let (stdout, stderr, mut remarks) = (ran.stdout, ran.stderr, Vec::new());
        let mut end = match settle(ran.end, &gate, &files, may_run_again, &mut remarks) {
            ControlFlow::Break(end) => end,
            ControlFlow::Continue(path) => {
                held.push(path);
                held.extend((attempt == HOLDS_ALL_AFTER).then(|| gate.scope().workspace.clone()));
                gate.start_again();
                continue;
            }
        };
        if let CallEnd::CutOff { reason, .. } = &mut end {
            secrets.redact_text(reason);
        }
        return Ok(Finished {
            end,
            stdout,
            stderr,
            remarks,
            effects: secrets.redact_effects(gate.take_effects()),
        });
    }
}

/// What one instance came to, before its changes are settled.
struct Attempt {
    /// `None` when it was cut off, or lost a conflict.
    end: Option<CallEnd>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    used_http: bool,
}

async fn run_once(
    call: &Arc<Invocation>,
    gate: &Arc<Gate>,
    files: &Files,
    secrets: &Arc<Secrets>,
) -> Result<Attempt> {
    let runtime = gate.shared.runtime()?;
    let (stdout, stderr) = (Capture::new(gate), Capture::new(gate));
    let mut env = gate.grants().env.clone();
    env.extend(secrets.placeholders());
    let state = CallState {
        gate: gate.clone(),
        table: ResourceTable::new(),
        files: files.clone(),
        env,
        args: call.args.clone(),
        invocation: Some(call.clone()),
        knows_cwd: false,
        host_task: None,
        wasi: wasi(call.stdin.clone(), &stdout, &stderr),
        http: WasiHttpCtx::new(),
        used_http: false,
        network: Network::new(gate, secrets),
        memory_mib: call
            .memory_mib
            .unwrap_or(u64::MAX)
            .min(gate.limits().memory_mib),
        memory_taken: 0,
    };

    let ticking = runtime.keep_ticking();
    let mut store = runtime.spares.take(&call.function);
    let returned = tokio::select! {
        biased;
        returned = invoke(&mut store, state, &call.function, &call.params) => returned,
        error = gate.stopped() => Err(error.into()),
    };
    if let Some(task) = store.data_mut().host_task.take() {
        let _ = tokio::time::timeout(HOST_GRACE, task).await;
    }
    let used_http = store.data().used_http;
    // None of the guest's handles may be open when its changes are settled.
    drop((store.data_mut().call.take(), ticking));
    runtime.spares.retire(store, &call.function);

    let (stdout, stderr) = (secrets.redact(stdout.take()), secrets.redact(stderr.take()));
    let mut end = match returned {
        Ok(value) => Some(CallEnd::Returned(value)),
        Err(_) if files.check().is_err() && files.lost().is_some() => None,
        Err(error) => end_of(&error, gate),
    };
    let mut size = stdout.len() + stderr.len();
    if let Some(CallEnd::Returned(Some(value))) = &mut end {
        visit(value, &mut |value| match value {
            Val::String(text) => {
                size += text.len();
                secrets.redact_text(text);
            }
            Val::Result(_) => {}
            _ => size += 1,
        });
    }
    Ok(Attempt {
        end: end.filter(|_| check_result_size(gate, size).is_ok()),
        stdout,
        stderr,
        used_http,
    })
}

fn wasi(stdin: Vec<u8>, stdout: &Capture, stderr: &Capture) -> WasiCtx {
    WasiCtx::builder()
        .stdin(MemoryInputPipe::new(stdin))
        .stdout(stdout.clone())
        .stderr(stderr.clone())
        .max_random_size(RANDOM_BYTES_AT_ONCE)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

pub fn new_store(function: &Function) -> Store<State> {
    let mut store = Store::new(function.pre.engine(), State::default());
    store.limiter(|state| state);
    // Its limits come with its call.
    store.set_epoch_deadline(u32::MAX.into());
    store
}

/// Gives a store its call, and runs that.
pub async fn invoke(
    store: &mut Store<State>,
    mut state: CallState,
    function: &Function,
    params: &[Val],
) -> wasmtime::Result<Option<Val>> {
    state.table.set_max_capacity(HANDLES);
    // What the host copies out of the guest at once. A list costs the host more than its bytes.
    let fuel = mib(state.gate.limits().result_mib.saturating_mul(8).max(128));
    store.data_mut().call = Some(state);
    store.set_hostcall_fuel(usize::try_from(fuel).unwrap_or(usize::MAX));
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        store.data().gate.check()?;
        Ok(UpdateDeadline::Yield(1))
    });
    store.data().gate.check()?;
    // A spare's memory counts against this call's limit.
    store.data_mut().grow(0)?;
    let instance = match store.data_mut().spare.take() {
        Some(spare) => spare,
        None => function.pre.instantiate_async(&mut *store).await?,
    };
    let Some(func) = instance.get_func(&mut *store, function.index) else {
        wasmtime::bail!("the export is not a function");
    };
    let mut results = vec![Val::Bool(false); function.results];
    func.call_async(store, params, &mut results).await?;
    Ok(results.pop())
}

/// An exit arrives as an error. Any other error cuts the call off.
fn end_of(error: &wasmtime::Error, gate: &Gate) -> Option<CallEnd> {
    if let Some(exit) = error.downcast_ref::<I32Exit>() {
        return Some(CallEnd::Exited(exit.0));
    }
    let cause = error.root_cause().to_string();
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        gate.cut_off(
            Status::Limit,
            format!("the tool passed the limit of {HANDLES} open handles"),
        );
    } else if matches!(error.downcast_ref(), Some(Trap::StackOverflow)) {
        gate.cut_off(
            Status::Limit,
            "the tool passed the limit of its call stack".to_owned(),
        );
    } else if cause.contains("fuel") {
        gate.over_limit("the result", gate.limits().result_mib, "result_mib");
    } else {
        gate.cut_off(Status::Trap, format!("the tool crashed: {cause}"));
    }
    None
}

/// Keeps the changes of a call that returned, and takes back those of one that did not. One that
/// has lost a conflict goes on to another attempt if it may, with the path that it lost over.
fn settle(
    end: Option<CallEnd>,
    gate: &Gate,
    files: &Files,
    may_run_again: bool,
    remarks: &mut Vec<super::Remark>,
) -> ControlFlow<CallEnd, PathBuf> {
    let mut reason = "the tool crashed".to_owned();
    if let Some(end) = end.filter(|_| gate.cut().is_none()) {
        match files.commit() {
            Ok(found) => {
                *remarks = found;
                return ControlFlow::Break(end);
            }
            Err(error) => reason = format!("its changes could not be kept: {error}"),
        };
    }
    // The commit itself may have asked a question.
    let may_run_again = may_run_again && gate.can_run_again() && !files.is_entangled();
    let (lost, rolled_back) = (files.lost(), files.roll_back());
    let (status, reason) = match (gate.cut().cloned(), lost) {
        (None, Some(path)) if may_run_again && rolled_back.is_ok() => {
            return ControlFlow::Continue(path);
        }
        (None, Some(path)) => {
            let advice = "while this call ran, and the call cannot safely run again by itself";
            let path = path.display();
            (
                Status::Trap,
                format!("another call or program changed {path} {advice}"),
            )
        }
        (Some((status, reason)), Some(path)) => {
            let path = path.display();
            (
                status,
                format!("{reason} while another call was changing {path}"),
            )
        }
        (cut, None) => cut.unwrap_or((Status::Trap, reason)),
    };
    let reason = match rolled_back {
        Ok(None) => reason,
        Ok(Some(restored)) => format!("{reason}; its changes to files were rolled back.{restored}"),
        Err(error) => format!(
            "{reason}; rolling back its changes failed, and the next start tries again: {error}"
        ),
    };
    ControlFlow::Break(CallEnd::CutOff { status, reason })
}

impl State {
    /// For a second instance in this call, which has the same files and the memory that is left.
    pub fn second(&self, stdin: Vec<u8>, stdout: &Capture, stderr: &Capture) -> CallState {
        CallState {
            gate: self.gate.clone(),
            table: ResourceTable::new(),
            files: self.files.clone(),
            env: BTreeMap::new(),
            args: Vec::new(),
            invocation: None,
            knows_cwd: false,
            host_task: None,
            wasi: wasi(stdin, stdout, stderr),
            http: WasiHttpCtx::new(),
            network: self.network.clone(),
            memory_taken: self.memory_taken + self.memory_used,
            ..**self
        }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory_used = self.memory_used.saturating_add(bytes as u64);
        if let Some(call) = &self.call
            && self.memory_used.saturating_add(call.memory_taken) > mib(call.memory_mib)
        {
            let over = (call.gate).over_limit("the tool's memory", call.memory_mib, "memory_mib");
            return Err(over.into());
        }
        Ok(true)
    }
}

impl Deref for State {
    type Target = CallState;

    fn deref(&self) -> &CallState {
        self.call.as_ref().expect("a guest runs only in a call")
    }
}

impl DerefMut for State {
    fn deref_mut(&mut self) -> &mut CallState {
        self.call.as_mut().expect("a guest runs only in a call")
    }
}

/// One sum over all of the instance's memories and tables.
impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let CallState { wasi, table, .. } = &mut **self;
        WasiCtxView { ctx: wasi, table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let call = &mut **self;
        call.used_http = true;
        WasiHttpCtxView {
            ctx: &mut call.http,
            table: &mut call.table,
            hooks: &mut call.network,
        }
    }
}
