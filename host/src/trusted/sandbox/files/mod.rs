//! Serves `wasi:filesystem`. A guest sees the host's own paths under one preopen, `/`,
//! and every operation is judged by its path.

mod apply;
mod descriptor;
mod layout;
mod listing;
mod locate;
mod open;
mod original;
mod protected;
mod streams;
mod tree;
mod wasi_types;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use rustix::fs::Stat;
use wasmtime::component::{HasSelf, Linker};

pub use apply::{LayerChange, Made};
pub use layout::{DiskLayout, is_read_only_workspace};
pub use protected::{index_of, looks_like_git_data};

use super::Gate;
use super::instance::State;
use super::journal::{Claims, Journal, Journals, Restored};
use crate::trusted::Status;
use crate::trusted::limits::mib;
use crate::trusted::policy::FilePolicy;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/wasi",
        interfaces: "import wasi:filesystem/types@0.2.12; import wasi:filesystem/preopens@0.2.12;",
        imports: { default: trappable },
        trappable_error_type: { "wasi:filesystem/types.error-code" => wasmtime::Error },
        with: {
            "wasi:io": wasmtime_wasi::p2::bindings::io,
            "wasi:clocks": wasmtime_wasi::p2::bindings::clocks,
            "wasi:filesystem/types.descriptor": super::descriptor::Descriptor,
            "wasi:filesystem/types.directory-entry-stream": super::listing::Listing,
        },
    });
}
use bindings::wasi::filesystem::{preopens, types};

use crate::trusted::sync::lock;

const OPEN_FILES: usize = 256;
/// What a new name costs of the write limit, so that empty files cannot fill the disk.
const NAME_BYTES: u64 = 4096;

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// One call's view of the disk.
#[derive(Clone)]
pub struct Files(Arc<Inner>);

struct Inner {
    gate: Arc<Gate>,
    policy: OnceLock<FilePolicy>,
    /// Holds the private /tmp and the staged writes.
    spare: OnceLock<tempfile::TempDir>,
    changes: Mutex<Changes>,
    claims: Arc<Mutex<Claims>>,
    /// Cloned by each open file, to count them.
    open_files: Arc<()>,
}

#[derive(Default)]
struct Changes {
    journal: Option<Journal>,
    written: u64,
    /// The files opened for writing, by where they are now.
    originals: BTreeMap<PathBuf, Arc<Mutex<original::Original>>>,
    pending: protected::Pending,
    watches: Vec<Box<dyn Send>>,
    /// The file that the call stopped short of, since the user had saved it.
    spared: Option<PathBuf>,
    left_out: listing::LeftOut,
}

impl Changes {
    fn overwritten(&self) -> Vec<PathBuf> {
        let originals = self.originals.iter();
        let overwritten = originals.filter(|(_, it)| lock(it).saved == original::Saved::Content);
        overwritten.map(|(path, _)| path.clone()).collect()
    }

    /// The files that the user changed while the call was writing to them.
    fn disturbed(&self) -> Vec<PathBuf> {
        let disturbed = self
            .originals
            .iter()
            .filter(|(_, original)| lock(original).is_disturbed());
        let taken_over = self.journal.iter().flat_map(Journal::taken_over);
        disturbed
            .map(|(path, _)| path)
            .chain(taken_over)
            .cloned()
            .collect()
    }
}

impl Files {
    pub fn new(gate: &Arc<Gate>) -> Self {
        // A call that can run again waits before it does, with nothing held that others want.
        let waiter = gate.clone();
        let may_wait = move || !waiter.can_run_again() && waiter.check().is_ok();
        let mut claims = Claims::new(&gate.shared.home.data, may_wait);
        claims.may_learn_late = gate.only_reads();
        Self(Arc::new(Inner {
            claims: Arc::new(Mutex::new(claims)),
            gate: gate.clone(),
            policy: OnceLock::new(),
            spare: OnceLock::new(),
            changes: Mutex::default(),
            open_files: Arc::new(()),
        }))
    }

    /// Waits its turn for `paths`, which no later call then changes.
    pub fn hold(&self, paths: &[PathBuf]) -> io::Result<()> {
        let held =
            self.with_journal(|journal| journal.hold(paths, &|| self.gate().check().is_ok()));
        held.inspect_err(|error| self.cut_off_if_full(error))
    }

    /// Asks about the protected writes, then files the call's changes under its turn. Gives what
    /// the caller should be told.
    pub fn commit(&self) -> io::Result<Vec<super::Remark>> {
        let commit = || {
            self.check()?;
            self.settle_protected()?;
            let mut changes = self.changes();
            let (disturbed, overwritten) = (changes.disturbed(), changes.overwritten());
            changes.watches.clear();
            let mut remarks = changes.left_out.remarks(changes.journal.is_some());
            let Some(journal) = &mut changes.journal else {
                return Ok(remarks);
            };
            self.check()?;
            remarks.extend(journal.freed_nothing());
            journal.commit(&self.gate().scope().turn, &disturbed, &overwritten)?;
            changes.journal = None;
            Ok(remarks)
        };
        commit().inspect_err(|error| self.cut_off_if_full(error))
    }

    /// `None` when there was nothing to take back.
    pub fn roll_back(&self) -> io::Result<Option<Restored>> {
        let mut changes = std::mem::take(&mut *self.changes());
        let mut disturbed = changes.disturbed();
        disturbed.retain(|path| Some(path) != changes.spared.as_ref());
        match changes.journal.take() {
            Some(journal) => journal.roll_back(!disturbed.is_empty(), changes.spared.take()),
            None => Ok(None),
        }
    }

    /// The path over which the call has lost to another call, or to the user.
    pub fn lost(&self) -> Option<PathBuf> {
        lock(&self.0.claims).lost().map(Path::to_owned)
    }

    /// Whether the user has saved a file that holds the call's bytes too, which no rollback can part.
    pub fn is_entangled(&self) -> bool {
        let changes = self.changes();
        let is_unwritten = |path: &PathBuf| {
            (changes.originals.get(path)).is_some_and(|original| !lock(original).is_written)
        };
        !changes.disturbed().iter().all(is_unwritten)
    }

    /// Comes before any look at a granted path.
    fn see(&self, real: &Path) -> io::Result<()> {
        lock(&self.0.claims).see(real)
    }

    /// Comes before a granted folder's names are read.
    fn see_names(&self, real: &Path) -> io::Result<()> {
        lock(&self.0.claims).see_names(real)
    }

    /// Comes before a jailed program, which may read anything that is granted.
    pub fn see_grants(&self) -> io::Result<()> {
        let roots = self.policy().accesses().map(|(root, _)| root.to_owned());
        lock(&self.0.claims).see_trees(roots.collect(), &self.patience())
    }

    /// Comes after it. Fails if it could read another call's change that was then rolled back.
    pub fn confirm_grants(&self) -> io::Result<()> {
        lock(&self.0.claims).confirm_trees(&self.patience())
    }

    /// Says whether to go on waiting. The call's own clock stands still while a program runs.
    fn patience(&self) -> impl Fn() -> bool {
        let (gate, started) = (self.gate(), Instant::now());
        move || {
            gate.check().is_ok() && started.elapsed().as_secs_f64() < gate.limits().timeout_seconds
        }
    }

    /// The call may later change `real` only if it is still as it was found.
    fn note(&self, real: &Path, found: Option<Stat>) {
        if self.gate().grants().can_write() && self.staged_or_real(real) == real {
            lock(&self.0.claims).note(real, found);
        }
    }

    /// Fails unless all that the call has seen still holds.
    pub fn check(&self) -> io::Result<()> {
        lock(&self.0.claims).check()
    }

    /// Ends the call, and leaves the user's version of a file where it is.
    fn spare_users_save(&self, path: &Path) -> io::Error {
        self.changes().spared = Some(path.to_owned());
        lock(&self.0.claims).lose(path)
    }

    fn gate(&self) -> &Arc<Gate> {
        &self.0.gate
    }

    fn policy(&self) -> &FilePolicy {
        let gate = self.gate();
        self.0.policy.get_or_init(|| {
            gate.shared
                .layout
                .policy(gate.grants(), &gate.scope().workspace)
        })
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        lock(&self.0.changes)
    }

    /// A call that only reads never opens one.
    fn with_journal<T>(&self, work: impl FnOnce(&mut Journal) -> io::Result<T>) -> io::Result<T> {
        let gate = self.gate();
        let mut changes = self.changes();
        let journal = match changes.journal.take() {
            Some(journal) => journal,
            None => Journals::new(&gate.shared.home, &gate.scope().workspace, gate.limits())
                .begin(gate.tool(), self.0.claims.clone())?,
        };
        work(changes.journal.insert(journal))
    }

    fn spare(&self) -> io::Result<PathBuf> {
        if let Some(spare) = self.0.spare.get() {
            return Ok(spare.path().to_owned());
        }
        let spare = self.gate().shared.layout.spare_folder()?;
        Ok(self.0.spare.get_or_init(|| spare).path().to_owned())
    }

    /// Counts bytes against the write limit, before they are written.
    fn charge(&self, bytes: u64) -> io::Result<()> {
        self.gate().check()?;
        let mut changes = self.changes();
        changes.written = changes.written.saturating_add(bytes);
        let limit = self.gate().limits().write_mib;
        if changes.written > mib(limit) {
            return Err(self
                .gate()
                .over_limit("what the call wrote", limit, "write_mib"));
        }
        Ok(())
    }

    fn count_open_file(&self) -> io::Result<Arc<()>> {
        if Arc::strong_count(&self.0.open_files) > OPEN_FILES {
            let reason = format!("the tool passed the limit of {OPEN_FILES} open files");
            return Err(self.gate().cut_off(Status::Limit, reason));
        }
        Ok(self.0.open_files.clone())
    }

    fn ends_the_call(&self, error: &io::Error) -> bool {
        self.cut_off_if_full(error);
        self.gate().check().is_err() || self.lost().is_some()
    }

    /// A tool that went on after a failed write would leave half a file behind.
    fn cut_off_if_full(&self, error: &io::Error) {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
            self.gate()
                .cut_off(Status::Limit, "the disk is full".to_owned());
        }
    }
}
